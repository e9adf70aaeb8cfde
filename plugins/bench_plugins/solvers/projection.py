"""Each part's leading principal components, which make a large group-sparse problem small.

A part's 2-norm does not change when its columns are rotated, so the only approximation is that the
weights are confined to the components that are kept. The penalty shrinks the others the most.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bench_plugins.solvers.blocks import Blocks
from bench_plugins.solvers.parallel import map_in_threads, split_range

_SAMPLE_ROWS = 4096


@dataclass(frozen=True)
class PartProjection:
    """An orthonormal basis for each part of a feature matrix."""

    blocks: Blocks
    bases: list[np.ndarray]  #: (the part's columns, its components) for each part

    @classmethod
    def fit(cls, X: np.ndarray, parts: ArrayLike, mean: np.ndarray, component_count: int) -> Self:
        """Keep the `component_count` components with the most variance, over all parts.

        Parameters
        ----------
        X : ndarray of shape (rows, columns)
            Variances come from a fixed random sample of its rows.
        parts : array-like of shape (columns,)
        mean : ndarray of shape (columns,)
            The point that variances are measured from.
        component_count : int
        """
        blocks = Blocks.from_labels(parts)
        row_indices = np.sort(np.random.default_rng(0).permutation(len(X))[:_SAMPLE_ROWS])

        def decompose_part(edges: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            columns = blocks.order[slice(*edges)]
            return _compute_components(X[np.ix_(row_indices, columns)] - mean[columns])

        components = map_in_threads(decompose_part, pairwise(blocks.part_edges))
        variances = np.sort(np.concatenate([variances for variances, _ in components]))
        threshold = variances[-component_count:].min()
        return cls(blocks, [basis[:, values >= threshold] for values, basis in components])

    @property
    def component_parts(self) -> np.ndarray:
        """(components,) each component's part."""
        return np.repeat(np.arange(len(self.bases)), [basis.shape[1] for basis in self.bases])

    def transform(self, X: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Return the (rows, components) coordinates of X − `mean`."""
        coordinates = np.empty((len(X), len(self.component_parts)), dtype=X.dtype)

        def fill_block(block: slice) -> None:
            centered = self.blocks.sort_columns(X[block] - mean)
            by_part = zip(
                np.hsplit(centered, self.blocks.part_edges[1:-1]), self.bases, strict=True
            )
            coordinates[block] = np.hstack([columns @ basis for columns, basis in by_part])

        map_in_threads(fill_block, split_range(len(X)), item_bytes=2 * X[:1024].nbytes)
        return coordinates

    def expand_weights(self, weights: np.ndarray) -> np.ndarray:
        """Map (classes, components) weights to (classes, columns) weights with the same scores."""
        edges = np.cumsum([basis.shape[1] for basis in self.bases])[:-1]
        by_part = zip(np.hsplit(weights, edges), self.bases, strict=True)
        return self.blocks.unsort_columns(np.hstack([part @ basis.T for part, basis in by_part]))


def _compute_components(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared singular values of `sample`, and its right singular vectors as columns."""
    if sample.shape[1] <= len(sample):
        return np.linalg.eigh(sample.T @ sample)
    values, left_vectors = np.linalg.eigh(sample @ sample.T)
    is_nonzero = values >= 1e-6 * values[-1]
    scales = np.sqrt(np.maximum(values[is_nonzero], np.finfo(sample.dtype).tiny))
    return values[is_nonzero], sample.T @ (left_vectors[:, is_nonzero] / scales)
