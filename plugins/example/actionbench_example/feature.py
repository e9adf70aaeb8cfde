"""A feature maps a clip to an array. Its options are its fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from sklearn.preprocessing import StandardScaler

from bench_core import Clip, Feature, Layout


@dataclass
class JointPaths(Feature):
    """Each joint's displacement from its mean position, at evenly spaced frames."""

    frame_count: Annotated[int, Field(ge=1, le=100, description="Frames sampled from a clip.")] = 8

    def describe(self, clip: Clip) -> np.ndarray:
        """Called once for each clip; the result is cached."""
        pose = clip.pose() - clip.pose(["hip_center"])  # (frames, joints, 3), in metres
        indices = np.linspace(0, clip.frames - 1, self.frame_count).round().astype(int)
        return (pose[indices] - pose.mean(axis=0)).transpose(1, 0, 2).ravel()

    def encoder(self) -> StandardScaler:
        """Optional: any scikit-learn transformer. It is fitted on training clips only."""
        return StandardScaler(with_std=False)

    def layout(self, joints: Sequence[str], columns: int) -> Layout:
        """Optional: each column's joint, so that learners such as `mp` can select joints."""
        return Layout.blocks(joints, columns, "skeleton")
