import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench_plugins.preprocessing.timeseries import (
    build_soft_windows,
    compute_fourier_pyramid,
    get_pyramid_windows,
    pool_series,
    resample_series,
    smooth_series,
)
from tests.plugins.features.oracles import get_windows


@pytest.mark.parametrize("frame_count", [1, 2, 3, 5, 16, 37])
def test_fourier_pyramid_matches_fft_of_each_window(frame_count):
    series = np.random.default_rng(frame_count).normal(size=(frame_count, 2, 3))
    expected = np.zeros((2, 3, 7, 4))
    for index, window in enumerate(get_windows(frame_count, 3)):
        spectrum = np.abs(np.fft.rfft(series[window], axis=0, norm="forward"))[:4]
        expected[:, :, index, : len(spectrum)] = np.moveaxis(spectrum, 0, -1)
    assert_allclose(compute_fourier_pyramid(series, signed_mean=False), expected, atol=1e-5)
    assert_allclose(compute_fourier_pyramid(series)[..., 0, 0], series.mean(axis=0), atol=1e-5)


def test_pyramid_windows_are_nonempty_and_cover_the_clip():
    for frame_count in range(1, 40):
        spans = get_pyramid_windows(frame_count, 4)
        assert all(start < stop for start, stop in spans)
        assert {t for span in spans[7:] for t in range(*span)} == set(range(frame_count))


@pytest.mark.parametrize(("input_length", "output_length"), [(1, 4), (5, 12), (12, 5), (4, 1)])
def test_resampling_interpolates_linearly(input_length, output_length):
    series = np.random.default_rng(0).normal(size=(input_length, 2))
    times = np.linspace(0, input_length - 1, output_length)
    expected = [np.interp(times, np.arange(input_length), column) for column in series.T]
    assert_allclose(resample_series(series, output_length).T, expected, atol=1e-5)


def test_smoothing_filters_only_the_time_axis():
    impulse = np.zeros((41, 2))
    impulse[20, 0] = 1
    blurred = smooth_series(impulse, 3)
    assert blurred[:, 0] @ (np.arange(41) - 20) ** 2 == pytest.approx(9, rel=0.01)
    assert not blurred[:, 1].any()
    assert_allclose(smooth_series(impulse, 0), impulse)


@pytest.mark.parametrize(("length", "count"), [(1, 48), (8, 48), (48, 3), (5000, 48)])
def test_soft_windows_are_normalized_and_cover_every_frame(length, count):
    weights = build_soft_windows(length, count)
    assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)
    assert weights.any(axis=0).all()
    assert_allclose(weights, weights[::-1, ::-1], atol=1e-6)


def test_pooling_a_ramp_gives_window_centers():
    means = pool_series(np.arange(100, dtype=np.float32), 10)
    assert_allclose(means[2:-2], [24.5, 34.5, 44.5, 54.5, 64.5, 74.5], atol=0.01)
