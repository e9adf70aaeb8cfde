"""Opens a pose table, whose header may span rows, be a row of numbers, or be absent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice, zip_longest
from pathlib import Path

from bench_core import InputError, Table, normalize_column_name, read_table_lines
from bench_plugins.datasets.pose_formats.table_columns import has_joint_headings, is_pose_header

_CHANNEL_HEADING = re.compile(r"([xyz])\d*|(likelihood|confidence|visibility|score)", re.IGNORECASE)
#: The heading of a value that each row has after its last named column.
UNNAMED_COLUMN = "unnamed"
#: What pandas calls a row index that has been saved and read again.
INDEX_COLUMN = "unnamed_0"


@dataclass(frozen=True)
class OpenedTable:
    table: Table
    #: False if the columns are only numbered by the reader.
    has_header: bool = True
    #: True if the header lists nothing but joints, so that one of an unknown name is kept too.
    lists_joints: bool = False


def open_pose_table(path: Path) -> OpenedTable:
    (line, headings), rows = read_table_lines(path, is_pose_header, headerless=True)
    first_rows = list(islice(rows, 3))
    if not first_rows:
        raise InputError.at(path, line, "there are no rows below the header")
    first_line, first_cells = first_rows[0]
    if first_line == line:
        if not _is_numbered_header(first_cells):
            return OpenedTable(Table(path, (line, headings), chain(first_rows, rows)), False)
        table = Table(path, first_rows[0], chain(first_rows[1:], rows))
        return OpenedTable(table)
    levels = [headings, *(cells for _, cells in first_rows)]
    if depth := next((i for i, cells in enumerate(levels) if _is_channel_row(cells)), 0):
        header = line, _merge_levels(levels[: depth + 1])
        return OpenedTable(Table(path, header, chain(first_rows[depth:], rows)), lists_joints=True)
    names = [normalize_column_name(heading) for heading in headings]
    width = max((index + 1 for index, name in enumerate(names) if name), default=0)
    if has_joint_headings(names) and any(
        cells[width : width + 1] > [""] for _, cells in first_rows
    ):
        headings = [*headings[:width], UNNAMED_COLUMN]
    return OpenedTable(Table(path, (line, headings), chain(first_rows, rows)))


def _is_numbered_header(cells: Sequence[str]) -> bool:
    """Return whether `cells` are the 0, 1, 2, … that pandas writes, perhaps with a few names."""
    numbers = [cell for cell in cells if re.match(r"[-+.\d]", cell)]
    return any(numbers == [str(i + start) for i in range(len(numbers))] for start in (0, 1))


def _is_channel_row(cells: Sequence[str]) -> bool:
    return sum(bool(_CHANNEL_HEADING.fullmatch(cell)) for cell in cells) > max(1, len(cells) / 2)


def _fill_forward(previous: str, cell: str) -> str:
    return cell or previous


def _merge_levels(levels: Sequence[Sequence[str]]) -> list[str]:
    """Join the header rows of DeepLabCut or TRC: individuals if any, joints, and axes."""
    *upper_levels, joints, channels = levels
    individuals = next((cells for cells in upper_levels if "individuals" in cells), ())
    numbers = {name: number for number, name in enumerate(dict.fromkeys(individuals))}
    padded = [*joints, *[""] * (len(channels) - len(joints))]
    filled = accumulate(padded, _fill_forward)
    headings = []
    for joint, channel, individual in zip_longest(filled, channels, individuals, fillvalue=""):
        match = _CHANNEL_HEADING.fullmatch(channel)
        if not match:
            heading = INDEX_COLUMN if channel.lower() == "coords" else channel or joint
            headings.append("" if heading in headings or heading == "bodyparts" else heading)
        elif individual == "single":  # DeepLabCut's name for the landmarks of the scene
            headings.append(f"scene {joint} {channel} value")
        else:
            person = f"individual{numbers[individual]}_" if individual else ""
            headings.append(f"{person}{joint}_{match[1] or match[2]}")
    return headings
