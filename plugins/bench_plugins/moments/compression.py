"""The encoder of wide descriptors: it weights their blocks, and compresses large datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.extmath import randomized_range_finder

from bench_plugins.solvers.parallel import map_in_threads, split_range

#: Up to this many training rows, neither the encoder nor `kernel-ridge` approximates.
MAX_EXACT_ROWS = 4096
_SAMPLE_ROWS = 2048
_BATCH_ROWS = 512
#: Keeps small values out of float16's subnormal range, where conversion is slow and imprecise.
_PACKING_SCALE = 256


def pack_descriptor(values: np.ndarray) -> np.ndarray:
    """Return `values`, clipped to ±255, as (1, values) float16: encoders get 2D arrays lazily."""
    limit = np.finfo(np.float16).max
    return np.clip(values * _PACKING_SCALE, -limit, limit).astype(np.float16)[None]


def sample_indices(count: int, max_count: int) -> np.ndarray:
    """Return a fixed, sorted random sample of at most `max_count` indices below `count`."""
    return np.sort(np.random.RandomState(0).permutation(count)[:max_count])


@dataclass(eq=False, repr=False)
class BlockEncoder(TransformerMixin, BaseEstimator):
    """Centres the output of `pack_descriptor`, and scales each block of columns to a fixed norm.

    With more than `max_exact_rows` training rows, the statistics come from a sample, and each block
    is projected onto its approximate principal subspace. Descriptors are read in batches, so only
    the encoded matrix is ever held in memory.

    Parameters
    ----------
    widths : sequence of int
        Columns in each block. Any columns after the last block are only centred.
    weights : sequence of float
        Root mean square norm of each block in the training rows. A block with weight 0 is dropped.
    max_exact_rows : int

    Attributes
    ----------
    mean_ : ndarray of shape (columns,)
    scales_ : ndarray of shape (blocks,)
    bases_ : list of ndarray of shape (width, components), or of None for blocks not projected
    """

    widths: Sequence[int] = ()
    weights: Sequence[float] = ()
    max_exact_rows: int = MAX_EXACT_ROWS

    def fit(self, X: Sequence[np.ndarray], y: Any = None) -> Self:
        is_exact = len(X) <= self.max_exact_rows
        indices = sample_indices(len(X), len(X) if is_exact else _SAMPLE_ROWS)
        sample = _unpack_descriptors([X[index] for index in indices.tolist()])
        self.mean_ = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        sample -= self.mean_
        blocks = self._split_blocks(sample)[:-1]
        norms = np.array([np.sqrt(np.vecdot(block, block).mean()) for block in blocks])
        self.scales_ = (np.asarray(self.weights) / np.where(norms > 0, norms, np.inf)).astype("f4")
        self.bases_ = [None] * len(blocks) if is_exact else map_in_threads(_find_basis, blocks)
        return self

    def transform(self, X: Sequence[np.ndarray]) -> np.ndarray:
        first_row = self._encode_descriptors([X[0]])
        encoded = np.empty((len(X), first_row.shape[1]), dtype=np.float32)
        # Loading stays in this thread: the harness's lazy sequences are not thread-safe.
        for group in split_range(len(X), 4 * _BATCH_ROWS):
            descriptors = [X[index] for index in range(group.start, group.stop)]
            batches = [descriptors[batch] for batch in split_range(len(descriptors), _BATCH_ROWS)]
            np.concatenate(map_in_threads(self._encode_descriptors, batches), out=encoded[group])
        return encoded

    def estimate_column_count(self, row_count: int) -> int:
        """Return the blocks' encoded column count after a fit on `row_count` rows."""
        is_exact = row_count <= self.max_exact_rows
        return sum(self.widths if is_exact else map(_count_components, self.widths))

    def _encode_descriptors(self, descriptors: Sequence[np.ndarray]) -> np.ndarray:
        rows = _unpack_descriptors(descriptors)
        rows -= self.mean_
        *blocks, remainder = self._split_blocks(rows)
        steps = zip(blocks, self.bases_, self.scales_, self.weights, strict=True)
        encoded = [
            scale * (block if basis is None else block @ basis)
            for block, basis, scale, weight in steps
            if weight
        ]
        return np.hstack([*encoded, remainder])

    def _split_blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.hsplit(rows, np.cumsum(self.widths))


def _unpack_descriptors(descriptors: Sequence[np.ndarray]) -> np.ndarray:
    rows = np.concatenate(descriptors, dtype=np.float32)
    rows /= _PACKING_SCALE
    return rows


def _count_components(width: int) -> int:
    return min(width, 128 + width // 12, 768)


def _find_basis(block: np.ndarray) -> np.ndarray:
    size = min(_count_components(block.shape[1]), len(block))
    return randomized_range_finder(
        block.T, size=size, n_iter=1, power_iteration_normalizer="LU", random_state=0
    )
