import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench_plugins.solvers.projection import PartProjection


@pytest.mark.parametrize("shape", [(50, 12), (6, 40)], ids=["tall", "wide"])
def test_components_with_the_most_variance_are_kept(shape):
    rng = np.random.default_rng(0)
    parts = np.arange(shape[1]) % 3
    X = rng.normal(size=shape) * np.array([1, 1e-3, 2])[parts] + 5
    mean = X.mean(axis=0)
    projection = PartProjection.fit(X, parts, mean, component_count=5)
    coordinates = projection.transform(X, mean)
    singular_values = [np.linalg.svdvals((X - mean)[:, parts == part]) for part in range(3)]
    expected = np.sort(np.concatenate(singular_values))[-5:]
    assert_allclose(np.sort(np.linalg.norm(coordinates, axis=0)), expected)
    weights = rng.normal(size=(2, 5))
    coef = projection.expand_weights(weights)
    assert_allclose((X - mean) @ coef.T, coordinates @ weights.T, atol=1e-12)
    assert_allclose(np.linalg.norm(coef), np.linalg.norm(weights))
    assert not coef[:, parts == 1].any()
