"""A feature matrix prepared once for many fits, and its Gram matrices shared between folds.

Every solver sees a matrix with about as many rows as columns at most: X itself, or for a tall X
a triangular factor of XᵀX, which has the same minimiser. No n×n matrix is formed for a tall X.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.linalg import lapack, solve_triangular

from bench_plugins.solvers.blocks import Blocks
from bench_plugins.solvers.parallel import multiply_rows

_CHUNK_SIZE = 2048  # rows or columns multiplied at a time
FLOAT32_MIN_TOL = 1e-4  # the smallest gap that float32 products can certify
_FLOAT32_MIN_SIZE = 50_000  # below this many entries float32 saves nothing


def prepare(
    X: np.ndarray,
    parts: ArrayLike | None = None,
    modalities: ArrayLike | None = None,
    *,
    intercept: bool = False,
    tol: float = 0.0,
) -> Design:
    """Prepare a feature matrix for any number of fits.

    Parameters
    ----------
    X : ndarray of shape (rows, columns)
    parts, modalities : array-like of shape (columns,), optional
        Each column's label. By default all columns have the same one.
    intercept : bool
        Center the columns and the targets, which fits an unpenalized intercept.
    tol : float
        The smallest relative duality gap that will be requested. 1e-4 or more allows float32.

    Returns
    -------
    Design
    """
    blocks = Blocks.from_labels(np.zeros(X.shape[1]) if parts is None else parts, modalities)
    in_range = 1e-8 < np.abs(X[:: len(X) // 16 + 1]).max() < 1e8  # squares must fit float32
    dtype = (
        np.float32
        if tol >= FLOAT32_MIN_TOL and X.size >= _FLOAT32_MIN_SIZE and in_range
        else np.float64
    )
    design_class = _TallDesign if X.shape[0] > 1.5 * X.shape[1] else _WideDesign
    return design_class(X, blocks, intercept, dtype)


def prepare_iterative(X: np.ndarray, parts: ArrayLike) -> Design:
    """Prepare (rows, columns) X for `solve_proximal`, without an intercept or a Gram matrix."""
    design = _WideDesign(X, Blocks.from_labels(parts), False, X.dtype)
    design.is_iterative = True
    return design


def factorize_gram(gram: np.ndarray, min_pivot: float = -1.0) -> tuple[np.ndarray, np.ndarray]:
    """Return (rank, size) R with RᵀR = `gram`, and the columns of R that are upper triangular.

    The pivoted Cholesky factorization stops at `min_pivot`, by default at the rounding error.
    """
    factor, pivots, rank, _ = lapack.dpstrf(gram, tol=min_pivot)
    return np.triu(factor[:rank]).take(np.argsort(pivots), axis=1), pivots[:rank] - 1


def compute_row_gram(X: np.ndarray) -> np.ndarray:
    """Return XXᵀ, accumulated in float64 over column chunks to limit float32 rounding."""
    gram = np.zeros((len(X), len(X)))
    for start in range(0, X.shape[1], _CHUNK_SIZE):
        chunk = X[:, start : start + _CHUNK_SIZE]
        gram += multiply_rows(chunk, chunk)
    return gram


class Design(ABC):
    """The solvers' view of X: columns in `blocks` order, centered if there is an intercept."""

    blocks: Blocks
    intercept: bool
    row_count: int  #: the rows of X; `matrix` may have fewer
    mean: np.ndarray  #: (columns,) the vector subtracted from each row
    matrix: np.ndarray
    is_iterative = False  #: `matrix` is too large for a kernel or a factorization

    @abstractmethod
    def select_rows(self, row_indices: np.ndarray) -> Design:
        """Return the design of distinct rows, centered on their mean, reusing Gram matrices."""

    @abstractmethod
    def _project_targets(self, targets: np.ndarray) -> np.ndarray:
        """Map centered (rows of X, classes) targets to targets for the rows of `matrix`."""

    def problem(self, targets: np.ndarray) -> Problem:
        """Pair the design with real (rows, classes) targets."""
        targets = np.asarray(targets, dtype=np.float64)
        offset = targets.mean(axis=0) * self.intercept
        centered = targets - offset
        projected = self._project_targets(centered)
        constant_loss = max(float(np.sum(centered**2) - np.sum(projected**2)), 0.0)
        return Problem(self, np.ascontiguousarray(projected.T), offset, constant_loss)

    @property
    def fold_bytes(self) -> int:
        """About the memory that solving on one fold takes: two matrices and four kernels."""
        if self.is_iterative:
            return self.matrix.nbytes
        size = min(self.row_count, len(self.mean))
        return 2 * 4 * size * len(self.mean) + 4 * 8 * size**2

    @property
    def mean_squared_norm(self) -> float:
        """The mean squared norm of a row of X, after centering."""
        if self.is_iterative:
            return float(np.vecdot(self.matrix, self.matrix).mean(dtype=np.float64))
        return float(np.trace(self.kernel)) / self.row_count

    @cached_property
    def kernel(self) -> np.ndarray:
        """matrix · matrixᵀ."""
        return compute_row_gram(self.matrix)

    def get_group_kernels(self, edges: np.ndarray) -> np.ndarray:
        """Return the cached (groups, size, size) kernels of the columns between `edges`."""
        key = edges.tobytes()
        if key not in self._kernels_by_edges:
            self._kernels_by_edges[key] = self._compute_group_kernels(edges)
        return self._kernels_by_edges[key]

    @cached_property
    def _kernels_by_edges(self) -> dict[bytes, np.ndarray]:
        return {}

    def _compute_group_kernels(self, edges: np.ndarray) -> np.ndarray:
        size = len(self.matrix)
        kernels = np.empty((len(edges) - 1, size, size), self.matrix.dtype)
        for kernel, (start, stop) in zip(kernels, pairwise(edges), strict=True):
            columns = self.matrix[:, start:stop]
            np.matmul(columns, columns.T, out=kernel)
        return kernels

    @cached_property
    def modality_designs(self) -> list[Design]:
        """The columns of `matrix` that belong to each modality, as designs of their own."""
        return [
            _WideDesign(
                self.matrix, self.blocks.select_modality(modality), False, self.matrix.dtype
            )
            for modality in np.unique(self.blocks.block_modalities)
        ]


@dataclass(frozen=True)
class Problem:
    """The loss ‖W · matrixᵀ − targets‖² + constant_loss, for (classes, sorted columns) W."""

    design: Design
    targets: np.ndarray  #: (classes, rows of the matrix)
    offset: np.ndarray  #: (classes,) the mean subtracted from the targets
    constant_loss: float  #: the part of the loss that no weights can change

    @cached_property
    def negative_gradient(self) -> np.ndarray:
        """(classes, columns) minus the gradient of the loss at W = 0."""
        matrix = self.design.matrix
        return (2 * self.targets).astype(matrix.dtype) @ matrix

    def split_by_modality(self) -> list[Problem]:
        """Return one problem per modality, with the same targets and that modality's columns."""
        return [
            Problem(design, self.targets, self.offset, self.constant_loss)
            for design in self.design.modality_designs
        ]


class _WideDesign(Design):
    def __init__(self, X: np.ndarray, blocks: Blocks, intercept: bool, dtype: DTypeLike) -> None:
        self.blocks, self.intercept, self.row_count = blocks, intercept, len(X)
        matrix = blocks.sort_columns(X)
        # Centre before rounding to float32, or a large offset would cancel the low digits.
        matrix = matrix.astype(np.result_type(matrix, dtype), copy=False)
        self.mean = _center_columns(matrix, intercept)
        self.matrix = matrix.astype(dtype, copy=False)

    def select_rows(self, row_indices: np.ndarray) -> Design:
        return _WideFoldDesign(self, row_indices)

    def _project_targets(self, targets: np.ndarray) -> np.ndarray:
        return targets


class _WideFoldDesign(_WideDesign):
    def __init__(self, parent: Design, row_indices: np.ndarray) -> None:
        self.blocks, self.intercept, self.row_count = (
            parent.blocks,
            parent.intercept,
            len(row_indices),
        )
        self._parent, self._row_indices = parent, row_indices
        self.matrix, self.is_iterative = parent.matrix[row_indices], parent.is_iterative
        self.mean = parent.mean + _center_columns(self.matrix, self.intercept)

    @cached_property
    def kernel(self) -> np.ndarray:
        return self._restrict_kernels(self._parent.kernel)

    def _compute_group_kernels(self, edges: np.ndarray) -> np.ndarray:
        return self._restrict_kernels(self._parent.get_group_kernels(edges))

    def _restrict_kernels(self, kernels: np.ndarray) -> np.ndarray:
        kernels = kernels.take(self._row_indices, axis=-2).take(self._row_indices, axis=-1)
        if self.intercept:
            kernels -= kernels.mean(axis=-1, keepdims=True)
            kernels -= kernels.mean(axis=-2, keepdims=True)
        return kernels


class _TallDesign(Design):
    """Holds no copy of X: it is read in chunks, once for XᵀX and once for each XᵀY."""

    def __init__(self, X: np.ndarray, blocks: Blocks, intercept: bool, dtype: DTypeLike) -> None:
        self.blocks, self.intercept, self.row_count = blocks, intercept, len(X)
        self._X, self._dtype, self._row_indices = X, dtype, np.arange(len(X))
        self.mean = X.mean(axis=0, dtype=np.float64)[blocks.order] * intercept
        self._gram = self._compute_moments(self._row_indices)[1]

    def select_rows(self, row_indices: np.ndarray) -> Design:
        fold = object.__new__(_TallDesign)
        fold.blocks, fold.intercept, fold.row_count = self.blocks, self.intercept, len(row_indices)
        fold._X, fold._dtype, fold._row_indices = (
            self._X,
            self._dtype,
            self._row_indices[row_indices],
        )
        total, gram = self._compute_moments(np.delete(self._row_indices, row_indices))
        shift = -total / len(row_indices) * self.intercept
        fold.mean = self.mean + shift
        fold._gram = self._gram - gram - len(row_indices) * np.outer(shift, shift)
        return fold

    @cached_property
    def _factor(self) -> tuple[np.ndarray, np.ndarray]:
        return factorize_gram(self._gram)

    @cached_property
    def matrix(self) -> np.ndarray:  # type: ignore[override]
        return self._factor[0].astype(self._dtype, copy=False)

    def _project_targets(self, targets: np.ndarray) -> np.ndarray:
        factor, pivots = self._factor
        products = sum(
            chunk.T @ targets[span] for span, chunk in self._iter_chunks(self._row_indices)
        )
        return solve_triangular(factor[:, pivots], np.asarray(products)[pivots], trans="T")

    def _compute_moments(self, row_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        total, gram = np.zeros(len(self.mean)), np.zeros((len(self.mean),) * 2)
        for _, chunk in self._iter_chunks(row_indices):
            total += chunk.sum(axis=0)
            columns = chunk.T
            gram += multiply_rows(columns, columns)
        return total, gram

    def _iter_chunks(self, row_indices: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, len(row_indices), _CHUNK_SIZE):
            span = slice(start, start + _CHUNK_SIZE)
            yield span, self.blocks.sort_columns(self._X[row_indices[span]]) - self.mean


def _center_columns(matrix: np.ndarray, intercept: bool) -> np.ndarray:
    """Subtract the column means in place, if there is an intercept, and return them."""
    if not intercept:
        return np.zeros(matrix.shape[1])
    mean = matrix.mean(axis=0, dtype=np.float64).astype(matrix.dtype)
    matrix -= mean
    return mean.astype(np.float64)
