"""The manifest: a table with a row for each clip."""

import os
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path, PurePosixPath

from bench_core import InputError, PoseFormat, Row, Table, format_list, read_table
from bench_plugins.datasets.file_index import FileIndex
from bench_plugins.datasets.manifest.sources import Source, number_frame_files
from bench_plugins.datasets.pose_formats.dispatch import (
    find_format,
    make_no_poses_error,
    require_format,
)
from bench_plugins.datasets.pose_formats.table_columns import find_roles, is_pose_header

_MANIFEST_NAME = re.compile(r"manifest\.(csv|tsv|xlsx)(\.gz)?", re.IGNORECASE)
#: Each column, with the names that may stand in for it.
_COLUMN_NAMES = {
    "skeleton": ("skeleton", "file", "path", "filename", "file_name", "filepath", "file_path"),
    "clip": ("clip",),
    "depth": ("depth",),
    "start": ("start", "start_frame", "first_frame"),
    "end": ("end", "end_frame", "last_frame"),
}


def find_manifest(index: FileIndex) -> Path | None:
    """Return the one file named manifest.csv, .tsv or .xlsx in a directory."""
    files = [file for file in index.files if _MANIFEST_NAME.fullmatch(file.name)]
    if len(files) > 1:
        raise InputError.at(index.path, None, f"it holds {format_list(files)}; point --data at one")
    return files[0] if files else None


def is_manifest_header(names: Sequence[str]) -> bool:
    has_files = any(name in names for name in _COLUMN_NAMES["skeleton"])
    return {"skeleton", "label", "subject"} <= set(names) or (
        has_files and not is_pose_header(names)
    )


def read_manifest(path: Path, plugin_formats: Sequence[PoseFormat], labelled: bool) -> list[Source]:
    """Return a source for each row. Columns that have no other meaning become groups."""
    try:
        table = read_table(path, is_manifest_header)
    except InputError:
        table = read_table(path, ["skeleton"])  # its error names the missing column
    columns = _find_columns(table, labelled)
    group_columns = [name for name in table.columns if name not in columns.values()]

    @cache
    def locate_files(location: Path) -> tuple[PoseFormat, tuple[Path, ...], tuple[int, ...]]:
        return _locate_files(location, plugin_formats)

    def parse_cell(row: Row, role: str, is_required: bool) -> str:
        column = columns.get(role, "")
        return (
            row.parse_identifier(column) if column and (is_required or row.get_cell(column)) else ""
        )

    sources = []
    for row in table:
        start, end = (_parse_frame(row, columns.get(role, "")) for role in ("start", "end"))
        frames, has_depth = _format_range(start, end), row.get_cell("depth")
        pose_format, files, frame_numbers = locate_files(_resolve_path(row, columns["skeleton"]))
        source = Source(
            parse_cell(row, "clip", True) or row.parse_identifier(columns["skeleton"]) + frames,
            pose_format,
            *_select_frame_files(files, frame_numbers, start, end),
            label=parse_cell(row, "label", labelled),
            subject=parse_cell(row, "subject", labelled),
            groups={
                name: row.parse_identifier(name) for name in group_columns if row.get_cell(name)
            },
            depth_files=(_resolve_path(row, "depth"),) if has_depth else (),
            start=start,
            end=end,
            row=row,
        )
        sources.append(source)
    _check_distinct(table.rows, "clip", [source.name for source in sources])
    cuts = [f"{s.files[0]}{_format_range(s.start, s.end)}" for s in sources]
    _check_distinct(table.rows, "skeleton file", cuts)
    return sources


def _format_range(start: int | None, end: int | None) -> str:
    return "" if start is None and end is None else f"@{start or 0}-{'' if end is None else end}"


def _find_columns(table: Table, labelled: bool) -> dict[str, str]:
    roles = find_roles(tuple(table.columns))
    columns: dict[str, str] = {role: roles[role] for role in ("label", "subject") if role in roles}
    for role, names in _COLUMN_NAMES.items():
        if name := next((name for name in names if name in table.columns), None):
            columns[role] = name
    if "subject" not in columns:
        if person := next(
            (n for n in ("person", "person_id", "user_id") if n in table.columns), None
        ):
            columns["subject"] = person
        elif labelled and (typos := get_close_matches("subject", table.columns, 1, 0.75)):
            raise table.make_error(f"no column is named 'subject'; rename {typos[0]!r} if it is")
    if "subject" in columns and not any(row.get_cell(columns["subject"]) for row in table):
        del columns["subject"]
    return columns


def _parse_frame(row: Row, column: str) -> int | None:
    if not row.get_cell(column):
        return None
    number = row.parse_number(column)
    if not 0 <= number < 2**53 or number % 1:
        raise row.make_error(f"{column} must be a frame number, got {row.get_cell(column)[:40]!r}")
    return int(number)


def _locate_files(
    path: Path, plugin_formats: Sequence[PoseFormat]
) -> tuple[PoseFormat, tuple[Path, ...], tuple[int, ...]]:
    """Return the format, the files and any frame numbers of a file or a directory of frames."""
    if not path.is_dir():
        pose_format = require_format(path, plugin_formats)
        return pose_format, (path, *pose_format.find_companion_files(path)), ()
    index = FileIndex(path)
    formats = {file: f for file in index.files if (f := find_format(file, plugin_formats))}
    if not formats:
        raise make_no_poses_error(index, "0.json or 0.npy")
    first_file, pose_format = next(iter(formats.items()))
    if len(formats) == 1:
        return pose_format, (first_file,), ()
    return pose_format, *number_frame_files(list(formats))


def _select_frame_files(
    files: tuple[Path, ...], numbers: tuple[int, ...], start: int | None, end: int | None
) -> tuple[tuple[Path, ...], tuple[int, ...]]:
    """Keep the frames of a clip, and those that show the recording's range and frame step."""
    if len(numbers) < 2:
        return files, numbers
    stop = len(numbers) if end is None else bisect_right(numbers, end)
    indices = sorted({0, 1, *range(bisect_left(numbers, start or 0), stop), len(numbers) - 1})
    return tuple(files[i] for i in indices), tuple(numbers[i] for i in indices)


def _resolve_path(row: Row, column: str) -> Path:
    """Resolve a path from the manifest's directory. It may be written for Windows or macOS."""
    path, cell = row.table.path.parent, row.require_cell(column)
    for part in PurePosixPath(cell.replace("\\", "/")).parts:
        if not os.path.exists(path / part):  # noqa: PTH110, as Path.exists can raise
            matches = [name for name in _list_names(path) if fold_name(name) == fold_name(part)]
            if len(matches) != 1:
                raise row.make_error(f"cannot find the {column} {cell!r}: no {path / part}")
            (part,) = matches
        path /= part
    return path


def _list_names(directory: Path) -> list[str]:
    try:
        return [entry.name for entry in directory.iterdir()]
    except OSError, ValueError:
        return []


def fold_name(text: str) -> str:
    """Return `text` without differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _check_distinct(rows: Sequence[Row], kind: str, values: Sequence[str]) -> None:
    lines: dict[str, int] = {}
    for row, value in zip(rows, values, strict=True):
        if lines.setdefault(value, row.line) != row.line:
            raise row.make_error(f"the {kind} {value!r} is already on line {lines[value]}")
