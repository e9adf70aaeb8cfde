import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans

from bench_plugins.features.llc import PooledLLC, fit_k_means
from bench_plugins.features.llc_codes import RIDGE
from tests.plugins.features import oracles


@pytest.fixture(scope="module")
def clips():
    rng = np.random.default_rng(0)
    lengths = [1, 2, 7, 300, 280, 33]  # more frames than one batch holds
    return [rng.integers(-127, 128, (frames, 3, 24), dtype=np.int8) for frames in lengths]


@pytest.mark.parametrize(("neighbours", "levels"), [(1, 1), (5, 3), (12, 2)])
def test_pooled_codes_match_numpy(clips, neighbours, levels):
    coder = PooledLLC(12, neighbours, levels, random_state=0).fit(clips)
    expected = oracles.pool_llc_codes(clips, coder.codebooks_, neighbours, RIDGE, levels)
    assert_allclose(coder.transform(clips), expected, atol=2e-3)


def test_k_means_matches_scikit_learn():
    points = np.random.default_rng(0).normal(size=(200, 6)).astype(np.float32)
    reference = KMeans(5, init=points[:5], n_init=1, max_iter=4, tol=0).fit(points)
    assert_allclose(fit_k_means(points, points[:5], 4), reference.cluster_centers_, atol=1e-5)


def test_repeated_frames_match_numpy_across_clip_boundaries(clips):
    coder = PooledLLC(12, random_state=0).fit(clips)
    repeated = [clips[2][[0, 0, 0, 1, 2, 2, 3]], clips[2][[3, 3, 4]], clips[2][[4]]]
    expected = oracles.pool_llc_codes(repeated, coder.codebooks_, 5, RIDGE, 3)
    assert_allclose(coder.transform(repeated), expected, atol=2e-3)


def test_codes_are_independent_of_the_batch(clips):
    coder = PooledLLC(12, random_state=0).fit(clips[3:])
    assert_allclose(coder.transform(clips[2:3])[0], coder.transform(clips)[2], atol=1e-4)


def test_random_state_determines_codebooks(clips):
    first, again, other = (PooledLLC(12, random_state=s).fit(clips).codebooks_ for s in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("value", [0, 127])
def test_fit_on_a_single_frame(value):
    clips = [np.full((1, 2, 675), value, dtype=np.int8)]
    codes = PooledLLC(levels=1, random_state=0).fit_transform(clips).reshape(2, 100)
    assert_allclose(codes.sum(axis=1), 1, atol=1e-4)
