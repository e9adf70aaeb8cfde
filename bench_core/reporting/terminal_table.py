"""Prints rows of text as a table. It imports no numerical library, so that it loads quickly."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bench_core.reporting.escape import escape_terminal


def print_rows(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    right_aligned: Sequence[bool] | None = None,
) -> None:
    """Print a table. A narrow terminal wraps cells; in a file or a pipe, a row is one line."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name, is_right in zip(header, right_aligned or [False] * len(header), strict=True):
        title = Text(escape_terminal(name))
        table.add_column(title, justify="right" if is_right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(escape_terminal(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000
    console.print(table)
