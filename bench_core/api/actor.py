"""Ranks the bodies of a clip, to tell the actor from bystanders and false detections."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

#: A body smaller than this fraction of the largest is a false detection. In an image, distance
#: also shrinks a real person, so 2D skeletons get a lower bound.
MIN_RELATIVE_SIZE, MIN_RELATIVE_SIZE_2D = 0.4, 0.2
#: No person's joints have a larger root-mean-square distance from their centroid, in metres.
MAX_RADIUS = 1.5
#: A person is tracked for at least this fraction of the best-tracked body's joints and frames.
MIN_RELATIVE_COVERAGE = 0.2
#: A partner in an interaction moves at least this far, in body radii. Standing still is about 0.01.
MIN_PARTNER_MOTION = 0.04
#: Added to the motion, so that tracking decides between bodies that are all motionless.
_MOTION_FLOOR = 0.002
#: Travel counts for little and is capped: passers-by and tracking jumps have the most of it.
_TRAVEL_WEIGHT, _MAX_TRAVEL = 0.25, 0.4
#: The relative variation of bone length that halves a 3D body's score.
_BONE_VARIATION_SCALE = 0.15


@dataclass(frozen=True)
class BodyStatistics:
    index: int
    #: The fraction of joints and frames that are tracked.
    coverage: float
    #: The median root-mean-square distance of the joints from their centroid.
    radius: float
    #: Root-mean-square displacement that is not frame-to-frame jitter, in radii.
    motion: float
    #: 1 for constant bone lengths, falling towards 0.
    rigidity: float
    #: Orders bodies with equal scores without regard to their index.
    tie_break: tuple[float, ...]

    @property
    def score(self) -> float:
        return self.coverage**2 * self.rigidity * (self.motion + _MOTION_FLOOR)


def rank_people(
    positions: np.ndarray, tracked: np.ndarray, bones: Sequence[tuple[int, int]], planar: bool
) -> list[BodyStatistics]:
    """Return the bodies that are plausibly people, the likeliest actor first.

    Parameters
    ----------
    positions : ndarray of shape (people, frames, joints, 3)
    tracked : bool ndarray of shape (people, frames, joints)
    bones : (parent, child) joint indices
    planar : whether the positions are 2D, in which case their unit is unknown
    """
    bodies = [
        _measure_body(
            index, positions[index].astype(float), tracked[index], [] if planar else bones
        )
        for index in np.flatnonzero(tracked.any(axis=(1, 2))).tolist()
    ]
    if not bodies:
        return []
    bodies = [body for body in bodies if planar or body.radius <= MAX_RADIUS] or bodies
    # A detection of a few frames, however large, does not set the scale for the others.
    min_coverage = MIN_RELATIVE_COVERAGE * max(body.coverage for body in bodies)
    bodies = [body for body in bodies if body.coverage >= min_coverage]
    min_size = MIN_RELATIVE_SIZE_2D if planar else MIN_RELATIVE_SIZE
    min_radius = min_size * max(body.radius for body in bodies)
    people = [body for body in bodies if body.radius >= min_radius]
    return sorted(people, key=lambda body: (body.score, body.tie_break), reverse=True)


def _measure_body(
    index: int, positions: np.ndarray, tracked: np.ndarray, bones: Sequence[tuple[int, int]]
) -> BodyStatistics:
    joint_counts = tracked.sum(axis=1)
    centroids = _average_tracked(positions, tracked, axis=1)
    squared_radii = _average_tracked(np.square(positions - centroids[:, None]), tracked, axis=1)
    radius = float(np.median(np.sqrt(squared_radii.sum(axis=1))[joint_counts > 0]))
    # Displacements from each joint's mean, so that losing a joint does not look like travel.
    offsets = positions - _average_tracked(positions, tracked, axis=0)
    travel = _average_tracked(offsets, tracked, axis=1)[:, None]
    scale = radius or 1.0
    travel_motion = _measure_coherent_motion(travel, joint_counts[:, None] > 0) / scale
    limb_motion = _measure_coherent_motion(offsets - travel, tracked) / scale
    return BodyStatistics(
        index,
        coverage=float(tracked.mean()),
        radius=radius,
        motion=limb_motion + _TRAVEL_WEIGHT * min(travel_motion, _MAX_TRAVEL),
        rigidity=_measure_rigidity(positions, tracked, bones),
        tie_break=(float(np.square(offsets[tracked]).sum()), radius, *centroids.sum(axis=0)),
    )


def _average_tracked(values: np.ndarray, tracked: np.ndarray, axis: int) -> np.ndarray:
    weights = tracked[..., None]
    return (values * weights).sum(axis=axis) / np.maximum(weights.sum(axis=axis), 1)


def _measure_coherent_motion(offsets: np.ndarray, tracked: np.ndarray) -> float:
    """The root of the offsets' variance, less twice the part that white noise explains."""
    is_present = tracked.any(axis=1)  # frames without the body do not interrupt its motion
    offsets, tracked = offsets[is_present], tracked[is_present]
    consecutive = tracked[2:] & tracked[1:-1] & tracked[:-2]
    if not consecutive.any():
        return 0.0
    # White noise of variance v has second differences of variance 6 v.
    noise = np.square(np.diff(offsets, 2, axis=0)[consecutive]).sum(axis=1).mean() / 6
    variance = np.square(offsets[tracked]).sum(axis=1).mean()
    return float(np.sqrt(max(variance - 2 * noise, 0)))


def _measure_rigidity(
    positions: np.ndarray, tracked: np.ndarray, bones: Sequence[tuple[int, int]]
) -> float:
    if not bones:
        return 1.0
    parents, children = np.transpose(bones)
    is_measured = tracked[:, parents] & tracked[:, children]
    lengths = np.linalg.norm(positions[:, parents] - positions[:, children], axis=2, keepdims=True)
    means = _average_tracked(lengths, is_measured, axis=0)
    deviations = _average_tracked(np.abs(lengths - means), is_measured, axis=0)
    variation = np.median(deviations[means > 0] / means[means > 0]) if means.any() else 0
    return float(1 / (1 + (variation / _BONE_VARIATION_SCALE) ** 2))
