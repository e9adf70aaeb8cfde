"""Decides which rows of a table are the same frame, when no column says so."""

import numpy as np

#: Rows are different people if their joints are this far apart, as a fraction of a body's size.
_MIN_PERSON_DISTANCE = 0.25


def mark_repeats(*columns: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that equal an earlier row in all of `columns`."""
    first_rows: dict[tuple[object, ...], int] = {}
    keys = zip(*(column.tolist() for column in columns), strict=True)
    return np.array([first_rows.setdefault(key, row) != row for row, key in enumerate(keys)])


def are_different_people(bodies: np.ndarray, is_repeat: np.ndarray) -> bool:
    """Return whether the marked (rows, joints, values) `bodies` are far from the row before."""
    rows = np.flatnonzero(is_repeat)
    points = np.where(bodies[..., :2] == 0, np.nan, bodies[..., :2]).clip(-1e9, 1e9)
    lowest, highest = np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)
    distances = np.linalg.norm((lowest + highest)[rows] - (lowest + highest)[rows - 1], axis=1) / 2
    is_near = distances <= _MIN_PERSON_DISTANCE * np.linalg.norm((highest - lowest)[rows], axis=1)
    return bool(is_near.mean() < 0.5)


def infer_frames(bodies: np.ndarray, times: np.ndarray | None, track_ids: np.ndarray) -> np.ndarray:
    """Return each row's frame number, from its time and its track id.

    A program may stamp each body separately, and a coarse clock gives several frames one time, so
    equal times are neither necessary nor sufficient for two rows to share a frame.
    """
    row_count = len(bodies)
    order = np.arange(row_count)
    is_simultaneous = np.zeros(row_count, bool)
    has_ids = len(set(track_ids)) > 1
    if times is not None:
        order = np.argsort(times, kind="stable") if has_ids else order
        is_simultaneous[1:] = np.diff(times[order]) == 0
    if has_ids and (len(set(track_ids)) < row_count or not is_simultaneous.any()):
        starts_frame = _find_frame_starts(track_ids[order].tolist(), is_simultaneous)
    elif is_simultaneous.any() and are_different_people(bodies[order], is_simultaneous):
        starts_frame = ~is_simultaneous
    else:
        starts_frame = np.ones(row_count, bool)
    frames = np.empty(row_count, int)
    frames[order] = np.cumsum(starts_frame) - 1
    return frames


def _find_frame_starts(track_ids: list[str], is_simultaneous: np.ndarray) -> np.ndarray:
    """A row joins a frame that lacks its id, unless the id may be a renewal of one in the frame."""
    first_rows = {track_id: row for row, track_id in reversed(list(enumerate(track_ids)))}
    last_rows = {track_id: row for row, track_id in enumerate(track_ids)}
    starts_frame = np.zeros(len(track_ids), bool)
    present: set[str] = set()
    earliest_end = -1
    for row, track_id in enumerate(track_ids):
        coexists = is_simultaneous[row] or first_rows[track_id] < earliest_end
        if not present or track_id in present or not coexists:
            starts_frame[row], present, earliest_end = True, set(), len(track_ids)
        present.add(track_id)
        earliest_end = min(earliest_end, last_rows[track_id])
    return starts_frame
