"""CSV, TSV, text and Excel tables: assigns their rows to recordings, frames and people."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from bench_core import (
    MAX_FRAMES,
    MAX_PEOPLE,
    InputError,
    PoseFormat,
    RawClip,
    Table,
    check_clip_size,
    normalize_identifier,
)
from bench_plugins.datasets.pose_formats.table_columns import find_clip_columns
from bench_plugins.datasets.pose_formats.table_frames import (
    are_different_people,
    infer_frames,
    mark_repeats,
)
from bench_plugins.datasets.pose_formats.table_headers import INDEX_COLUMN, open_pose_table
from bench_plugins.datasets.pose_formats.table_values import TableValues, extract_values


class PoseTable(PoseFormat):
    suffixes = (".csv", ".tsv", ".txt", ".trc", ".xlsx", ".xlsm")

    def read_clips(self, path: Path, joint_counts: Sequence[int]) -> Sequence[RawClip]:
        opened = open_pose_table(path)
        content = extract_values(opened, joint_counts)
        if "person" not in content.roles and _is_alternating(
            opened.table, content.roles.get("subject")
        ):
            content.roles["person"] = content.roles.pop("subject")
        rows = _PoseRows.from_table(opened.table, content)
        clip_columns = find_clip_columns(opened.table.columns)
        clips = rows.build_clips(clip_columns)
        if clip_columns and np.median([clip.values.shape[1] for clip in clips]) < 2 <= len(clips):
            return rows.build_clips([])  # the column names each frame's image, or counts samples
        return clips


@dataclass(frozen=True)
class _PoseRows:
    """A table's keypoints, with each row's frame, time, track id and label."""

    table: Table
    content: TableValues
    frames: np.ndarray | None
    times: np.ndarray | None
    track_ids: np.ndarray
    labels: np.ndarray

    @classmethod
    def from_table(cls, table: Table, content: TableValues) -> _PoseRows:
        roles = content.roles
        return cls(
            table,
            content,
            _parse_frames(table, roles["frame"]) if "frame" in roles else None,
            _parse_times(table, roles["time"]) if "time" in roles else None,
            np.array(_parse_identifiers(table, roles.get("person", "")), dtype=object),
            np.array(_parse_identifiers(table, roles.get("label", "")), dtype=object),
        )

    def build_clips(self, clip_columns: Sequence[str]) -> list[RawClip]:
        roles = self.content.roles
        key_columns = [roles.get("subject", ""), roles.get("split", ""), *clip_columns]
        keys = list(zip(*(_parse_identifiers(self.table, c) for c in key_columns), strict=True))
        used = {*self.content.used_columns, *roles.values(), *clip_columns}
        ignored = [name for name in self.table.columns if name not in used and name != INDEX_COLUMN]
        return [
            replace(
                self._build_clip(indices),
                name="-".join(filter(None, names)),
                subject=subject,
                groups={"split": split.lower()} if split else {},
                ignored=ignored,
            )
            for (subject, split, *names), rows in _group_rows(keys, bool(clip_columns))
            for indices in self._split_at_restarts(rows)
        ]

    def _split_at_restarts(self, rows: np.ndarray) -> list[np.ndarray]:
        """Divide the rows of a labelled table where the frame number or the time starts again."""
        if "label" not in self.content.roles:
            return [rows]
        if self.frames is not None:
            clock = self.frames[rows]
            keys = clock, self.track_ids[rows], self._get_joint_indices(rows)
            if not mark_repeats(*keys).any() and len(set(self.labels[rows])) == 1:
                return [rows]
        elif self.times is not None:
            clock = self.times[rows]
        else:
            return [rows]
        return np.split(rows, np.flatnonzero(np.diff(clock) < 0) + 1)

    def _get_joint_indices(self, rows: np.ndarray) -> np.ndarray:
        indices = self.content.joint_indices
        return np.zeros(len(rows), int) if indices is None else indices[rows]

    def _build_clip(self, rows: np.ndarray) -> RawClip:
        if self.content.joint_indices is None:
            values = self.content.values[rows]
        else:
            rows, values = self._gather_joints(rows)
        track_ids = self.track_ids[rows]
        if self.frames is None:
            times = None if self.times is None else self.times[rows]
            frames = infer_frames(values[:, 0], times, track_ids)
        else:
            frames = self.frames[rows]
            self._check_frames(rows, frames, values[:, 0])
        order = np.lexsort((track_ids.astype(str), frames))
        person_count = values.shape[1]
        clip = RawClip.from_detections(
            values[order].reshape(-1, *values.shape[2:]),
            np.repeat(frames[order], person_count),
            track_ids[order].tolist() if person_count == 1 else None,
            **self.content.fields,
        )
        if "label" not in self.content.roles:
            return clip
        return replace(clip, frame_labels=self._label_frames(rows[order], frames[order]))

    def _gather_joints(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the first row and the (1, joints, values) of each body of a long table."""
        joints = self._get_joint_indices(rows)
        clock = self.times if self.frames is None else self.frames
        instants = np.cumsum(joints == 0) if clock is None else clock[rows]
        if (is_repeat := mark_repeats(instants, self.track_ids[rows], joints)).any():
            raise self.table.rows[rows[is_repeat.argmax()]].make_error(
                "the row repeats a joint of a frame; for several people, add a 'person' column"
            )
        people = np.unique(self.track_ids[rows].astype(str), return_inverse=True)[1]
        keys = np.unique(instants, return_inverse=True)[1] * (people.max() + 1) + people
        _, first_rows, bodies = np.unique(keys, return_index=True, return_inverse=True)
        joint_count = len(self.content.fields["joints"])
        shape = len(first_rows), 1, joint_count, self.content.values.shape[3]
        check_clip_size(shape)
        values = np.full(shape, np.nan)
        values[bodies, 0, joints] = self.content.values[rows, 0, 0]
        return rows[first_rows], values

    def _check_frames(self, rows: np.ndarray, frames: np.ndarray, bodies: np.ndarray) -> None:
        offsets = frames - frames.min()
        if offsets.max() // max(np.gcd.reduce(offsets), 1) >= MAX_FRAMES:
            problem = f"frame {frames.max()} exceeds the limit of {MAX_FRAMES:,} for a recording"
            raise self.table.rows[rows[frames.argmax()]].make_error(problem)
        is_repeat = mark_repeats(frames, self.track_ids[rows])
        is_adjacent = np.diff(frames, prepend=frames[0] - 1) == 0
        if is_repeat.any() and not (
            is_adjacent[is_repeat].all() and are_different_people(bodies, is_repeat)
        ):
            raise self.table.rows[rows[is_repeat.argmax()]].make_error(
                "the row repeats a frame; add a 'person' column for several people, "
                "or a 'clip' column for several recordings"
            )

    def _label_frames(self, rows: np.ndarray, frames: np.ndarray) -> list[str]:
        labels: dict[int, str] = {}
        for row, frame, label in zip(rows, frames.tolist(), self.labels[rows], strict=True):
            if label and labels.get(frame) not in (None, "", label):
                raise self.table.rows[row].make_error(
                    f"frame {frame} is labelled both {labels[frame]!r} and {label!r}; "
                    "add a 'clip' column if these rows are different recordings"
                )
            labels[frame] = label or labels.get(frame, "")
        return list(labels.values())


def _is_alternating(table: Table, column: str | None) -> bool:
    """Return whether a few values take turns in `column`, as the people of one recording do."""
    cells = [row.get_cell(column) for row in table] if column else []
    run_count = sum(1 for _ in groupby(cells))
    return len(set(cells)) <= MAX_PEOPLE and run_count > max(len(cells) / 2, len(set(cells)))


def _group_rows(
    keys: Sequence[tuple[str, ...]], identifies_clips: bool
) -> list[tuple[tuple[str, ...], np.ndarray]]:
    """Group the rows by key; only consecutive rows, unless the key identifies a clip."""
    if not identifies_clips:
        runs = groupby(range(len(keys)), keys.__getitem__)
        return [(key, np.fromiter(indices, int)) for key, indices in runs]
    rows_by_key = defaultdict(list)
    for index, key in enumerate(keys):
        rows_by_key[key].append(index)
    return [(key, np.array(indices)) for key, indices in rows_by_key.items()]


def _parse_identifiers(table: Table, column: str) -> list[str]:
    if not column:
        return [""] * len(table)
    cells = [row.get_cell(column) for row in table]
    identifiers = {cell: normalize_identifier(cell) for cell in set(cells)}
    return [identifiers[cell] for cell in cells]


def _parse_frames(table: Table, column: str) -> np.ndarray:
    pattern = re.compile(r"(?:.*[^\d.,+-])(\d{1,15})(?:\.[a-z]+)?|(\d{1,15})\.[a-z]+", re.I)
    if pattern.fullmatch(table.rows[0].get_cell(column)):  # image names, such as frame_0012.jpg
        matches = [pattern.fullmatch(row.get_cell(column)) for row in table]
        numbers = np.array([float(m[1] or m[2]) if m else np.nan for m in matches])
    else:
        numbers = table.parse_numbers([column])[:, 0]
    is_integer = (numbers == np.round(numbers)) & (np.abs(numbers) < 2**53)
    if not is_integer.all():
        row = table.rows[is_integer.argmin()]
        raise row.make_error(f"{column} must be an integer, got {row.get_cell(column)[:40]!r}")
    return numbers.astype(int)


def _parse_times(table: Table, column: str) -> np.ndarray:
    """Return numbers that order the rows. Times in words count as being in the file's order."""
    try:
        times = table.parse_numbers([column])[:, 0]
        if np.isfinite(times).all():
            return times
    except InputError:
        pass
    cells = np.array([row.get_cell(column) for row in table], dtype=object)
    return np.cumsum(np.append(False, cells[1:] != cells[:-1]))
