"""Cov3DJ: a clip as the covariance of its joints' coordinates."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bench_core import Clip
from bench_plugins.literature.common import scale_to_unit_norm
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.timeseries import get_pyramid_windows


@dataclass
class Cov3DJ(SkeletonFeature):
    """Covariances of the joints' coordinates over a hierarchy of half-overlapping windows."""

    levels: Annotated[int, Field(ge=1, le=4, description="Levels; 3 gives 1 + 3 + 7 windows.")] = 3
    time: Annotated[
        bool, Field(description="Add time as a coordinate, to distinguish a reversed motion.")
    ] = True

    citation = "Hussein, Torki, Gowayyed, El-Saban, IJCAI 2013"

    def describe_person(self, clip: Clip) -> np.ndarray:
        pose = clip.pose()
        series = (pose / np.maximum(np.ptp(pose, axis=(0, 1)), 1e-6)).reshape(clip.frames, -1)
        if self.time:
            series = np.column_stack([series, np.linspace(0, 1, clip.frames, dtype=np.float32)])
        upper = np.triu_indices(series.shape[1])
        triangles = []
        for start, stop in get_overlapping_windows(clip.frames, self.levels):
            centred = series[start:stop] - series[start:stop].mean(axis=0, dtype=np.float64)
            triangles.append(scale_to_unit_norm((centred.T @ centred)[upper]))
        return scale_to_unit_norm(np.concatenate(triangles)).astype(np.float32)


def get_overlapping_windows(frame_count: int, levels: int) -> list[tuple[int, int]]:
    """Return the (start, stop) frames of the whole clip, three halves, seven quarters and so on."""
    pyramid = get_pyramid_windows(frame_count, levels + 1)
    # A window joins two neighbours of the next level, so a level's last window starts none.
    level_ends = {2 ** (level + 1) - 2 for level in range(levels + 1)}
    return [(pyramid[i][0], pyramid[i + 1][1]) for i in range(len(pyramid)) if i not in level_ends]
