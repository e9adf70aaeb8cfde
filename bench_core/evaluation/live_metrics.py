"""Carries the values of `log_metric` from workers to the parent, through files in the cache.

Every kind of worker shares the cache, so this needs no other channel.
"""

import json
import math
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

POLL_INTERVAL_SECONDS = 0.5

type Point = tuple[str, int, float]  # name, step, value


class MetricWriter:
    """A trial's metric sink. It keeps the curves, and appends each point to `file`."""

    def __init__(self, file: Path | None) -> None:
        self.curves: dict[str, dict[int, float]] = {}
        self._file = file
        self._lock = threading.Lock()

    def __call__(self, name: str, value: float, step: int | None) -> None:
        if not math.isfinite(value):
            return
        with self._lock:
            curve = self.curves.setdefault(name, {})
            step = next(reversed(curve), -1) + 1 if step is None else step
            curve[step] = value
            if self._file:
                with suppress(OSError):  # the finished trial returns its curves anyway
                    self._file.parent.mkdir(parents=True, exist_ok=True)
                    with self._file.open("a", encoding="utf-8") as stream:
                        stream.write(json.dumps([name, step, value]) + "\n")


@contextmanager
def watch_metrics(root: Path, on_points: Callable[[str, list[Point]], None]) -> Iterator[Path]:
    """Yield a new directory, and call `on_points(file name, points)` as its files grow."""
    directory, stop = root / uuid.uuid4().hex, threading.Event()
    offsets: dict[Path, int] = {}

    def poll_files() -> None:
        while not stop.wait(POLL_INTERVAL_SECONDS):
            for file in directory.glob("*"):
                with suppress(OSError, ValueError), file.open("rb") as stream:
                    stream.seek(offsets.get(file, 0))
                    lines, newline, _ = stream.read().rpartition(b"\n")
                    offsets[file] = offsets.get(file, 0) + len(lines) + len(newline)
                    if lines:
                        on_points(file.name, [tuple(json.loads(x)) for x in lines.splitlines()])

    thread = threading.Thread(target=poll_files, daemon=True)
    thread.start()
    try:
        yield directory
    finally:
        stop.set()
        thread.join()
        shutil.rmtree(directory, ignore_errors=True)
