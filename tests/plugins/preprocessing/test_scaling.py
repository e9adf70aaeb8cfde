import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_plugins.preprocessing.scaling import ModalityScaler


def test_transform_uses_training_statistics():
    train, test = np.random.default_rng(0).normal(size=(2, 30, 5)) * [1, 10, 100, 0.1, 1]
    roots, test_roots = (np.sign(rows) * np.sqrt(np.abs(rows)) for rows in (train, test))
    divisor = roots.std(axis=0) + 0.2 * roots.std(axis=0).mean()
    length = np.sqrt((((roots - roots.mean(axis=0)) / divisor) ** 2).sum(axis=1).mean())
    scaler = ModalityScaler(power=0.5, damping=0.2, weight=3)
    scaled = scaler.fit_transform(train)
    assert (scaled**2).sum(axis=1).mean() == pytest.approx(9, rel=1e-5)
    assert_array_equal(scaler.transform(train), scaled)
    expected = 3 * (test_roots - roots.mean(axis=0)) / divisor / length
    assert_allclose(scaler.transform(test), expected, atol=1e-5)


@pytest.mark.parametrize("row_count", [1, 7])
def test_constant_training_column_is_ignored(row_count):
    train = np.column_stack([np.full(row_count, 0.1), np.arange(row_count)])
    scaled = ModalityScaler(damping=0).fit(train).transform([[5, 3]])
    assert scaled[0, 0] == 0
    assert np.isfinite(scaled).all()


def test_input_is_not_modified():
    rows = np.arange(6, dtype=np.float32).reshape(3, 2)
    ModalityScaler(power=1).fit(rows).transform(rows)
    assert_array_equal(rows.ravel(), np.arange(6))
