"""What plugin code can ask of the harness while a task runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class _TaskContext:
    thread_count: int = 1
    metric_sink: Callable[[str, float, int | None], None] | None = None


# A process runs one task at a time. A context variable would not reach a plugin's own threads.
_context = _TaskContext()


def log_metric(name: str, value: float, step: int | None = None) -> None:
    """Add a point to a curve of the current run. It appears in MLflow while the fit is running.

    Call it from a learner's `fit`, in any kind of worker. It does nothing outside a run, and in
    the fits that only validate a candidate.

    Parameters
    ----------
    name : str
        The curve's name, such as "loss".
    value : float
        Values that are not finite are not recorded.
    step : int, optional
        The point's position, such as the epoch; by default, one after the curve's last.
    """
    if _context.metric_sink:
        _context.metric_sink(str(name), float(value), None if step is None else int(step))


def get_thread_count() -> int:
    """Return how many cores the current task may use: 1, unless other workers are idle."""
    return _context.thread_count


@contextmanager
def override_task_context(**changes: Any) -> Iterator[None]:
    """Set `thread_count` or `metric_sink` for the duration of the block."""
    global _context
    previous, _context = _context, replace(_context, **changes)
    try:
        yield
    finally:
        _context = previous
