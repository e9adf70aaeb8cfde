"""Writes a DataFrame as CSV, JSON, Markdown or LaTeX, without its index."""

import csv
import json
import re
from collections.abc import Sequence
from functools import partial

import pandas as pd

from bench_core.reporting.escape import escape_latex, escape_markdown, escape_spreadsheet

LATEX_HEADER = r"% Needs \usepackage{booktabs,graphicx}."
#: An empty cell, a dash for a missing value, or text that starts with a number.
_NUMERIC_CELL = re.compile(r"–?$|[-+−<(]?\d")


def to_csv(frame: pd.DataFrame) -> str:
    """Return CSV in which no cell is a formula. Numbers keep their full precision."""

    def escape_column(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            return column
        return column.map(lambda cell: escape_spreadsheet(cell) if isinstance(cell, str) else cell)

    cells = pd.DataFrame({i: escape_column(column) for i, (_, column) in enumerate(frame.items())})
    header = [escape_spreadsheet(str(name)) for name in frame.columns]
    write_csv = partial(cells.to_csv, index=False, header=header, lineterminator="\n")
    # With these line ends, a carriage return in a cell would be unquoted and start a new row.
    return write_csv(quoting=csv.QUOTE_NONNUMERIC) if "\r" in (text := write_csv()) else text


def to_json(frame: pd.DataFrame) -> str:
    """Return a list with an object for each row. Missing values are null."""
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return json.dumps(rows, indent=2, allow_nan=False) + "\n"


def to_markdown(frame: pd.DataFrame) -> str:
    """Return a GitHub-flavoured table, padded so that it also reads as plain text."""
    rows = [[escape_markdown(cell) for cell in row] for row in format_cells(frame)]
    return format_markdown_rows(rows, find_numeric_columns(frame))


def to_latex(frame: pd.DataFrame) -> str:
    """Return a `tabular` for the booktabs package."""
    rows = [[escape_latex(cell) for cell in row] for row in format_cells(frame)]
    return format_latex_tabular(rows, find_numeric_columns(frame))


def format_markdown_rows(rows: Sequence[Sequence[str]], is_numeric: Sequence[bool]) -> str:
    """Return a Markdown table of escaped `rows`, of which the first is the header."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    columns = list(zip(widths, is_numeric, strict=True))
    rule = ["-" * (width - 1) + (":" if is_right else "-") for width, is_right in columns]
    lines = []
    for row in (rows[0], rule, *rows[1:]):
        cells = (
            cell.rjust(width) if is_right else cell.ljust(width)
            for cell, (width, is_right) in zip(row, columns, strict=True)
        )
        lines.append(f"| {' | '.join(cells)} |\n")
    return "".join(lines)


def format_latex_tabular(rows: Sequence[Sequence[str]], is_numeric: Sequence[bool]) -> str:
    """Return a `tabular` of escaped `rows`, of which the first is the header."""
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    alignment = "".join("r" if is_right else "l" for is_right in is_numeric)
    top = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*top, *body, r"\bottomrule", r"\end{tabular}", ""])


def format_latex_float(environment: str, size: str, caption: str, label: str, tabular: str) -> str:
    """Return a float in the font `size`, with `tabular` scaled down if it exceeds the line."""
    lines = [
        rf"\begin{{{environment}}}",
        rf"\centering\{size}",
        rf"\caption{{{escape_latex(caption)}}}",
        rf"\label{{{label}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        f"{tabular.rstrip()}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines)


def format_cells(frame: pd.DataFrame) -> list[list[str]]:
    """Return the header and then each row, as text. Missing values are empty."""
    rows = [frame.columns, *frame.itertuples(index=False)]
    return [["" if pd.isna(cell) else str(cell) for cell in row] for row in rows]


def find_numeric_columns(frame: pd.DataFrame) -> list[bool]:
    """Return whether each column holds only numbers, formatted or not, and so aligns right."""
    columns = zip(*format_cells(frame), strict=True)
    return [all(map(_NUMERIC_CELL.match, column[1:])) for column in columns]
