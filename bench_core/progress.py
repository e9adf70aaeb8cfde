"""Progress bars. They go to stderr, which leaves stdout to results."""

import logging
import time
from collections.abc import Iterable, Iterator

logger = logging.getLogger(__name__)

LOG_INTERVAL_SECONDS = 30.0


def track_progress[T](items: Iterable[T], total: int, description: str) -> Iterator[T]:
    """Yield the items, with a bar on a terminal or in a notebook and a few lines in a log."""
    if not (total and description and logger.isEnabledFor(logging.INFO)):
        yield from items
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
        )
        with progress.Progress(*columns, console=console, transient=True) as bar:
            yield from bar.track(items, total, description=description)
        return
    logger.info("%s …", description)
    logged_at = time.monotonic()
    for count, item in enumerate(items, 1):
        if time.monotonic() - logged_at > LOG_INTERVAL_SECONDS:
            logger.info("%s: %d/%d", description, count, total)
            logged_at = time.monotonic()
        yield item
