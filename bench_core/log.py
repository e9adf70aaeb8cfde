"""The default handler of the `bench_core` logger. It writes to stderr; stdout is for results."""

import logging
import sys


class _StderrHandler(logging.Handler):
    """Looks `sys.stderr` up for each record, so that a progress bar can redirect it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno == logging.WARNING else ""
        print(prefix + self.format(record), file=sys.stderr, flush=True)


def configure_logger() -> None:
    """Show INFO records. `logging.getLogger("bench_core").setLevel("ERROR")` silences them."""
    logger = logging.getLogger("bench_core")
    logger.addHandler(_StderrHandler())
    logger.propagate = False
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
