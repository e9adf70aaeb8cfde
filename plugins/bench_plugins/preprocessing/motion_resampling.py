"""Resample frames by distance travelled, so that pauses do not fill the windows of a pyramid."""

from typing import Annotated

import numpy as np
from pydantic import Field

from bench_core import Clip
from bench_plugins.preprocessing.skeleton import locate_origin
from bench_plugins.preprocessing.timeseries import smooth_series

Pace = Annotated[
    float,
    Field(ge=0, lt=1, description="Weight of distance travelled, against time, in resampling."),
]
Levels = Annotated[int, Field(ge=1, le=6, description="Levels of the temporal pyramid.")]

_SMOOTHING_FRAMES = 2


def sample_frames_by_motion(clip: Clip, pace: float, count: int | None = None) -> np.ndarray:
    """Select frames at even intervals of a blend of time and distance travelled.

    Still frames are skipped, and frames with fast motion are repeated.

    Parameters
    ----------
    clip : Clip
    pace : float in [0, 1)
        Weight of the distance that the joints travel relative to the hips. Time has the rest.
    count : int, optional
        Number of indices; `clip.frames` by default.

    Returns
    -------
    ndarray of shape (count,)
        Non-decreasing frame indices.
    """
    pose = smooth_series(clip.pose() - locate_origin(clip)[:, None], _SMOOTHING_FRAMES)
    distances = np.linalg.norm(np.diff(pose, axis=0), axis=2).sum(axis=1, dtype=np.float64)
    increments = 1 - pace + pace * distances * len(distances) / (distances.sum() or 1)
    cumulative = np.concatenate([[0], np.cumsum(increments)])
    targets = np.linspace(0, cumulative[-1], count or clip.frames)
    return np.rint(np.interp(targets, cumulative, np.arange(clip.frames))).astype(int)
