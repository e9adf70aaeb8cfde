"""The compiled part norm and its prox, against NumPy and the optimality conditions."""

import numpy as np
import pytest

from bench_plugins.solvers.blocks import Blocks
from bench_plugins.solvers.norms import apply_part_prox, compute_part_norms

PARTS = np.repeat([0, 1, 2], [40, 1, 59])
MODALITIES = np.repeat([0, 1, 2, 1, 0, 2], [3, 17, 20, 1, 9, 50])
BLOCKS = Blocks.from_labels(PARTS, MODALITIES)


def compute_reference_norms(W, p):
    def compute_block_norm(j, m):
        return np.sum(np.abs(W[:, (j == PARTS) & (m == MODALITIES)]) ** p, axis=1) ** (1 / p)

    return np.array(
        [np.linalg.norm([compute_block_norm(j, m) for m in range(3)], axis=0) for j in range(3)]
    ).T


def make_weights(dtype):
    rng = np.random.default_rng(0)
    V = rng.standard_t(3, size=(30, 100)) * np.geomspace(0.01, 100, 30)[:, None]
    V[::2, 3:20] = 0
    V[::3, 50:] *= 1e-3
    return V.astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("p", [4 / 3, 2.0, 4.0, 6.0, 30.0])
def test_part_norms_match_numpy(p, dtype):
    V = make_weights(dtype)
    norms = compute_part_norms(V, BLOCKS.edges, BLOCKS.part_starts, p)
    np.testing.assert_allclose(norms, compute_reference_norms(V.astype(float), p), rtol=1e-5)


@pytest.mark.parametrize(("dtype", "precision"), [(np.float32, 2e-3), (np.float64, 1e-7)])
@pytest.mark.parametrize("p", [2.0, 2.5, 4.0, 6.0, 30.0])
def test_prox_residual_is_a_subgradient(p, dtype, precision):
    V = make_weights(dtype)
    W, multipliers, block_fractions = np.empty_like(V), np.zeros((30, 3)), np.zeros((30, 6))
    for t in (2.0, 20.0, 0.5):  # the later calls start from stale scalars
        apply_part_prox(V, BLOCKS.edges, BLOCKS.part_starts, t, p, multipliers, block_fractions, W)
        subgradient, prox = (V - W).astype(float) / t, W.astype(float)
        assert (compute_reference_norms(subgradient, p / (p - 1)) <= 1 + precision).all()
        aligned = np.add.reduceat(subgradient * prox, BLOCKS.part_edges[:-1], axis=1)
        np.testing.assert_allclose(aligned, compute_reference_norms(prox, p), rtol=precision)
