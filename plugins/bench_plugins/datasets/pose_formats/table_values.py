"""Extracts the keypoints from the rows of a wide, long, flat or vector-valued table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from bench_core import InputError, Row, Table, check_clip_size, format_list
from bench_plugins.datasets.joint_names import is_standard_joint
from bench_plugins.datasets.pose_formats import table_columns
from bench_plugins.datasets.pose_formats.shapes import (
    VALUE_COUNTS,
    find_joint_count,
    make_width_error,
    unflatten_rows,
)
from bench_plugins.datasets.pose_formats.table_headers import OpenedTable

_MAX_JOINTS = 1_000
_MAX_EXTRA_COLUMNS = 3
_TRACKING_STATES = {
    **dict.fromkeys(("nottracked", "untracked", "false", "none"), 0.0),
    **dict.fromkeys(("inferred", "low", "true"), 1.0),
    **dict.fromkeys(("tracked", "medium", "high"), 2.0),
}
_VECTOR_ITEM = re.compile(
    r"(?<![\w.])(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|none)", re.IGNORECASE
)
_CLOCK_TIME = re.compile(r".*\d:\d\d.*")


@dataclass
class TableValues:
    #: (rows, people, joints, values). A long table has one person and one joint in a row.
    values: np.ndarray
    #: The column of each role, such as "frame".
    roles: dict[str, str]
    used_columns: Sequence[str]
    #: The `RawClip` fields that the columns imply.
    fields: dict[str, Any] = field(default_factory=dict)
    #: For a long table, each row's index into the joints.
    joint_indices: np.ndarray | None = None


def extract_values(opened: OpenedTable, joint_counts: Sequence[int]) -> TableValues:
    table = opened.table
    names = tuple(table.columns)
    roles = dict(table_columns.find_roles(names))
    if channels := table_columns.find_long_channels(names):
        return _extract_long(table, channels, roles)
    roles = {role: name for role, name in roles.items() if role not in ("joint", "part")}
    if columns := table_columns.find_coordinate_columns(names):
        return _extract_wide(table, columns, roles, opened.lists_joints)
    if opened.has_header and (vector_columns := _find_vector_columns(table)):
        return _extract_vectors(table, vector_columns, roles)
    numbered = table_columns.find_numbered_columns(names) if opened.has_header else list(names)
    if not numbered and not (numbered := [name for name in names if name.isdecimal()]):
        headings = format_list((heading[:40] for heading in table.headings), 12)
        raise table.make_error(f"found no coordinates, such as head_x and head_y, in {headings}")
    return _extract_flat(table, numbered, roles, joint_counts)


def _extract_wide(
    table: Table,
    columns: Sequence[table_columns.CoordinateColumn],
    roles: dict[str, str],
    lists_joints: bool,
) -> TableValues:
    standard_columns = [column for column in columns if is_standard_joint(column.joint)]
    voters = standard_columns or columns
    z_count = sum("z" in column.channels for column in voters)
    axes = "xyz" if z_count >= (1 if standard_columns else len(voters) / 2) else "xy"
    for axis in axes:
        if missing := [column.joint for column in standard_columns if axis not in column.channels]:
            raise table.make_error(f"there is no {axis} column for {format_list(missing)}")
    columns = [column for column in columns if set(axes) <= column.channels.keys()]
    if not columns:
        raise table.make_error(f"no joint has a column for each of {', '.join(axes)}")
    scored = [column for column in columns if "c" in column.channels]
    if len(scored) < min(len(columns) / 2, 10):  # HandLeftState says whether a hand is open
        scored = []
    people = {name: i for i, name in enumerate(dict.fromkeys(c.person for c in columns))}
    joints = {name: i for i, name in enumerate(dict.fromkeys(c.joint for c in columns))}
    shape = len(table), len(people), len(joints), len(axes) + bool(scored)
    check_clip_size((shape[0], 1, shape[1] * shape[2], shape[3]))
    values = np.full(shape, np.nan)

    def get_indices(
        selected: Sequence[table_columns.CoordinateColumn],
    ) -> tuple[list[int], list[int]]:
        return [people[c.person] for c in selected], [joints[c.joint] for c in selected]

    used = [column.channels[axis] for column in columns for axis in axes]
    _pad_empty_rows(table, used)
    points = table.parse_numbers(used).reshape(len(table), len(columns), len(axes))
    values[:, *get_indices(columns), : len(axes)] = points
    if scored:
        used += (score_columns := [column.channels["c"] for column in scored])
        values[:, *get_indices(scored), -1] = _parse_confidences(table, score_columns)
    fields = {"channels": axes + ("c" if scored else ""), "joints": list(joints)}
    return TableValues(values, roles, used, fields | ({"bones": ()} if lists_joints else {}))


def _pad_empty_rows(table: Table, columns: Sequence[str]) -> None:
    """Complete the rows that end before `columns`: scripts write those when nobody is found."""
    first_index = min(table.columns[column] for column in columns)
    for index, row in enumerate(table.rows):
        is_short = len(row.cells) < len(table.headings) and not any(row.cells[first_index:])
        if is_short and re.search(r"\d", "".join(row.cells)):  # a frame number or a time
            table.rows[index] = replace(row, cells=[*row.cells, *[""] * len(table.headings)])


def _parse_confidences(table: Table, columns: Sequence[str]) -> np.ndarray:
    """Parse numbers, or the words that Kinect programs write for tracking states."""
    try:
        return table.parse_numbers(columns)
    except InputError:
        return np.array([[_parse_state(row, column) for column in columns] for row in table])


def _parse_state(row: Row, column: str) -> float:
    state = _TRACKING_STATES.get(re.sub(r"[ _]", "", row.get_cell(column).lower()))
    return row.parse_number(column) if state is None else state


def _extract_long(table: Table, channels: dict[str, str], roles: dict[str, str]) -> TableValues:
    if "frame" not in roles and "time" not in roles:
        raise table.make_error("a table with a row for each joint needs a column named 'frame'")
    indices: dict[str, int] = {}
    indices_by_cells: dict[tuple[str, str], int] = {}
    part_column = roles.get("part", "")
    joint_indices = np.empty(len(table), int)
    for row_index, row in enumerate(table):
        cells = row.get_cell(part_column), row.get_cell(roles["joint"])
        if cells not in indices_by_cells:
            name = row.parse_identifier(roles["joint"]).casefold()
            name = f"{cells[0]}_{name}" if cells[0] and name.isdecimal() else name
            indices_by_cells[cells] = indices.setdefault(name, len(indices))
            if len(indices) > _MAX_JOINTS:
                raise row.make_error(f"the joints exceed the limit of {_MAX_JOINTS:,}")
        joint_indices[row_index] = indices_by_cells[cells]
    values = table.parse_numbers([channels[axis] for axis in "xyz" if axis in channels])
    if "c" in channels:
        values = np.hstack([values, _parse_confidences(table, [channels["c"]])])
    fields = {"channels": "".join(channels), "joints": list(indices)}
    return TableValues(values[:, None, None], roles, [*channels.values()], fields, joint_indices)


def _split_vector(cell: str) -> list[str]:
    if "." not in cell and re.search(r"\d,\d+ +[-\d]", cell):  # decimal commas
        cell = cell.replace(",", ".")
    return _VECTOR_ITEM.findall(cell.replace("−", "-").lower().replace("none", "nan"))


def _find_vector_columns(table: Table) -> list[str]:
    """Return the columns whose cells each hold a joint, such as "[320, 104]" or "0 0.7 3"."""
    roles = table_columns.find_roles(tuple(table.columns)).values()
    columns = []
    for name in table.columns:
        cell = next(filter(None, (row.get_cell(name) for row in table)), "")
        is_vector = re.search(r"[ ;\[(]", cell) and len(_split_vector(cell)) in VALUE_COUNTS
        if (is_vector and name not in roles and "box" not in name) or (
            not cell and is_standard_joint(name)
        ):
            columns.append(name)
    return columns


def _extract_vectors(table: Table, columns: list[str], roles: dict[str, str]) -> TableValues:
    values = np.full((len(table), 1, len(columns), max(VALUE_COUNTS)), np.nan)
    value_count = 0
    for (row_index, row), (joint, column) in product(enumerate(table), enumerate(columns)):
        if table.columns[column] >= len(row.cells):
            raise row.make_error(f"the row is truncated before the column {column!r}")
        items = _split_vector(cell := row.get_cell(column))
        if items in ([], ["nan"]) and len(cell) <= len("none"):
            continue
        value_count = value_count or len(items)
        if len(items) != value_count or value_count not in VALUE_COUNTS:
            problem = f"{cell[:40]!r} in column {column!r} is not {value_count or 2} numbers"
            raise row.make_error(problem)
        values[row_index, 0, joint, :value_count] = [float(item) for item in items]
    return TableValues(values[..., : value_count or 2], roles, columns, {"joints": columns})


def _extract_flat(
    table: Table, columns: list[str], roles: dict[str, str], joint_counts: Sequence[int]
) -> TableValues:
    """Extract unnamed values, joint after joint, with perhaps a time, a track id or a label."""
    for end in (0, -1):
        cells = [row.get_cell(columns[end]) for row in table.rows]
        if all(map(_CLOCK_TIME.fullmatch, cells)):
            roles["time"] = columns.pop(end)
        elif all(re.match(r"(?!nan$|n/a$|null$|none$)[^\W\d_]{2}", c.lower()) for c in cells):
            roles["label"] = columns.pop(end)
    numbers = table.parse_numbers(columns)
    width = len(columns)
    if width in VALUE_COUNTS and len(joint_counts) == 1 and width < 2 * joint_counts[0]:
        if len(table) % joint_counts[0]:
            problem = f"{len(table)} rows are not whole frames of {joint_counts[0]} joints"
            raise table.rows[-1].make_error(problem)
        fields = {"joints": [str(index) for index in range(joint_counts[0])]}
        joint_indices = np.arange(len(table)) % joint_counts[0]
        return TableValues(numbers[:, None, None], roles, columns, fields, joint_indices)
    start, stop = _find_value_range(table, numbers, joint_counts)
    for index in range(start):
        roles.setdefault("time" if _is_time(numbers[:, index]) else "person", columns[index])
    values = unflatten_rows(numbers[:, start:stop], joint_counts).swapaxes(0, 1)
    return TableValues(values, roles, columns[start:stop])


def _find_value_range(
    table: Table, numbers: np.ndarray, joint_counts: Sequence[int]
) -> tuple[int, int]:
    """Return the range of columns that hold keypoints, without counters before or after them."""
    width = numbers.shape[1]
    if find_joint_count(width, joint_counts) or width / 6 in joint_counts:
        return 0, width
    is_counter = [_is_time(c) or bool((c == np.round(c)).all()) for c in numbers.T]
    for extra_count in range(1, min(_MAX_EXTRA_COLUMNS, width - 2) + 1):
        if not find_joint_count(width - extra_count, joint_counts):
            continue
        for start in range(extra_count, -1, -1):
            stop = width - extra_count + start
            # A coordinate may happen to rise in a short clip, but it does not keep a clock's pace.
            has_clock = any(_is_clock(numbers[:, index]) for index in range(start))
            is_distinct = start == 0 or has_clock or not all(is_counter[stop - start :])
            if all(is_counter[:start]) and all(is_counter[stop:]) and is_distinct:
                return start, stop
    raise table.make_error(str(make_width_error(width, joint_counts)))


def _is_time(column: np.ndarray) -> bool:
    return bool((np.diff(column) >= 0).all() and column[-1] > column[0])


def _is_clock(column: np.ndarray) -> bool:
    steps = np.diff(np.unique(column))
    is_steady = _is_time(column) and np.abs(steps / np.median(steps) - 1).mean() < 0.25
    return bool(is_steady or abs(column[0]) > 1e5)
