"""Finds out from held-out training subjects whether side or duration carries the label.

Ignoring duration and training on mirror images usually help, but either can make two classes
indistinguishable. Both checks use the closed-form held-out scores of kernel ridge regression.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from bench_core import Folds, make_subject_folds
from bench_plugins.moments.compression import sample_indices
from bench_plugins.moments.training_rows import RowMetadata
from bench_plugins.solvers.ridge import ShiftedKernel

#: The modality of a column that holds the logarithm of a clip's frame count.
DURATION_MODALITY = "duration"
_MAX_CLIPS, _MAX_FOLDS = 768, 10
#: The candidates for the duration's variance, relative to that of all other columns.
_DURATION_VARIANCES = (0.02, 0.3)
#: The standard errors by which held-out scores must differ to overturn a default.
_MIN_Z_SCORE = 2.0
#: An augmentation conflicts if one class's margin over another loses this fraction.
_MIN_MARGIN_LOSS = 0.6
#: It also conflicts if it reverses both margins of a pair, to this fraction of their size.
_MIN_MARGIN_REVERSAL = 0.5


def sample_check_rows(metadata: RowMetadata) -> np.ndarray:
    """Return the indices of a sample of the clips' rows, the longest of each augmentation."""
    is_longest = np.zeros(len(metadata.labels), dtype=bool)
    for name in np.unique(metadata.augmentations):
        is_named = metadata.augmentations == name
        is_longest |= is_named & (metadata.progress == metadata.progress[is_named].max())
    clips = np.unique(metadata.clips)
    sample = clips[sample_indices(len(clips), _MAX_CLIPS)]
    return np.flatnonzero(is_longest & np.isin(metadata.clips, sample))


@dataclass(frozen=True)
class InvarianceCheck:
    """Both checks, on the rows of `sample_check_rows`.

    Parameters
    ----------
    distances : ndarray of shape (rows, rows)
        Squared distances without the duration.
    duration_distances : ndarray of shape (rows, rows)
        Squared differences of duration, scaled to the same mean.
    metadata : RowMetadata
    class_count : int
    apply_kernel : callable
        Maps squared distances to the kernel.
    penalty : float
    """

    distances: np.ndarray
    duration_distances: np.ndarray
    metadata: RowMetadata
    class_count: int
    apply_kernel: Callable[[np.ndarray], np.ndarray]
    penalty: float

    def select_duration_variance(self) -> float:
        """Return the duration's relative variance: 0, unless more is significantly better."""
        selected, losses = 0.0, self._compute_losses(0.0)
        for variance in _DURATION_VARIANCES:
            candidate_losses = self._compute_losses(variance)
            if _compute_z_scores(losses - candidate_losses) > _MIN_Z_SCORE:
                selected, losses = variance, candidate_losses
        return selected

    def find_conflicting_classes(self, augmentation: str, duration_variance: float) -> np.ndarray:
        """Return the classes of every pair that training on `augmentation` confuses."""
        labels = self.metadata.labels[self.metadata.augmentations == ""]
        before = self._predict_originals(duration_variance)
        changes = self._predict_originals(duration_variance, augmentation) - before
        is_conflicting = np.zeros(self.class_count, dtype=bool)
        for label in np.unique(labels):
            scores, gains = before[labels == label], changes[labels == label]
            margins = (scores[:, [label]] - scores).mean(axis=0)
            losses = gains - gains[:, [label]]
            is_confused = (
                (margins > 0)
                & (losses.mean(axis=0) > _MIN_MARGIN_LOSS * margins)
                # Half of a conflict's loss is the other class's gain. Bystanders gain nothing.
                & (gains.mean(axis=0) > _MIN_MARGIN_LOSS * margins / 3)
                & (_compute_z_scores(losses) > _MIN_Z_SCORE)
            )
            is_conflicting |= is_confused
            is_conflicting[label] |= is_confused.any()
        is_swapped = self._find_swapped_classes(augmentation, duration_variance)
        return np.flatnonzero(is_conflicting | is_swapped)

    def _find_swapped_classes(self, augmentation: str, duration_variance: float) -> np.ndarray:
        """Return a mask of the classes in pairs that `augmentation` turns into each other.

        A reversal in both directions is rare by chance, so this needs no test of significance,
        which a few clips of each class could not pass.
        """
        metadata = self.metadata
        is_original = metadata.augmentations == ""
        kernel = self.apply_kernel(self.distances + duration_variance * self.duration_distances)
        targets = metadata.build_targets(self.class_count)
        groups = metadata.groups if len(set(metadata.groups)) > 1 else metadata.clips
        scores = np.zeros_like(targets)
        for train, held_out in make_subject_folds(groups, _MAX_FOLDS):
            if len(rows := train[is_original[train]]):
                duals = (
                    ShiftedKernel(kernel[np.ix_(rows, rows)], self.penalty).solve(targets[rows].T).T
                )
                scores[held_out] = kernel[np.ix_(held_out, rows)] @ duals

        def average_margins(is_included: np.ndarray) -> np.ndarray:
            """Return each class's mean margin over each other, as (classes, classes)."""
            members = np.eye(self.class_count)[metadata.labels[is_included]]
            means = members.T @ scores[is_included] / members.sum(axis=0).clip(min=1)[:, None]
            return means.diagonal()[:, None] - means

        before = average_margins(is_original)
        after = average_margins(metadata.augmentations == augmentation)
        is_reversed = (before > 0) & (after < -_MIN_MARGIN_REVERSAL * before)
        return (is_reversed & is_reversed.T).any(axis=1)

    def _compute_losses(self, duration_variance: float) -> np.ndarray:
        """Return each original row's 0-1 loss, smoothed over margins that are close to a tie."""
        scores = self._predict_originals(duration_variance)
        labels = self.metadata.labels[self.metadata.augmentations == ""]
        is_label = np.arange(self.class_count) == labels[:, None]
        margins = scores[is_label] - np.where(is_label, -np.inf, scores).max(axis=1)
        return expit(-margins / 0.05)

    def _predict_originals(self, duration_variance: float, augmentation: str = "") -> np.ndarray:
        """Return held-out scores of the original rows, from training on `augmentation` too."""
        mask = np.isin(self.metadata.augmentations, ["", augmentation])
        metadata, block = self.metadata.select_rows(mask), np.ix_(mask, mask)
        distances = self.distances[block] + duration_variance * self.duration_distances[block]
        groups = metadata.groups if len(set(metadata.groups)) > 1 else metadata.clips
        scores = predict_held_out(
            self.apply_kernel(distances),
            metadata.build_targets(self.class_count),
            make_subject_folds(groups, _MAX_FOLDS),
            self.penalty,
        )
        return scores[metadata.augmentations == ""]


def predict_held_out(
    kernel: np.ndarray, targets: np.ndarray, folds: Folds, penalty: float
) -> np.ndarray:
    """Score each row by kernel ridge regression without its fold, from one matrix inverse.

    Parameters
    ----------
    kernel : ndarray of shape (rows, rows)
    targets : ndarray of shape (rows, classes)
    folds : Folds
    penalty : float

    Returns
    -------
    ndarray of shape (rows, classes)
    """
    inverse = ShiftedKernel(kernel, penalty).solve(np.eye(len(kernel)))
    duals, scores = inverse @ targets, targets.copy()
    for _, held_out in folds:
        scores[held_out] -= np.linalg.solve(inverse[np.ix_(held_out, held_out)], duals[held_out])
    return scores


def _compute_z_scores(differences: np.ndarray) -> np.ndarray:
    """Return the mean along axis 0 in standard errors."""
    # The constant keeps a consistent but negligible difference from being significant.
    deviations = differences.std(axis=0) + 0.01
    return differences.mean(axis=0) * np.sqrt(len(differences) - 1) / deviations
