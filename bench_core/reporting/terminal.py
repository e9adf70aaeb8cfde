"""Prints sections and tables in the terminal. Names are never read as markup."""

from collections.abc import Sequence
from math import isnan

import pandas as pd
from rich.console import Console
from rich.text import Text

from bench_core.reporting.content import IntervalPlot, Section
from bench_core.reporting.escape import escape_terminal
from bench_core.reporting.figures.axes import Scale
from bench_core.reporting.tables import find_numeric_columns, format_cells
from bench_core.reporting.terminal_table import print_rows

_MAX_OPTION_ROWS = 40  # more would scroll the leaderboard off the screen
_FOREST_WIDTH = 21  # characters


def print_sections(sections: Sequence[Section]) -> None:
    """Print each section's sentences and tables to stdout."""
    for section in sections:
        _print_line(section.title, "bold underline")
        _print_line(section.scope, "dim")
        _print_line(section.finding)
        for caution in section.cautions:
            _print_line(f"Note: {caution}", "yellow")
        for name, table in section.tables.items():
            print()
            frame = table.frame
            if name == "options" and len(frame) > _MAX_OPTION_ROWS:
                _print_line("Many options differ. Select methods with --method to see them.", "dim")
                continue
            if name == "forest" and table.plot:
                frame = frame.assign(**{"Forest plot": _draw_intervals(table.plot)})
            _print_line(table.title, "bold")
            _print_line(table.caption, "dim")
            print_table(frame)
        print()


def print_table(frame: pd.DataFrame) -> None:
    """Print `frame` with its numeric columns aligned to the right."""
    header, *rows = format_cells(frame)
    print_rows(header, rows, find_numeric_columns(frame))


def _print_line(line: str, style: str = "") -> None:
    if line:
        Console(soft_wrap=True).print(Text(escape_terminal(line), style))


def _draw_intervals(plot: IntervalPlot) -> list[str]:
    """Return each estimate as a line of characters, with a vertical bar at zero."""
    scale = Scale.from_estimates(plot.estimates, 0, _FOREST_WIDTH - 1, includes_zero=True)
    lines = []
    for estimate in filter(None, plot.estimates):
        characters = [" "] * _FOREST_WIDTH
        if not isnan(estimate.low):
            start, end = round(scale(100 * estimate.low)), round(scale(100 * estimate.high))
            characters[start : end + 1] = "─" * (end + 1 - start)
        zero = round(scale(0))
        characters[zero] = "┼" if characters[zero] == "─" else "│"
        characters[round(scale(100 * estimate.value))] = "●"
        lines.append("".join(characters))
    return lines
