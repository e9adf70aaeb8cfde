"""Histograms of oriented principal components."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from bench_plugins.learners.kernels import compute_pairwise
from bench_plugins.literature.hopc import VERTICES, compute_principal_axes, project_axes


def test_vertices_form_a_regular_dodecahedron():
    cosines = np.sort(VERTICES @ VERTICES.T)[:, ::-1]
    assert_allclose(cosines[:, :5], [[1, *[5**0.5 / 3] * 3, 1 / 3]] * 20, atol=1e-6)


def test_axes_are_the_oriented_principal_components_within_the_radius():
    # Exponential coordinates have long positive tails, which orient the axes.
    local = (np.random.default_rng(0).exponential(size=(4000, 3)) - 1) * (0.2, 0.1, 0.04)
    rotation = Rotation.random(rng=1).as_matrix()
    points = (local @ rotation + 5).astype(np.float32)
    axes, variances = compute_principal_axes(
        points, np.full((1, 3), 5, dtype=np.float32), np.array([[500, 3500]]), 0.8
    )
    neighbors = local[500:3500][np.linalg.norm(local[500:3500], axis=1) <= 0.8]
    assert len(neighbors) < 3000
    assert_allclose(variances[0], np.linalg.eigvalsh(np.cov(neighbors.T, bias=True))[::-1], 1e-3)
    assert_allclose(axes[0], rotation, atol=0.05)


def test_axis_votes_for_its_vertex_unless_it_is_ambiguous():
    axes = np.tile(VERTICES[[3, 7, 11]], (3, 1, 1))
    votes = project_axes(axes, np.array([[4, 2, 1], [4, 1.05, 1], [2.1, 2, 1]]), 1.12)
    expected = np.zeros((3, 3, 20))
    expected[:, range(3), [3, 7, 11]] = [[4, 2, 1], [4, 0, 0], [0, 0, 1]]
    assert_allclose(votes, expected.reshape(3, 60), atol=1e-5)


def test_intersection_kernel_sums_minima():
    A, B = np.random.default_rng(0).uniform(size=(2, 5, 7))
    assert_allclose(compute_pairwise("intersection", A, B), np.minimum(A[:, None], B).sum(axis=2))
