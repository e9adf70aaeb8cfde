"""Kernel ridge classification, with one model for full-length clips and one for prefixes."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, validate_data

from bench_core import Layout
from bench_plugins.learners.base import FLOATS, ScoringClassifier, validate_rows
from bench_plugins.learners.kernels import compute_pairwise
from bench_plugins.moments.compression import MAX_EXACT_ROWS
from bench_plugins.moments.invariances import (
    DURATION_MODALITY,
    InvarianceCheck,
    sample_check_rows,
)
from bench_plugins.moments.training_rows import RowMetadata
from bench_plugins.solvers.parallel import map_in_threads, multiply_rows, split_range
from bench_plugins.solvers.ridge import ShiftedKernel

# The range of the gate's output over which the weight of the full-length model goes from 0 to 1.
_GATE_RANGE = (0.4, 0.8)
#: Log durations that vary less than this are not scaled up further.
_MIN_DURATION_DEVIATION = 0.05
_BATCH_ROWS = 2048
#: Keeps the Nyström system definite despite duplicate rows and float32 distances.
_JITTER = 1e-6


@dataclass(eq=False, repr=False)
class KernelRidge(ScoringClassifier):
    """Least squares on class labels with a Gaussian kernel, solved in closed form.

    A prefix of one action can resemble the whole of another, so training on prefixes costs accuracy
    on full-length clips. If some rows are prefixes, two models are fitted: one on every row and one
    on the full-length rows. A third regression, the gate, estimates whether a new row is
    full-length, and blends the two.

    With more than `max_exact_rows` rows, the models are restricted to the kernel functions of
    `centers` rows (Nyström's method), and time and memory are linear in the rows.

    Attributes
    ----------
    rows_ : ndarray of shape (centers, columns)
        Training rows, less `mean_` and times `column_scales_`.
    duals_, whole_duals_ : ndarray of shape (centers, classes)
        The model of every row, and that of the full-length rows.
    gate_duals_ : ndarray of shape (centers,)
    column_scales_ : ndarray of shape (columns,), or 1
        1 except in duration columns, where it is 0 if duration does not carry the label.
    excluded_classes_ : dict of str to list
        For each augmentation, the classes whose augmented rows were not trained on.
    """

    penalty: Annotated[float, Field(gt=0, le=1e6, description="Added to the diagonal.")] = 0.005
    sharpness: Annotated[
        float,
        Field(gt=0, le=1000, description="The kernel is exp(−this) at the mean square distance."),
    ] = 0.8
    gate: Annotated[bool, Field(description="Fit a separate model for full-length clips.")] = True
    max_exact_rows: Annotated[
        int, Field(ge=1, description="With more training rows, the fit is approximate.")
    ] = MAX_EXACT_ROWS
    centers: Annotated[int, Field(ge=1, description="Rows that an approximate fit keeps.")] = 3072

    predicts_argmax: ClassVar[bool] = True

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        progress: ArrayLike | None = None,
        layout: Layout | None = None,
        groups: ArrayLike | None = None,
        clips: ArrayLike | None = None,
        augmentations: ArrayLike | None = None,
    ) -> Self:
        """Fit (rows, columns) `X`. The other arguments are those of `bench_core.Learner`."""
        rows, labels = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(labels)
        check_consistent_length(rows, progress, groups, clips, augmentations)
        self.classes_, labels = np.unique(labels, return_inverse=True)
        indices = np.arange(len(rows))
        metadata = RowMetadata(
            labels,
            progress=np.ones(len(rows)) if progress is None else np.asarray(progress),
            groups=indices if groups is None else np.asarray(groups),
            clips=indices if clips is None else np.asarray(clips),
            augmentations=np.asarray([""] * len(rows) if augmentations is None else augmentations),
        )
        # Distances come from dot products, which lose their digits far from the origin.
        self.mean_ = rows.mean(axis=0, dtype=np.float64).astype(rows.dtype)
        is_duration = np.zeros(rows.shape[1], dtype=bool)
        if layout is not None:
            is_duration = layout.modalities.astype(str) == DURATION_MODALITY
        self.column_scales_ = (~is_duration).astype(rows.dtype)
        variance = sum(
            np.square(self._scale_rows(rows[batch])).sum(dtype=np.float64)
            for batch in split_range(len(rows))
        ) / len(rows)
        self.gamma_ = float(self.sharpness / (2 * variance or 1))
        indices = indices[self._check_invariances(rows, metadata, is_duration)]
        self._fit_duals(rows, indices, metadata.select_rows(indices))
        return self

    def memory(self, row_count: int, column_count: int, class_count: int) -> int:
        """Return the bytes for copies of the rows, and for the kernels and their factors."""
        if row_count <= self.max_exact_rows:
            return 8 * row_count * column_count + 8 * 5 * row_count**2
        batch_bytes = 8 * _BATCH_ROWS * (column_count + 2 * self.centers)
        return batch_bytes + 4 * self.centers * column_count + 8 * 6 * self.centers**2

    def _check_invariances(
        self, rows: np.ndarray, metadata: RowMetadata, is_duration: np.ndarray
    ) -> np.ndarray:
        """Set the duration's scale and `excluded_classes_`. Return a mask of the rows to keep."""
        self.excluded_classes_ = {}
        is_kept = np.ones(len(rows), dtype=bool)
        names = [name for name in np.unique(metadata.augmentations).tolist() if name]
        if not (names or is_duration.any()):
            return is_kept
        indices = sample_check_rows(metadata)
        sample, sample_metadata = self._scale_rows(rows[indices]), metadata.select_rows(indices)
        distances = compute_pairwise("rbf", sample, sample)
        durations = rows[np.ix_(indices, is_duration)].astype(np.float64)
        durations -= durations[0]
        deviation = np.linalg.norm(durations[sample_metadata.augmentations == ""].std(axis=0))
        scale = np.sqrt(distances.mean() / 2) / max(deviation, _MIN_DURATION_DEVIATION)
        check = InvarianceCheck(
            distances,
            scale**2 * compute_pairwise("rbf", durations, durations),
            sample_metadata,
            len(self.classes_),
            self._apply_kernel,
            self.penalty,
        )
        variance = check.select_duration_variance() if deviation else 0.0
        self.column_scales_[is_duration] = scale * np.sqrt(variance)
        for name in names:
            is_named = metadata.augmentations == name
            # The gate separates prefixes from full-length clips, unless only duration does.
            if metadata.progress[is_named].max() < 1 and not variance:
                continue
            conflicts = check.find_conflicting_classes(name, variance)
            self.excluded_classes_[name] = self.classes_[conflicts].tolist()
            is_kept &= ~(is_named & np.isin(metadata.labels, conflicts))
        return is_kept

    def _fit_duals(self, rows: np.ndarray, indices: np.ndarray, metadata: RowMetadata) -> None:
        is_full_length = metadata.progress >= 1
        targets = np.column_stack([metadata.build_targets(len(self.classes_)), is_full_length])
        is_gated = self.gate and 0 < is_full_length.sum() < len(indices)
        if len(indices) <= self.max_exact_rows:
            self.rows_ = self._scale_rows(rows[indices])
            kernel = self._apply_kernel(compute_pairwise("rbf", self.rows_, self.rows_))

            def solve_subset(mask: np.ndarray) -> np.ndarray:
                duals = np.zeros_like(targets)
                system = ShiftedKernel(kernel[np.ix_(mask, mask)], self.penalty)
                duals[mask] = system.solve(targets[mask].T).T
                return duals

            masks = [np.ones_like(is_full_length), *([is_full_length] if is_gated else [])]
            solutions = map_in_threads(solve_subset, masks, item_bytes=3 * kernel.nbytes)
        else:
            solutions = self._solve_nystroem(rows, indices, targets, is_full_length)
        self.duals_, self.gate_duals_ = solutions[0][:, :-1], solutions[0][:, -1]
        self.whole_duals_ = solutions[-1 if is_gated else 0][:, :-1]

    def _solve_nystroem(
        self, rows: np.ndarray, indices: np.ndarray, targets: np.ndarray, is_full_length: np.ndarray
    ) -> list[np.ndarray]:
        """Set `rows_`. Return the duals for all the rows, and for the full-length rows."""
        # Full-length rows are four times as likely to be centers, as their model matters most.
        priorities = np.random.RandomState(0).rand(len(indices)) / np.where(is_full_length, 4, 1)
        self.rows_ = self._scale_rows(rows[indices[np.argsort(priorities)[: self.centers]]])
        gram = self.penalty * self._apply_kernel(compute_pairwise("rbf", self.rows_, self.rows_))
        products = np.zeros((len(gram), targets.shape[1]))
        systems: list[tuple[np.ndarray, np.ndarray]] = []
        for subset in map(np.flatnonzero, (is_full_length, ~is_full_length)):
            for batch in split_range(len(subset), _BATCH_ROWS):
                kernel = self._compute_kernel(rows[indices[subset[batch]]], self.rows_).T
                gram += multiply_rows(kernel, kernel)
                products += kernel @ targets[subset[batch]]
            systems.insert(0, (gram.copy(), products.copy()))
        return map_in_threads(
            lambda pair: ShiftedKernel(pair[0], _JITTER).solve(pair[1].T).T, systems
        )

    def _compute_scores(self, X: Any) -> np.ndarray:
        rows, scores = validate_rows(self, X), []
        for batch in split_range(len(rows), _BATCH_ROWS):
            kernel = self._compute_kernel(rows[batch], self.rows_)
            gate = np.interp(kernel @ self.gate_duals_, _GATE_RANGE, (0, 1))[:, None]
            scores.append((1 - gate) * (kernel @ self.duals_) + gate * (kernel @ self.whole_duals_))
        return np.concatenate(scores)

    def _scale_rows(self, rows: np.ndarray) -> np.ndarray:
        scaled = rows - self.mean_
        scaled *= getattr(self, "column_scales_", 1)  # format-1 models have none
        return scaled

    def _compute_kernel(self, rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
        return self._apply_kernel(compute_pairwise("rbf", self._scale_rows(rows), centers))

    def _apply_kernel(self, distances: np.ndarray) -> np.ndarray:
        """Overwrite squared `distances` with the kernel. Its constant term acts as an intercept."""
        distances *= -self.gamma_
        kernel = np.exp(distances, out=distances)
        kernel += 1
        return kernel
