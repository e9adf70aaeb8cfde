"""Kernels in two steps: pairwise products or distances, shared by folds, then a scalar map."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numba import njit
from scipy.linalg import solve_triangular

from bench_plugins.solvers.design import factorize_gram
from bench_plugins.solvers.parallel import (
    compute_blockwise,
    map_in_threads,
    multiply_rows,
    split_range,
)

Kernel = Literal["linear", "rbf", "polynomial", "chi-squared", "intersection"]
_HISTOGRAM_BLOCK_ROWS = 128  # two blocks stay in the processor cache


def compute_pairwise(kernel: Kernel, A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return (len(A), len(B)) float64 similarities, or distances for `rbf` and `chi-squared`."""
    if kernel == "chi-squared":
        return compute_blockwise(_compute_chi_squared_block, A, B, _HISTOGRAM_BLOCK_ROWS)
    if kernel == "intersection":
        return compute_blockwise(_compute_intersection_block, A, B, _HISTOGRAM_BLOCK_ROWS)
    products = multiply_rows(A, B)
    if kernel != "rbf":
        return products
    products *= -2
    products += np.einsum("ij,ij->i", A, A, dtype=np.float64)[:, None]
    products += np.einsum("ij,ij->i", B, B, dtype=np.float64)
    return np.maximum(products, 0, out=products)


def estimate_gamma(kernel: Kernel, pairwise: np.ndarray) -> float:
    """Return 1 / the training rows' mean distance or, for dot products, mean squared norm."""
    scale = pairwise.mean() if kernel in ("rbf", "chi-squared") else pairwise.diagonal().mean()
    return float(1 / scale) if scale > 0 else 1.0


def apply_kernel(
    kernel: Kernel, pairwise: np.ndarray, gamma: float, degree: int, coef0: float
) -> np.ndarray:
    """Return kernel values from the output of `compute_pairwise`."""
    if kernel == "linear":
        return pairwise
    if kernel == "intersection":
        return gamma * pairwise
    if kernel == "polynomial":
        return (gamma * pairwise + coef0) ** degree
    return np.exp(-gamma * pairwise)


@dataclass(frozen=True)
class NystroemMap:
    """Features whose dot products approximate a kernel, from its values at some landmark rows."""

    kernel: Kernel
    gamma: float
    degree: int
    coef0: float
    landmarks: np.ndarray  #: (features, columns)
    projection: np.ndarray  #: (features, features) from kernel values to features

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        count: int,
        kernel: Kernel,
        gamma: float | None,
        degree: int,
        coef0: float,
    ) -> Self:
        """Take a fixed random sample of `count` rows, and drop the linearly dependent ones."""
        sample = X[np.sort(np.random.default_rng(0).permutation(len(X))[:count])]
        pairwise = compute_pairwise(kernel, sample, sample)
        gamma = gamma or estimate_gamma(kernel, pairwise)
        gram = apply_kernel(kernel, pairwise, gamma, degree, coef0)
        # Smaller pivots would amplify the rounding error of float32 kernel values.
        factor, pivots = factorize_gram(gram, min_pivot=1e-5 * gram.diagonal().mean())
        projection = solve_triangular(factor[:, pivots], np.eye(len(pivots)))
        return cls(kernel, gamma, degree, coef0, sample[pivots], projection)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return (rows, features) float32."""
        features = np.empty((len(X), len(self.landmarks)), dtype=np.float32)

        def fill_block(block: slice) -> None:
            pairwise = compute_pairwise(self.kernel, X[block], self.landmarks)
            values = apply_kernel(self.kernel, pairwise, self.gamma, self.degree, self.coef0)
            features[block] = values @ self.projection

        map_in_threads(fill_block, split_range(len(X)), item_bytes=32 * 1024 * len(self.landmarks))
        return features


def _compute_intersection_block(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return Σ min(|a|, |b|) over the values of equal sign: negative values are separate bins."""
    from scipy.spatial.distance import cdist

    return (np.abs(A).sum(axis=1)[:, None] + np.abs(B).sum(axis=1) - cdist(A, B, "cityblock")) / 2


def _compute_chi_squared_block(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    # Copies, so that read-only and strided input need no separate compiled specializations.
    return _compute_chi_squared(*(np.array(M, dtype=np.float32, order="C") for M in (A, B)))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compute_chi_squared(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return Σ (a − b)² / (|a| + |b|), which treats negative values as separate bins."""
    distances = np.empty((len(A), len(B)))
    for i in range(len(A)):
        for j in range(len(B)):
            total = np.float32(0)
            for k in range(A.shape[1]):
                a, b = A[i, k], B[j, k]
                total += (a - b) * (a - b) / (abs(a) + abs(b) + np.float32(1e-30))
            distances[i, j] = total
    return distances
