"""Timers, and the table row that every measurement reports."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ACTIONBENCH = str(Path(sys.executable).with_name("actionbench"))
_MEMORY_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Row:
    """One job, measured beside its peer in the same run."""

    job: str
    seconds: float
    peer: str
    peer_seconds: float
    note: str = ""


@dataclass(frozen=True)
class Usage:
    """The cost of a command, child processes included."""

    seconds: float
    cpu_seconds: float
    peak_gigabytes: float
    stdout: str

    def __str__(self) -> str:
        return f"{self.cpu_seconds:.0f} CPU s, {self.peak_gigabytes:.1f} GB"


def measure_call(function: Callable[[], Any], repeat_count: int = 1) -> tuple[Any, float]:
    """Return the value of `function()`, and its lowest CPU time in seconds."""
    seconds = []
    for _ in range(repeat_count):
        start = time.process_time()
        value = function()
        seconds.append(time.process_time() - start)
    return value, min(seconds)


def measure_cpu_seconds(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    """Return the CPU time of one call."""
    return measure_call(lambda: function(*arguments, **options))[1]


def measure_command(*command: object, core_count: int | None = None) -> Usage:
    """Run `command` on the first `core_count` cores, by default on all. Raise if it fails."""

    def set_affinity() -> None:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:core_count])

    start, initial_cpu_seconds, peak_bytes = time.perf_counter(), _get_child_cpu_seconds(), 0
    arguments = list(map(str, command))
    process = subprocess.Popen(
        arguments, stdout=subprocess.PIPE, text=True, preexec_fn=set_affinity
    )
    with ThreadPoolExecutor(1) as executor:
        completion = executor.submit(lambda: (process.communicate()[0], time.perf_counter()))
        while not wait([completion], timeout=_MEMORY_POLL_SECONDS).done:
            with suppress(psutil.Error):
                tree = [root := psutil.Process(process.pid), *root.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in tree))
    stdout, end = completion.result()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    cpu_seconds = _get_child_cpu_seconds() - initial_cpu_seconds
    return Usage(end - start, cpu_seconds, peak_bytes / 1e9, stdout)


def _get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
