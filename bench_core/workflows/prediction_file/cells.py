"""Parses the names and integers in a table's cells."""

import re
from collections import defaultdict
from collections.abc import Sequence
from unicodedata import normalize

from bench_core.api.tables import Row, Table
from bench_core.errors import format_unknown_name
from bench_core.reporting.escape import escape_spreadsheet


class NameIndex:
    """Looks the cells of `column` up in `names`, as typed or as a spreadsheet has rewritten them.

    `kind` says what the names are in error messages.
    """

    def __init__(self, table: Table, column: str, names: Sequence[str], kind: str) -> None:
        self._column, self._names, self._kind = column, names, kind
        plain = {name: index for index, name in enumerate(names)}
        escaped = {escape_spreadsheet(name): index for index, name in enumerate(names)}
        # If both =a and '=a are names, the cell '=a follows the spelling of the rest of its column.
        cells = {row.get_cell(column) for row in table}
        is_escaped = bool(cells & (escaped.keys() - plain.keys()))
        self._exact_indices = plain | escaped if is_escaped else escaped | plain
        self._normalized_indices = defaultdict(list)
        for index, name in enumerate(names):
            self._normalized_indices[_normalize_name(name)].append(index)

    def get_index(self, row: Row, hint: str = "") -> int:
        """Return the index of the row's name, or raise an `InputError` that ends with `hint`."""
        cell = row.require_cell(self._column)
        if cell in self._exact_indices:
            return self._exact_indices[cell]
        if len(indices := self._normalized_indices.get(_normalize_name(cell), [])) == 1:
            return indices[0]
        raise row.make_error(format_unknown_name(self._kind, cell[:200], self._names) + hint)


def parse_integer(row: Row, column: str, allowed: range, default: int = 0) -> int:
    """Return the cell as an integer in `allowed`, or `default` if the table lacks `column`."""
    if column not in row.table.columns:
        return default
    cell = row.get_cell(column)
    percentage = column == "observed" and re.fullmatch(r"([0-9]{1,3}) ?%", cell)
    number = float(percentage[1]) if percentage else row.parse_number(column)
    if not number.is_integer() or int(number) not in allowed:
        bounds = f"from {allowed[0]} to {allowed[-1]}"
        raise row.make_error(f"{column} must be an integer {bounds}, got {cell[:40]!r}")
    return int(number)


def _normalize_name(name: str) -> str:
    """Remove what typing and spreadsheets change: case, spacing and the zeros around a number."""
    if integer := re.fullmatch(r"0*([0-9]+)([.,]0{1,2})?", name):
        return integer[1]
    return re.sub(r"[\s_]+", " ", normalize("NFC", name).strip()).casefold()
