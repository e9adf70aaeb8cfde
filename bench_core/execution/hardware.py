"""The memory and the GPUs that workers can use."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

GPU_VARIABLE = "CUDA_VISIBLE_DEVICES"
CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


@dataclass(frozen=True)
class HostMemory:
    """The free bytes of one machine, which all of its workers share."""

    free_bytes: int
    #: The limit in bytes of each worker process that has one.
    worker_limits: Sequence[int] = ()

    @property
    def max_task_bytes(self) -> int:
        return min(self.free_bytes, max(self.worker_limits, default=self.free_bytes))

    def count_concurrent_tasks(self, task_bytes: int) -> int:
        """Return how many tasks of `task_bytes` bytes each fit at the same time."""
        count = self.free_bytes // task_bytes
        if self.worker_limits:
            return min(count, sum(limit // task_bytes for limit in self.worker_limits))
        return count


def measure_free_memory() -> int:
    """Return the bytes available to this process, within its container's or batch job's limit."""
    return min([psutil.virtual_memory().available, *_iter_cgroup_headroom()])


def _iter_cgroup_headroom() -> Iterator[int]:
    with suppress(OSError):
        for line in CGROUP_MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            # Version 1 has a hierarchy for each controller; version 2 has one, with no name.
            root, limit_file, usage_key = (
                (CGROUP_ROOT / "memory", "memory.limit_in_bytes", "total_rss")
                if controllers
                else (CGROUP_ROOT, "memory.max", "anon")
            )
            path = Path(group.lstrip("/"))
            for directory in (root / ancestor for ancestor in (path, *path.parents)):
                with suppress(OSError, ValueError):  # no such file, or the limit is "max"
                    limit = int((directory / limit_file).read_text())
                    # The page cache is reclaimed on demand, so only anonymous memory is in use.
                    usage = dict(
                        map(str.split, (directory / "memory.stat").read_text().splitlines())
                    )
                    yield max(limit - int(usage.get(usage_key, 0)), 0)


def list_gpus() -> list[str]:
    """Return the ids of the CUDA devices that this process may use, without initialising CUDA."""
    if GPU_VARIABLE in os.environ:
        names = (name.strip() for name in os.environ[GPU_VARIABLE].split(","))
        return [name for name in names if name not in ("", "-1")]
    return _query_gpus()


@cache
def _query_gpus() -> list[str]:
    if program := shutil.which("nvidia-smi"):
        with suppress(OSError, subprocess.SubprocessError):
            command = [program, "--query-gpu=uuid", "--format=csv,noheader"]
            return subprocess.check_output(command, text=True, timeout=30).split()
    return []
