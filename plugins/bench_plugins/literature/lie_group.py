"""Skeletons as points in the Lie group SE(3) × … × SE(3), and actions as curves in its algebra."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from bench_core import Clip
from bench_plugins.learners.base import ScoringClassifier
from bench_plugins.learners.libsvm import LIBSVM
from bench_plugins.literature.common import (
    MAX_EXACT_ROWS,
    fit_linear_svm,
    scale_to_unit_norm,
    stack_sequences,
)
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.scaling import ModalityScaler
from bench_plugins.preprocessing.skeleton import Removal, normalize_pose, require_bones
from bench_plugins.preprocessing.timeseries import compute_fourier_pyramid, resample_series
from bench_plugins.solvers.parallel import map_in_threads

CITATION = "Vemulapalli, Arrate, Chellappa, CVPR 2014"
#: Past `MAX_EXACT_ROWS`, the number of a frame's values that are used.
SAMPLED_VALUE_COUNT = 512


@dataclass
class LieCurve(SkeletonFeature):
    """The se(3) logarithm of the rigid motion between every ordered pair of bones, over time."""

    frames: Annotated[
        int, Field(ge=1, le=256, description="Length to which clips are resampled.")
    ] = 32
    length_unit: Annotated[
        float, Field(gt=0, description="Translation equivalent to one radian, in metres.")
    ] = 0.2
    heading: Annotated[Removal, Field(description="Which heading is removed.")] = "none"

    needs = ("3d",)
    yields = "sequence"
    citation = CITATION

    def describe_person(self, clip: Clip) -> np.ndarray:
        pose = resample_series(normalize_pose(clip, heading=self.heading).pose, self.frames)
        starts, ends = np.moveaxis(pose[:, require_bones(clip, 2)] / self.length_unit, 2, 0)
        return compute_relative_twists(starts, ends).reshape(self.frames, -1)


def compute_relative_twists(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Compute the se(3) logarithm of the rigid motion between each ordered pair of bones.

    The shortest rotation aligns the pair's first bone with x, starting at the origin. The twist
    is the logarithm of the motion that then takes it to the second bone.

    Parameters
    ----------
    starts, ends : ndarray of shape (frames, bones, 3)

    Returns
    -------
    ndarray of shape (frames, bones × (bones - 1), 6)
        Rotation vectors in radians, then translations in the unit of `starts`.
    """
    from scipy.spatial.transform import Rotation

    directions = scale_to_unit_norm(ends - starts)
    axis, angle = _compute_rotation_from_x(directions)
    rotations = Rotation.from_rotvec((axis * angle).reshape(-1, 3)).as_matrix().astype(starts.dtype)
    rotations = rotations.reshape(*starts.shape, 3)
    off_diagonal = ~np.eye(starts.shape[1], dtype=bool)
    axis, angle = _compute_rotation_from_x((directions[:, None] @ rotations)[:, off_diagonal])
    shift = ((starts[:, None] - starts[:, :, None]) @ rotations)[:, off_diagonal]
    half_angle, perpendicular = np.maximum(angle / 2, 1e-6), np.cross(axis, shift)
    velocity = (
        shift
        - half_angle * perpendicular
        + (1 - half_angle / np.tan(half_angle)) * np.cross(axis, perpendicular)
    )
    return np.concatenate([axis * angle, velocity], axis=-1)


def _compute_rotation_from_x(directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the axis (..., 3) and angle (..., 1) of the shortest rotation from x."""
    x, y, z = np.moveaxis(directions, -1, 0)
    sine = np.hypot(y, z)
    # The axis is arbitrary for a direction along x; use z.
    axis = np.stack([np.zeros_like(x), -z, np.where(sine > 1e-9, y, 1)], axis=-1)
    return scale_to_unit_norm(axis), np.arctan2(sine, x)[..., None]


@dataclass(eq=False, repr=False)
class WarpedSVM(ScoringClassifier):
    """For each class: warp clips to its nominal curve, take a Fourier pyramid, fit a linear SVM.

    Past `MAX_EXACT_ROWS` clips, it uses a fixed random sample of each frame's values. Distances and
    dot products are sums over those highly redundant values, so the sample estimates both.

    Attributes
    ----------
    value_indices_ : ndarray of shape (values,)
        The values of a frame that are used.
    nominals_ : ndarray of shape (classes, frames, values)
        The nominal curves, with the median length of the training clips.
    """

    C: Annotated[float, Field(gt=0, description="Cost of a margin violation.")] = 100.0
    rounds: Annotated[
        int, Field(ge=0, le=100, description="Refinements of each nominal curve.")
    ] = 3
    levels: Annotated[int, Field(ge=1, le=5, description="Levels of the temporal pyramid.")] = 3
    coefficients: Annotated[
        int, Field(ge=1, le=32, description="Fourier coefficients per window.")
    ] = 8
    taper: Annotated[
        bool, Field(description="Halve `coefficients` at each level, like the windows' length.")
    ] = False
    signed_mean: Annotated[bool, Field(description="Keep the sign of each window's mean.")] = True

    takes: ClassVar[str] = "sequence"
    lazy: ClassVar[bool] = True
    citation: ClassVar[str] = CITATION

    def fit(self, X: Sequence[np.ndarray], y: Any) -> Self:
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        is_exact = len(X) <= MAX_EXACT_ROWS
        shuffled = np.random.default_rng(0).permutation(X[0].shape[1])
        self.value_indices_ = np.sort(shuffled if is_exact else shuffled[:SAMPLED_VALUE_COUNT])
        curves = stack_sequences(
            X, int(np.median([len(curve) for curve in X])), self.value_indices_
        )

        def fit_class(class_index: int) -> tuple[np.ndarray, np.ndarray, float]:
            is_class, scaler = class_indices == class_index, ModalityScaler(power=1)
            nominal = compute_nominal_curve(curves[is_class], self.rounds)
            scaled = scaler.fit_transform(self._compute_warped_pyramids(curves, nominal))
            if is_exact:
                svm = LIBSVM(C=self.C).fit(scaled, ~is_class)  # its margin favours the first label
                weights, intercept = svm.weights_[:, 0], svm.intercept_[0]
            else:
                weights, intercept = fit_linear_svm(scaled, is_class, self.C)
            weights = weights * scaler.scale_
            return nominal, weights, intercept - weights @ scaler.mean_

        models = map_in_threads(fit_class, range(len(self.classes_)), 3 * curves.nbytes)
        self.nominals_, self.weights_, self.intercepts_ = map(np.array, zip(*models, strict=True))
        return self

    def _compute_scores(self, X: Sequence[np.ndarray]) -> np.ndarray:
        curves = stack_sequences(X, self.nominals_.shape[1], self.value_indices_)

        def compute_margins(index: int) -> np.ndarray:
            return (
                self._compute_warped_pyramids(curves, self.nominals_[index]) @ self.weights_[index]
            )

        margins = map_in_threads(compute_margins, range(len(self.classes_)), 2 * curves.nbytes)
        return np.column_stack(margins) + self.intercepts_

    def _compute_warped_pyramids(self, curves: np.ndarray, nominal: np.ndarray) -> np.ndarray:
        counts = [
            max(self.coefficients // 2**level, 1) if self.taper else self.coefficients
            for level in range(self.levels)
            for _ in range(2**level)
        ]
        kept_indices = np.flatnonzero(np.arange(self.coefficients) < np.array(counts)[:, None])

        def compute_pyramid(curve: np.ndarray) -> np.ndarray:
            pyramid = compute_fourier_pyramid(
                curve, self.levels, self.coefficients, signed_mean=self.signed_mean
            )
            return pyramid.reshape(len(pyramid), -1).take(kept_indices, axis=1).ravel()

        pyramids = (
            compute_pyramid(curve[frames])
            for curve, frames in zip(curves, align_curves(curves, nominal), strict=True)
        )
        column_count = curves.shape[2] * len(kept_indices)
        return np.fromiter(pyramids, (np.float32, column_count), len(curves))


def compute_nominal_curve(curves: np.ndarray, iteration_count: int) -> np.ndarray:
    """Average (clips, frames, values) `curves`, each warped to the previous iteration's mean."""
    nominal = curves.mean(axis=0)
    for _ in range(iteration_count):
        nominal = curves[np.arange(len(curves))[:, None], align_curves(curves, nominal)].mean(
            axis=0
        )
    return nominal


def align_curves(curves: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """Align curves with a nominal curve by dynamic time warping.

    Parameters
    ----------
    curves : ndarray of shape (clips, frames, values)
    nominal : ndarray of shape (frames, values)

    Returns
    -------
    ndarray of shape (clips, frames)
        For each nominal frame, the index of the nearest curve frame that is paired with it.
    """
    from dtaidistance.dtw import warping_path_fast

    # Distances to the nominal frames are exact in their span plus one axis for what lies outside
    # it, so DTW works on 33 values a frame and not on 2,052.
    basis, triangle = np.linalg.qr(nominal.T)
    target = np.pad(triangle.T, [(0, 0), (0, 1)]).astype(np.float64, order="C")
    inside = (curves.reshape(-1, len(basis)) @ basis).reshape(*curves.shape[:2], -1)
    outside = np.sqrt(np.maximum(np.vecdot(curves, curves) - np.vecdot(inside, inside), 0))
    frame_indices = []
    for curve in np.dstack([inside, outside]).astype(np.float64):
        nominal_indices, curve_indices = np.transpose(warping_path_fast(target, curve))
        costs = np.full((len(target), len(curve)), np.inf)
        costs[nominal_indices, curve_indices] = np.square(
            target[nominal_indices] - curve[curve_indices]
        ).sum(axis=1)
        frame_indices.append(costs.argmin(axis=1))
    return np.array(frame_indices)
