"""Normalised joint coordinates as a fixed-length time series: the input of both baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bench_core import Clip, Feature
from bench_plugins.networks.feature import normalize_people
from bench_plugins.preprocessing.motion_resampling import Pace, sample_frames_by_motion
from bench_plugins.preprocessing.people import PersonCount
from bench_plugins.preprocessing.timeseries import resample_series

#: Joints that every standard skeleton has or can derive.
COMMON_JOINTS = (
    *("hip_center", "shoulder_center", "head"),
    *(
        f"{side}_{joint}"
        for side in ("left", "right")
        for joint in ("shoulder", "elbow", "hand", "hip", "knee", "foot")
    ),
)
Joints = Annotated[Sequence[str], Field(min_length=1, description="Standard joints, in order.")]
Frames = Annotated[int, Field(ge=9, le=1000, description="Frame count after resampling.")]


def compute_joint_series(
    clip: Clip, joints: Sequence[str] | None, frame_count: int, pace: float, person_count: int = 1
) -> np.ndarray:
    """Normalise the poses as in `normalize_people`, and resample them to a fixed length.

    Parameters
    ----------
    clip : Clip
    joints : sequence of str or None
        Joint names, or None for all joints of the clip.
    frame_count : int
    pace : float
        The weight of motion against time in the resampling, in [0, 1).
    person_count : int

    Returns
    -------
    ndarray of shape (frame_count, person_count × joints × 3)
        float32 metres.
    """
    poses = normalize_people(clip, joints, person_count)
    series = resample_series(poses[sample_frames_by_motion(clip, pace)], frame_count)
    return series.reshape(frame_count, -1)


@dataclass
class JointSeries(Feature):
    """The normalised joints' coordinates in a fixed number of frames, for `st-gcn`."""

    joints: Joints = COMMON_JOINTS
    frames: Frames = 24
    pace: Pace = 0.5
    person_count: PersonCount = None

    yields = "sequence"

    def describe(self, clip: Clip) -> np.ndarray:
        return compute_joint_series(
            clip, self.joints, self.frames, self.pace, self.person_count or 1
        )
