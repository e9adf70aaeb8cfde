"""The rows that `kernel-ridge` trains on, and where each one came from."""

from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True)
class RowMetadata:
    """Arrays of shape (rows,). `labels` holds class indices; the rest are as in `Learner`."""

    labels: np.ndarray
    progress: np.ndarray
    groups: np.ndarray
    clips: np.ndarray
    augmentations: np.ndarray

    def select_rows(self, indices: np.ndarray) -> RowMetadata:
        """Return the metadata of the rows that `indices`, or a mask, selects."""
        return RowMetadata(*(getattr(self, field.name)[indices] for field in fields(self)))

    def build_targets(self, class_count: int) -> np.ndarray:
        """Return (rows, classes) one-hot targets, shifted so that each row sums to 0."""
        return np.eye(class_count)[self.labels] - 1 / class_count
