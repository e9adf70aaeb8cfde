"""The reader of CSV, TSV and Excel tables, as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from bench_core.api.files import decode_text, read_bytes
from bench_core.api.workbooks import convert_sheets, is_workbook
from bench_core.errors import InputError, format_list

_SEPARATORS = "\t;,"
_MAX_TITLE_ROWS = 50
_HEADER_SEARCH_CHARACTERS = 2**20
_MISSING_VALUES = {"", "na", "n/a", "#n/a", "null", "none"}
_SUMMARY_LABELS = {"total", "totals", "grand_total", "sum", "average"}
_NUMBER = re.compile(r"[+−-]?(\d*[.,])?\d+(e[+-]?\d+)?|nan", re.IGNORECASE)
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+(e[+-]?\d+)?", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MAYBE_INTEGER = re.compile(r"\d{1,30}([.,]\d{1,30})?(e\+\d{1,2})?", re.IGNORECASE)

#: The 1-based line number at which a row starts, and its cells.
type Line = tuple[int, list[str]]
#: The required column names, or a predicate on a row's normalized names.
type HeaderSpec = Collection[str] | Callable[[Sequence[str]], bool]


@dataclass(frozen=True, eq=False)
class Row:
    """One row of a `Table`. Its errors name the file and the line."""

    table: Table
    #: The 1-based line at which the row starts.
    line: int
    cells: Sequence[str]

    def make_error(self, problem: str) -> InputError:
        """Return an error located at this row."""
        return InputError.at(self.table.path, self.line, problem)

    def get_cell(self, column: str) -> str:
        """Return a cell's text: "" if it is empty or the table has no such column."""
        index = self.table.columns.get(column, len(self.cells))
        return self.cells[index] if index < len(self.cells) else ""

    def require_cell(self, column: str) -> str:
        """Return a cell's text, and raise `InputError` if it is empty."""
        if not (cell := self.get_cell(column)):
            raise self.make_error(f"the column {column!r} is empty")
        return cell

    def parse_identifier(self, column: str) -> str:
        """Return a required cell as an identifier; see `normalize_identifier`."""
        return normalize_identifier(self.require_cell(column))

    def parse_number(self, column: str) -> float:
        """Return a finite number with a decimal point or comma; NaN if it is empty or "n/a"."""
        if self.table.columns[column] >= len(self.cells):
            raise self.make_error(f"the row is truncated before the column {column!r}")
        cell = self.get_cell(column)
        text = cell.replace("−", "-")
        if text.lower() in _MISSING_VALUES:
            return math.nan
        if _MAYBE_THOUSANDS.fullmatch(text) and text[-4] != self.table.decimal_mark:
            raise self.make_error(
                f"{cell!r} in column {column!r} could be a decimal or have a thousands separator; "
                "save the file with decimal points and no thousands separators"
            )
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.inf
        if math.isinf(value) or "_" in text:
            raise self.make_error(f"{cell[:40]!r} in column {column!r} is not a finite number")
        return value


class Table:
    """A header and the non-blank rows below it. Iterating yields each `Row`.

    Attributes
    ----------
    columns : dict of str to int
        Each column's index by its normalized name; see `normalize_column_name`.
    headings : list of str
        The header's cells as they are written.
    """

    def __init__(self, path: Path, header: Line, lines: Iterable[Line]) -> None:
        self.path = path
        self.header_line, self.headings = header
        names = [normalize_column_name(heading) for heading in self.headings]
        self.columns = {name: index for index, name in enumerate(names) if name}
        self.rows = [Row(self, line, cells) for line, cells in lines]
        if duplicates := [name for name, count in Counter(names).items() if name and count > 1]:
            raise self.make_error(f"two columns are named {duplicates[0]!r}")
        if not self.rows:
            raise self.make_error("there are no rows below the header")
        column_count = max(self.columns.values(), default=-1) + 1
        for row in self.rows:
            if any(row.cells[column_count:]):
                raise row.make_error(
                    f"the row has {len(row.cells)} values for {column_count} columns; "
                    "quote a value that contains the separator"
                )
        first_cell = next(filter(None, self.rows[-1].cells), "")
        if normalize_column_name(first_cell) in _SUMMARY_LABELS:
            raise self.rows[-1].make_error(f"remove the summary row {first_cell!r}")

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def make_error(self, problem: str) -> InputError:
        """Return an error located at the header."""
        return InputError.at(self.path, self.header_line, problem)

    def parse_numbers(self, columns: Sequence[str]) -> np.ndarray:
        """Apply `Row.parse_number` to `columns`, giving an array of shape (rows, columns)."""
        indices = [self.columns[column] for column in columns]
        try:  # the fast path, without a function call for each cell
            cells = [[row.cells[index] or "nan" for index in indices] for row in self.rows]
            values = np.array(cells, dtype=float)
            is_invalid = np.isinf(values).any() or any("_" in "".join(row) for row in cells)
            if not is_invalid and self.decimal_mark == ".":
                return values
        except IndexError, ValueError:
            pass
        return np.array([[row.parse_number(column) for column in columns] for row in self.rows])

    @cached_property
    def decimal_mark(self) -> str:
        """The mark that the table's unambiguous numbers use, which decides 1,234 and 1.234."""
        if not any("," in "".join(row.cells) for row in self.rows):
            return "."
        marks = {
            match[1]
            for row in self.rows
            for cell in row.cells
            if (match := _DECIMAL.fullmatch(cell)) and not _MAYBE_THOUSANDS.fullmatch(cell)
        }
        return "," if marks == {","} else "."


def normalize_column_name(heading: str) -> str:
    """Return `heading` in lower case, with "_" for punctuation: "Left Hand.X" is left_hand_x."""
    return re.sub(r"[\W_]+", "_", heading).strip("_").casefold()


def normalize_identifier(text: str) -> str:
    """Collapse white space. Spreadsheets turn 07 into 7 or 7.0, so all three become "7"."""
    text = " ".join(text.split())
    if _MAYBE_INTEGER.fullmatch(text) and not _MAYBE_THOUSANDS.fullmatch(text):
        numerator, denominator = Decimal(text.replace(",", ".")).as_integer_ratio()
        return str(numerator) if denominator == 1 else text
    return text


def read_table(path: Path, header: HeaderSpec, *, headerless: bool = False) -> Table:
    """Read a table separated by commas, semicolons or tabs, or an .xlsx workbook.

    Parameters
    ----------
    path : Path
        The file. It may be gzip, and text may be UTF-8, UTF-16 or Windows-1252.
    header : collection of str, or callable
        The required column names, or a predicate on a row's normalized names. The first row that
        matches is the header, and rows above it are titles.
    headerless : bool
        Also accept a table of numbers without a header. Spaces may separate its values, and its
        columns are named "1", "2", …

    Raises
    ------
    InputError
        If there is no such header, or the table is malformed.
    """
    return Table(path, *read_table_lines(path, header, headerless=headerless))


def read_table_lines(
    path: Path, header: HeaderSpec, *, headerless: bool = False
) -> tuple[Line, Iterator[Line]]:
    """Return the header and the rows of `read_table`, for a caller that rewrites them first."""
    content = read_bytes(path)
    sheets = convert_sheets(content, path) if is_workbook(content) else None
    texts = {"": decode_text(content, path)} if sheets is None else sheets
    separators = _SEPARATORS + " " * headerless if sheets is None else "\t"
    matches = {
        title: match
        for title, text in texts.items()
        if (match := _find_header(path, text, separators, header, headerless))
    }
    if len(matches) > 1:
        problem = f"the sheets {format_list(map(repr, matches))} each hold a table; keep one"
        raise InputError.at(path, None, problem)
    if not matches:
        lines = [_read_first_lines(text, s) for text in texts.values() for s in separators]
        raise _make_header_error(path, list(chain.from_iterable(lines)), header)
    return matches.popitem()[1]


def _find_header(
    path: Path, text: str, separators: str, header: HeaderSpec, headerless: bool
) -> tuple[Line, Iterator[Line]] | None:
    is_header = header if callable(header) else set(header).issubset
    first_lines = {}
    # A table of one column has no separator, and any will read it.
    for separator in [s for s in separators if s in text] or separators[:1]:
        first_lines[separator] = _read_first_lines(text, separator)
        for index, (line, cells) in enumerate(first_lines[separator]):
            # A row of numbers is no header, and normalizing all its cells would be slow.
            is_data = headerless and all(map(_NUMBER.fullmatch, cells[-3:]))
            if not is_data and is_header([normalize_column_name(cell) for cell in cells]):
                return (line, cells), islice(_iter_lines(path, text, separator), index + 1, None)
    for separator, lines in first_lines.items() if headerless else ():
        for index, (line, cells) in enumerate(lines):
            # A majority is enough, so that a first row with a typo is not skipped as a title.
            if sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > max(3, len(cells) / 2):
                names = [str(i + 1) for i in range(len(cells) - (not cells[-1]))]
                return (line, names), islice(_iter_lines(path, text, separator), index, None)
    return None


def _iter_lines(path: Path, text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and _contains_whole_row(cells, separator):
                raise InputError.at(path, line, "a quote opens here and is not closed")
            if any(stripped := [cell.strip().strip("\0") for cell in cells]):
                yield line, stripped
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError.at(path, line, f"a quote may be left open ({error})") from None


def _contains_whole_row(cells: Sequence[str], separator: str) -> bool:
    """Return whether a multi-line cell has a line with as many separators as a row."""
    continuations = (line for cell in cells for line in cell.split("\n")[1:])
    return any(line.count(separator) >= max(len(cells) - 1, 1) for line in continuations)


def _read_first_lines(text: str, separator: str) -> list[Line]:
    """Return the rows that may be the header, up to the first that `separator` cannot parse."""
    lines: list[Line] = []
    prefix = text[:_HEADER_SEARCH_CHARACTERS]
    try:
        lines.extend(islice(_iter_lines(Path(), prefix, separator), _MAX_TITLE_ROWS))
    except InputError:
        return lines
    return lines


def _make_header_error(path: Path, lines: Sequence[Line], header: HeaderSpec) -> InputError:
    if not lines:
        return InputError.at(path, None, "the file has no rows")
    required = list(header) if isinstance(header, Collection) else []

    def rank_candidate(line: Line) -> tuple[int, int, int]:
        return len(set(map(normalize_column_name, line[1])) & set(required)), len(line[1]), -line[0]

    line, cells = max(lines, key=rank_candidate)
    missing = [name for name in required if name not in map(normalize_column_name, cells)]
    problem = (
        f"no column is named {format_list(map(repr, missing))}" if missing else "unknown columns"
    )
    headings = format_list((cell[:40] for cell in cells), 12)
    return InputError.at(path, line, f"{problem}; found {headings}")
