"""aeon's MiniRocket as a feature's encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline, make_pipeline

from bench_core import Clip, Layout
from bench_plugins.baselines.series import Frames, compute_joint_series
from bench_plugins.preprocessing.motion_resampling import Pace
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.scaling import ModalityScaler, Weight

_BASE_KERNEL_COUNT = 84  # MiniRocket's fixed kernels, and so its minimum column count


@dataclass
class MiniRocket(SkeletonFeature):
    """The fraction of frames in which each dilated convolution of the joints exceeds its bias."""

    kernels: Annotated[
        int,
        Field(
            ge=_BASE_KERNEL_COUNT,
            le=100_000,
            description="Column count, rounded down to a multiple of 84.",
        ),
    ] = 10_000
    frames: Frames = 64
    pace: Pace = 0.8
    weight: Weight = 1.0

    modality = "minirocket"
    encoder_options = ("kernels", "weight")
    extra = ("actionbench[aeon]", "aeon")
    citation = (
        "Dempster, Schmidt and Webb, MiniRocket: a very fast (almost) deterministic transform for "
        "time series classification, KDD 2021"
    )

    def describe_person(self, clip: Clip) -> np.ndarray:
        return compute_joint_series(clip, None, self.frames, self.pace).T

    def combine_people(self, descriptors: Sequence[np.ndarray], relation: np.ndarray) -> np.ndarray:
        return super().combine_people([series.T for series in descriptors], relation).T

    # The convolutions mix the channels of both people and their relation, so the encoder and the
    # layout have no separate relation columns.

    def layout(self, joints: Sequence[str], columns: int) -> Layout:
        return self.get_person_layout(joints, columns)

    def encoder(self) -> Pipeline:
        return make_pipeline(
            MiniRocketTransformer(self.kernels), ModalityScaler(1.0, weight=self.weight)
        )


@dataclass(eq=False, repr=False)
class MiniRocketTransformer(TransformerMixin, BaseEstimator):
    """aeon's transform of (channels, frames) arrays, with its fitted state as plain arrays."""

    kernels: int = 10_000
    random_state: int | None = None

    def fit(self, X: Sequence[np.ndarray], y: Any = None) -> Self:
        fitted = _build_minirocket(self.kernels, self.random_state).fit(np.stack(list(X)))
        self.parameters_ = list(fitted.parameters)
        return self

    def transform(self, X: Sequence[np.ndarray]) -> np.ndarray:
        series = np.stack(list(X))
        # aeon refuses to transform before a fit, so do a minimal one and replace its parameters.
        transformer = _build_minirocket(_BASE_KERNEL_COUNT, 0).fit(series[:1])
        transformer.parameters = tuple(np.array(array) for array in self.parameters_)
        return transformer.transform(series)


def _build_minirocket(kernel_count: int, seed: int | None) -> Any:
    from aeon.transformations.collection.convolution_based import MiniRocket

    return MiniRocket(n_kernels=kernel_count, random_state=seed)
