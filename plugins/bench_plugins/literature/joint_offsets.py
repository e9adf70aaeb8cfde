"""The skeleton feature of the actionlet ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bench_core import Clip, Layout
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.scaling import ModalityScaler
from bench_plugins.preprocessing.skeleton import normalize_pose
from bench_plugins.preprocessing.timeseries import compute_fourier_pyramid, resample_series

CITATION = "Wang, Liu, Wu, Yuan, CVPR 2012"
#: Clips are resampled to this length for velocities, which are then independent of duration.
_VELOCITY_FRAMES = 32


@dataclass
class JointOffsets(SkeletonFeature):
    """Each joint's offsets to all the others, and their velocities, in a Fourier pyramid."""

    levels: Annotated[int, Field(ge=1, le=5, description="Levels of the temporal pyramid.")] = 3
    coefficients: Annotated[
        int, Field(ge=1, le=16, description="Fourier coefficients per window.")
    ] = 4

    citation = CITATION

    def describe_person(self, clip: Clip) -> np.ndarray:
        """Return a flattened (joints, joints, 3, 2, windows, coefficients) array."""
        pose = normalize_pose(clip, position="clip").pose
        offsets = pose[:, :, None] - pose[:, None]
        # The diagonal holds each joint's own path, which shows walking or rising.
        diagonal = np.arange(len(clip.joints))
        offsets[:, diagonal, diagonal] = pose
        # Per quarter of the clip, which makes velocities about as large as offsets.
        velocities = np.gradient(
            resample_series(offsets, _VELOCITY_FRAMES), 4 / _VELOCITY_FRAMES, axis=0
        )
        pyramids = [
            compute_fourier_pyramid(series, self.levels, self.coefficients)
            for series in (offsets, velocities)
        ]
        return np.stack(pyramids, axis=3).ravel()

    def make_person_encoder(self) -> ModalityScaler:
        return ModalityScaler()

    def get_person_layout(self, joints: Sequence[str], columns: int) -> Layout:
        return Layout.blocks(joints, columns, self.modality)
