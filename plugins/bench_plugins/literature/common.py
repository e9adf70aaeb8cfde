"""Helpers that several published methods share."""

from collections.abc import Sequence

import numpy as np

from bench_plugins.preprocessing.timeseries import resample_series
from bench_plugins.solvers.hinge import CenteredRows, solve_hinge

#: Past this many training rows, learners that hold dozens of Gram matrices or very wide rows
#: switch to a route that is linear in the rows.
MAX_EXACT_ROWS = 1_500
_HINGE_TOLERANCE = 0.1  # LIBLINEAR's default


def fit_linear_svm(X: np.ndarray, is_class: np.ndarray, C: float) -> tuple[np.ndarray, float]:
    """Return the (columns,) weights and the intercept of a binary SVM, without a Gram matrix."""
    rows, costs = CenteredRows.from_matrix(X), np.full(len(X), float(C))
    return solve_hinge(rows, np.arange(len(X)), is_class, costs, _HINGE_TOLERANCE)


def sample_rows_by_class(class_indices: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` sorted row indices: a fixed random sample, balanced over classes."""
    order = np.random.default_rng(0).permutation(len(class_indices))
    ranks = np.empty(len(order), dtype=int)
    for class_index in np.unique(class_indices):
        positions = np.flatnonzero(class_indices[order] == class_index)
        ranks[positions] = np.arange(len(positions))
    return np.sort(order[np.argsort(ranks, kind="stable")[:count]])


def scale_to_unit_norm(vectors: np.ndarray, axis: int | None = -1) -> np.ndarray:
    """Scale `vectors` to norm 1 along `axis`, or as a whole if it is None. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=axis, keepdims=True), 1e-12)


def stack_sequences(
    sequences: Sequence[np.ndarray], frame_count: int, value_indices: np.ndarray | None = None
) -> np.ndarray:
    """Resample (frames, values) `sequences` to one (clips, frame_count, values) float32 array.

    With `value_indices`, only those values are kept. One sequence is loaded at a time.
    """
    if value_indices is None:
        value_indices = np.arange(sequences[0].shape[1])
    clips = (resample_series(clip.take(value_indices, axis=1), frame_count) for clip in sequences)
    return np.fromiter(clips, (np.float32, (frame_count, len(value_indices))), len(sequences))


def compute_class_variances(X: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the between-class and the within-class variance of (rows, ...) `X`, along axis 0."""
    masks = (labels == label for label in np.unique(labels))
    within = np.sum([X[mask].var(axis=0) * mask.mean() for mask in masks], axis=0)
    return np.maximum(X.var(axis=0) - within, 0), within
