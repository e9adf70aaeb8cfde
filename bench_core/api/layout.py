"""Which body part and modality each column of a feature matrix belongs to."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


class Layout:
    """One part label and one modality label for each column. Columns may come in any order.

    Parameters
    ----------
    parts : array of shape (columns,)
    modalities : array of shape (columns,), optional
        By default, all columns are one modality.
    """

    def __init__(self, parts: ArrayLike, modalities: ArrayLike | None = None) -> None:
        self.parts = np.asarray(parts)
        self.modalities = (
            np.zeros(self.parts.shape, dtype=int) if modalities is None else np.asarray(modalities)
        )
        if self.parts.ndim != 1 or self.parts.shape != self.modalities.shape:
            raise ValueError(
                "parts and modalities must each have one label per column, got shapes "
                f"{self.parts.shape} and {self.modalities.shape}"
            )

    def __len__(self) -> int:
        return len(self.parts)

    def __repr__(self) -> str:
        part_count, modality_count = len(set(self.parts)), len(set(self.modalities))
        return f"Layout({len(self)} columns, {part_count} parts, {modality_count} modalities)"

    @classmethod
    def blocks(cls, parts: Sequence[str], columns: int, modality: str) -> Layout:
        """Divide `columns` columns among `parts` in equal, consecutive blocks."""
        if columns % len(parts):
            raise ValueError(f"columns must be a multiple of the {len(parts)} parts, got {columns}")
        return cls(np.repeat(parts, columns // len(parts)), np.full(columns, modality))

    @classmethod
    def concatenate(cls, layouts: Sequence[Layout]) -> Layout:
        """Return the layout of concatenated matrices. Parts with the same label are merged."""
        return cls(
            np.concatenate([layout.parts for layout in layouts]),
            np.concatenate([layout.modalities for layout in layouts]),
        )
