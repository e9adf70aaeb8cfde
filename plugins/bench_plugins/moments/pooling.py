"""Temporal pooling that tolerates changes of speed and of starting time."""

from functools import cache

import numpy as np

from bench_plugins.preprocessing.scaling import ModalityScaler

# Below 1, weak modes of motion count nearly as much as strong ones, as they do under the matrix
# logarithm. Unlike the logarithm, a power needs no ridge when there are fewer frames than values.
POWER = 0.4


def compute_moment_power(series: np.ndarray) -> np.ndarray:
    """Compute the matrix power (XᵀX)^POWER of each series X.

    Parameters
    ----------
    series : ndarray of shape (..., frames, values)

    Returns
    -------
    ndarray of shape (..., values × (values + 1) / 2), float32
        The upper triangle. Off-diagonal entries are multiplied by √2, so that Euclidean distances
        equal the Frobenius distances between the matrices.
    """
    series = np.asarray(series, dtype=np.float64)
    # XXᵀ has the same eigenvalues as XᵀX, and is the smaller of the two here.
    values, vectors = np.linalg.eigh(series @ series.mT)
    floor = 1e-10 * values[..., -1:] + 1e-12
    factor = series.mT @ vectors * np.maximum(values, floor)[..., None, :] ** ((POWER - 1) / 2)
    factor = factor.astype(np.float32)
    # With a copy, NumPy calls gemm, which is faster than syrk at this size.
    matrices = (factor @ factor.mT.copy()).reshape(*factor.shape[:-2], -1)
    indices, scale = _get_upper_triangle(series.shape[-1])
    return matrices.take(indices, axis=-1) * scale


@cache
def build_directions(count: int) -> np.ndarray:
    """Return (3, count) unit vectors, evenly spread on a Fibonacci spiral about y."""
    steps = np.arange(count) + 0.5
    height, angle = 1 - 2 * steps / count, np.pi * (1 + 5**0.5) * steps
    radius = np.sqrt(1 - height**2)
    return np.array([radius * np.cos(angle), height, radius * np.sin(angle)], dtype=np.float32)


def normalize_vectors(vectors: np.ndarray, epsilon: float = 1e-3) -> np.ndarray:
    """Divide vectors along the last axis by their norm plus `epsilon`."""
    return vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + np.float32(epsilon))


def make_isotropic_scaler(weight: float) -> ModalityScaler:
    """Return a scaler that centres and sets the norm. Standardising columns would amplify noise."""
    return ModalityScaler(power=1, damping=1000, weight=weight)


@cache
def _get_upper_triangle(size: int) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.triu_indices(size)
    return rows * size + columns, np.where(rows == columns, 1, 2**0.5).astype(np.float32)
