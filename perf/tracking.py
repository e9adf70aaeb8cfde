"""Measures what MLflow adds to a study and to reading results: `python -m perf.tracking`."""

import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import bench_core
from bench_core.reporting import artifacts
from bench_core.storage.workspace import Workspace
from bench_core.tracking import LiveRun, Tracker
from bench_core.tracking.store import make_sqlite_uri

METHODS = ["l2-skeleton", "cov3dj"]
PROTOCOL = "all-halves"
SEARCH_SCRIPT = """
import sys, mlflow
client = mlflow.MlflowClient(sys.argv[1])
assert client.search_runs([each.experiment_id for each in client.search_experiments()])
"""


def get_processor_seconds() -> float:
    """Return the processor time of this process and of its finished children."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure_study(workspace: Path) -> tuple[float, float]:
    """Return the processor seconds of a study in a new workspace, and of its tracking calls."""
    durations: list[float] = []
    thread_state = threading.local()

    def add_timer(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call_with_timer(*arguments: Any, **keywords: Any) -> Any:
            if getattr(thread_state, "is_timing", False):
                return function(*arguments, **keywords)
            thread_state.is_timing, start = True, time.thread_time()
            try:
                return function(*arguments, **keywords)
            finally:
                durations.append(time.thread_time() - start)
                thread_state.is_timing = False

        return call_with_timer

    # Workflows import `build_run_artifacts` by name, so this must precede `bench_core.run`.
    for owner, names in (
        (artifacts, ["build_run_artifacts"]),
        (Tracker, ["find_run", "log_result", "start_run"]),
        (LiveRun, ["log_trial", "log_points", "finish", "abort", "_stream"]),
    ):
        for name in names:
            setattr(owner, name, add_timer(getattr(owner, name)))
    start = get_processor_seconds()
    bench_core.run(protocol=PROTOCOL, methods=METHODS, workspace=workspace, jobs=0)
    return get_processor_seconds() - start, sum(durations)


def measure_command(*command: object) -> float:
    """Return the least processor seconds of three executions."""
    durations = []
    for _ in range(3):
        start = get_processor_seconds()
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        durations.append(get_processor_seconds() - start)
    return min(durations)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        workspace = Workspace(Path(directory))
        total, tracking = measure_study(workspace.root)
        overhead = tracking / (total - tracking)
        print(f"study: {total:.1f} s, of which tracking {tracking:.1f} s, adds {overhead:.1%}")
        peer = measure_command(
            sys.executable, "-c", SEARCH_SCRIPT, make_sqlite_uri(workspace.database)
        )
        print(f"importing MLflow and searching the store: {peer:.2f} s")
        executable = Path(sys.executable).with_name("actionbench")
        run_arguments = [f"--protocol={PROTOCOL}", *(f"--method={name}" for name in METHODS)]
        for verb, arguments in (("compare", []), ("run", run_arguments)):
            seconds = measure_command(executable, verb, *arguments, "--workspace", directory)
            print(f"{verb}: {seconds:.2f} s, {seconds / peer:.2f} times as long")


if __name__ == "__main__":
    main()
