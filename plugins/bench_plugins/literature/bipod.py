"""BIPOD: the turning angles of each joint's predicted path, on the three anatomical planes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.linalg import solve_discrete_are

from bench_core import Clip
from bench_plugins.early_prediction.prefix import JOINTS
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.skeleton import normalize_pose, select_key_joints
from bench_plugins.preprocessing.timeseries import get_pyramid_windows

#: The state (position, velocity, acceleration): its transition, and its response to a unit jerk.
TRANSITION = np.array([[1, 1, 1 / 2], [0, 1, 1], [0, 0, 1]])
JERK_GAIN = np.array([1 / 6, 1 / 2, 1])


@dataclass
class BIPOD(SkeletonFeature):
    """A pyramid of histograms of the turns in each joint's filtered and extrapolated path."""

    bins: Annotated[int, Field(ge=2, le=64, description="Angle bins in a full circle.")] = 12
    levels: Annotated[int, Field(ge=1, le=5, description="Levels of the temporal pyramid.")] = 3
    ahead: Annotated[int, Field(ge=0, le=100, description="Frames extrapolated past the last.")] = 3
    agility: Annotated[
        float,
        Field(ge=1e-4, le=100, description="Ratio of jerk to tracking noise; lower is smoother."),
    ] = 0.01
    weighted: Annotated[bool, Field(description="Weight each turn by the distance moved.")] = True

    citation = "Zhang, Parker, ICRA 2015"

    def describe_person(self, clip: Clip) -> np.ndarray:
        """Return flattened (windows, joints, planes, bins) histograms that sum to 1, or to 0."""
        pose = normalize_pose(clip, select_key_joints(clip.joints, JOINTS), position="clip").pose
        path = filter_and_extrapolate(pose, self.agility, self.ahead)
        # Two frames at rest come first, so that a single frame has a turn too.
        steps = np.diff(path, axis=0, prepend=path[[0, 0]])
        # Complex numbers on the coronal (x, y), sagittal (y, z) and transverse (z, x) planes.
        planar = steps + 1j * np.roll(steps, -1, axis=2)
        turns = (planar[1:] * planar[:-1].conj())[..., None]
        bin_position = np.angle(turns) * self.bins / (2 * np.pi) - 0.5
        bin_distance = (
            bin_position - np.arange(self.bins) + self.bins / 2
        ) % self.bins - self.bins / 2
        weights = np.sqrt(np.abs(turns)) if self.weighted else turns != 0
        votes = weights * np.maximum(1 - np.abs(bin_distance), 0)
        windows = get_pyramid_windows(len(votes), self.levels)
        histograms = np.ravel([votes[start:stop].mean(axis=0) for start, stop in windows])
        return (histograms / (histograms.sum() or 1)).astype(np.float32)


def filter_and_extrapolate(
    positions: np.ndarray, agility: float, extra_frame_count: int
) -> np.ndarray:
    """Kalman-filter a path that starts at rest, and extrapolate it.

    Parameters
    ----------
    positions : ndarray of shape (frames, ...)
    agility : float
        Standard deviation of the jerk per frame, relative to that of the measurement noise.
    extra_frame_count : int

    Returns
    -------
    ndarray of shape (frames + extra_frame_count, ...)
        Positions relative to the first.
    """
    measured = (positions - positions[0]).reshape(len(positions), -1)
    gain, state = _compute_steady_state_gain(agility), np.zeros((3, measured.shape[1]))
    path = np.empty((len(measured) + extra_frame_count, measured.shape[1]))
    for frame in range(len(path)):
        state = TRANSITION @ state
        if frame < len(measured):
            state += gain * (measured[frame] - state[0])
        path[frame] = state[0]
    return path.reshape(-1, *positions.shape[1:])


@lru_cache(maxsize=16)
def _compute_steady_state_gain(agility: float) -> np.ndarray:
    noise = agility**2 * np.outer(JERK_GAIN, JERK_GAIN)
    covariance = solve_discrete_are(TRANSITION.T, np.eye(3, 1), noise, np.eye(1))
    return covariance[:, :1] / (covariance[0, 0] + 1)
