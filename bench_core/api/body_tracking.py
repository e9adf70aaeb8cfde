"""Assigns the bodies detected in successive frames to people."""

from collections.abc import Sequence

import numpy as np

MAX_PEOPLE = 6  # as many as a Kinect reports
#: Staying in one slot scales a distance by this, so only a clearly better match overrides it.
_SAME_SLOT_FACTOR = 0.25
#: A body this many of its own sizes from everyone is a new person, if there is an unused track.
_NEW_PERSON_DISTANCE = 1.0
_MAX_COST = 1e9


def follow_people(
    bodies: np.ndarray, counts: Sequence[int], ids: Sequence[str] | None = None
) -> np.ndarray:
    """Arrange each frame's bodies so that an index is the same person throughout.

    Trackers reorder bodies and renew their ids. A body continues the person who last had its id,
    or else the nearest one. Ids that only count each frame's bodies, and ids that a frame repeats,
    identify nobody. There are as many people as the fullest frame has bodies.

    Parameters
    ----------
    bodies : ndarray of shape (bodies, joints, values)
        In frame order. The first two or three values are coordinates; NaN if untracked.
    counts : sequence of int
        The number of bodies in each frame.
    ids : sequence of str, optional
        Each body's track id, or "" if it has none.

    Returns
    -------
    ndarray of shape (people, frames, joints, values), NaN where a person is absent
    """
    person_count = max([1, *counts])
    people = np.full((person_count, max(1, len(counts)), *bodies.shape[1:]), np.nan)
    frames = np.repeat(np.arange(len(counts)), counts)
    people[_assign_people(bodies, counts, ids) if person_count > 1 else 0, frames] = bodies
    return people


def _assign_people(
    bodies: np.ndarray, counts: Sequence[int], ids: Sequence[str] | None
) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment

    points = np.where(np.abs(bodies[..., :3]) < _MAX_COST, bodies[..., :3], np.nan)
    extents = np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)
    sizes = np.nan_to_num(np.fmax.reduce(extents, axis=1))
    frames = np.split(np.arange(len(bodies)), np.cumsum(counts)[:-1])
    slots = np.concatenate([np.arange(count) for count in counts])
    track_ids = _select_track_ids(ids, frames, slots)
    person_indices = np.zeros(len(bodies), int)
    last_bodies = np.full(max(counts), -1)
    for current in filter(len, frames):
        cost = _measure_distances(points[current], points[last_bodies])
        cost[slots[current, None] == slots[last_bodies]] *= _SAME_SLOT_FACTOR
        has_same_id = track_ids[current, None] == track_ids[last_bodies]
        cost[has_same_id & (track_ids[current, None] != "")] = -_MAX_COST
        # The unused index nearest to its slot is the cheapest, which keeps the order of the file.
        unused = np.flatnonzero(last_bodies < 0)
        new_person_cost = _NEW_PERSON_DISTANCE * sizes[current, None] + 1e-3
        cost[:, unused] = new_person_cost + 1e-4 * np.abs(unused - slots[current, None])
        person_indices[current] = linear_sum_assignment(cost)[1]
        last_bodies[person_indices[current]] = current
    return person_indices


def _select_track_ids(
    ids: Sequence[str] | None, frames: Sequence[np.ndarray], slots: np.ndarray
) -> np.ndarray:
    """Return `ids`, with "" for those that identify nobody."""
    track_ids = np.array([""] * len(slots) if ids is None else ids, dtype=str)
    if any(np.array_equal(track_ids, (slots + first).astype(str)) for first in (0, 1)):
        track_ids[:] = ""
    for current in frames:
        if len(set(track_ids[current])) < len(current):
            track_ids[current] = ""
    return track_ids


def _measure_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the mean distance between the joints that both bodies have, for each pair."""
    distances = np.linalg.norm(first[:, None] - second, axis=3)
    joint_counts = np.isfinite(distances).sum(axis=2)
    means = np.nansum(distances, axis=2) / np.maximum(joint_counts, 1)
    if joint_counts.all():
        return means
    first_centres, second_centres = (
        (np.fmax.reduce(points, axis=1) + np.fmin.reduce(points, axis=1)) / 2
        for points in (first, second)
    )
    centre_distances = np.linalg.norm(first_centres[:, None] - second_centres, axis=2)
    return np.where(joint_counts > 0, means, np.nan_to_num(centre_distances, nan=_MAX_COST))
