"""The grouping of columns into body parts and, inside each part, modality blocks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Blocks:
    """Block boundaries of columns sorted by part, then modality, so each group is a slice."""

    order: np.ndarray  #: (columns,) the caller's index of each sorted column
    edges: np.ndarray  #: (blocks + 1,) the sorted column at which each block starts
    part_starts: np.ndarray  #: (parts + 1,) the block at which each part starts
    block_modalities: np.ndarray  #: (blocks,) each block's modality, as a 0-based code

    @classmethod
    def from_labels(cls, parts: ArrayLike, modalities: ArrayLike | None = None) -> Self:
        """Group columns by their (columns,) part and modality labels, of any dtype."""
        part_codes = np.unique(parts, return_inverse=True)[1]
        modality_codes = np.zeros_like(part_codes)
        if modalities is not None:
            modality_codes = np.unique(modalities, return_inverse=True)[1]
        order = np.lexsort((modality_codes, part_codes))
        part_codes, modality_codes = part_codes[order], modality_codes[order]
        starts = np.flatnonzero(
            np.diff(part_codes, prepend=-1) | np.diff(modality_codes, prepend=-1)
        )
        part_starts = np.flatnonzero(np.diff(part_codes[starts], prepend=-1))
        edges, part_starts = np.append(starts, len(part_codes)), np.append(part_starts, len(starts))
        return cls(order, edges, part_starts, modality_codes[starts])

    @property
    def part_count(self) -> int:
        return len(self.part_starts) - 1

    @property
    def part_edges(self) -> np.ndarray:
        """(parts + 1,) the sorted column at which each part starts."""
        return self.edges[self.part_starts]

    @property
    def block_parts(self) -> np.ndarray:
        """(blocks,) each block's part."""
        return np.repeat(np.arange(self.part_count), np.diff(self.part_starts))

    def select_modality(self, modality: int) -> Blocks:
        """Return one modality's blocks. Their `order` indexes this object's sorted columns."""
        widths, selected = np.diff(self.edges), self.block_modalities == modality
        block_count = int(selected.sum())
        return Blocks(
            order=np.flatnonzero(np.repeat(selected, widths)),
            edges=np.append(0, np.cumsum(widths[selected])),
            part_starts=np.arange(block_count + 1),
            block_modalities=np.zeros(block_count, dtype=int),
        )

    def sort_columns(self, values: np.ndarray) -> np.ndarray:
        """Return a copy of (rows, columns) `values` with the columns in sorted order."""
        breaks = np.flatnonzero(np.diff(self.order) != 1) + 1
        if 16 * len(breaks) > len(self.order):
            return values.take(self.order, axis=1)
        # Features come in long runs of one block, and slices copy much faster than a gather.
        runs = [values[:, run[0] : run[-1] + 1] for run in np.split(self.order, breaks)]
        return np.ascontiguousarray(np.concatenate(runs, axis=1))

    def unsort_columns(self, values: np.ndarray) -> np.ndarray:
        """Return (..., sorted columns) `values` in the caller's column order."""
        inverse_order = np.empty_like(self.order)
        inverse_order[self.order] = np.arange(len(inverse_order))
        return values.take(inverse_order, axis=-1)
