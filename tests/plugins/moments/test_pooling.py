import numpy as np
import pytest
from scipy.linalg import svd
from scipy.spatial.distance import pdist

from bench_plugins.moments.pooling import (
    POWER,
    build_directions,
    compute_moment_power,
)


def compute_matrix_power(series):
    _, singular, axes = svd(series, full_matrices=False)
    return axes.T * singular ** (2 * POWER) @ axes


@pytest.mark.parametrize("shape", [(1, 4), (5, 12), (12, 5)])
def test_moment_power_preserves_frobenius_inner_products(shape):
    series = np.random.default_rng(0).normal(size=(3, *shape))
    matrices = np.array([compute_matrix_power(matrix).ravel() for matrix in series])
    triangles = compute_moment_power(series)
    np.testing.assert_allclose(triangles @ triangles.T, matrices @ matrices.T, rtol=1e-4, atol=1e-5)


def test_moment_power_of_zeros_is_zero():
    assert not compute_moment_power(np.zeros((4, 6))).any()


def test_directions_are_spread_over_the_sphere():
    vectors = build_directions(20).T
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-6)
    assert pdist(vectors).min() > 0.6
