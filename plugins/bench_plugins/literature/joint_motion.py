"""The frame-level skeleton feature of MMTW and DL-GSGC."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, TransformerMixin

from bench_core import Clip
from bench_plugins.literature.common import scale_to_unit_norm
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.scaling import ModalityScaler
from bench_plugins.preprocessing.skeleton import normalize_pose
from bench_plugins.preprocessing.timeseries import resample_series, smooth_series


@dataclass
class JointMotion(SkeletonFeature):
    """Each frame's joint positions relative to the hips, and their velocities, at unit length."""

    frames: Annotated[
        int, Field(ge=2, le=256, description="Length to which clips are resampled.")
    ] = 24
    posture: Annotated[
        float, Field(ge=0, le=1, description="Fraction of the clip's mean pose that is kept.")
    ] = 0.25
    speeds: Annotated[bool, Field(description="Add the magnitude of each velocity.")] = True
    bones: Annotated[
        float, Field(ge=0, description="Weight of the bones' unit directions; 0 omits them.")
    ] = 0.0
    trajectory: Annotated[
        float, Field(ge=0, description="Weight of the hips' path in the scene; 0 omits it.")
    ] = 0.0
    standardize: Annotated[
        bool, Field(description="Compress and standardise each value over the training frames.")
    ] = False

    yields = "sequence"
    encoder_options = ("standardize",)

    def describe_person(self, clip: Clip) -> np.ndarray:
        """Return (frames, values), in metres on a body of typical size."""
        pose = self._compute_vectors(clip).reshape(self.frames, -1)
        # Per sixth of the clip, which makes velocities about as large as displacements.
        velocities = np.gradient(pose, 6 / self.frames, axis=0)
        blocks = [pose - (1 - self.posture) * pose.mean(axis=0), velocities, np.abs(velocities)]
        return np.hstack(blocks[: 2 + self.speeds])

    def make_person_encoder(self) -> FrameNormalizer:
        return FrameNormalizer(ModalityScaler(power=0.7, damping=1) if self.standardize else None)

    def _compute_vectors(self, clip: Clip) -> np.ndarray:
        """Return (frames, vectors, 3): the joints, then any bone directions and hip position."""
        # A single joint would be zero relative to itself.
        body = normalize_pose(clip, position="frame" if len(clip.joints) > 1 else "clip")
        vectors = [joints := self._resample_series(body.pose)]
        if self.bones and clip.bones:
            parents, children = np.transpose(clip.bones)
            directions = scale_to_unit_norm(joints[:, children] - joints[:, parents])
            vectors.append(self.bones * directions)
        if self.trajectory:
            path = self._resample_series(body.origin[:, None] / body.size)
            vectors.append(self.trajectory * (path - path.mean(axis=0)))
        return np.concatenate(vectors, axis=1)

    def _resample_series(self, series: np.ndarray) -> np.ndarray:
        return resample_series(smooth_series(series, 0.7 * len(series) / self.frames), self.frames)


@dataclass(eq=False, repr=False)
class FrameNormalizer(TransformerMixin, BaseEstimator):
    """Subtracts the mean training frame from each frame, and scales it to unit length.

    Parameters
    ----------
    scaler : ModalityScaler or None
        If given, it is fitted on the training frames, and replaces the subtraction.
    """

    scaler: ModalityScaler | None = None

    def fit(self, X: Sequence[np.ndarray], y: Any = None) -> Self:
        if self.scaler is None:
            self.mean_ = np.mean([clip.mean(axis=0) for clip in X], axis=0)
        else:
            self.scaler.fit(np.concatenate(X))
        return self

    def transform(self, X: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [scale_to_unit_norm(self._center_frames(clip)) for clip in X]

    def _center_frames(self, frames: np.ndarray) -> np.ndarray:
        return frames - self.mean_ if self.scaler is None else self.scaler.transform(frames)
