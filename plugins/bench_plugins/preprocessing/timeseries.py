"""Operations along the first axis of an array, which is time. All accept a single frame."""

from functools import lru_cache

import numpy as np


def get_pyramid_windows(frame_count: int, levels: int = 3) -> list[tuple[int, int]]:
    """Return the (start, stop) frames of the whole clip, its halves, its quarters and so on.

    Bounds are rounded outwards, so no window is empty and neighbours may share a frame.
    """
    return [
        (i * frame_count // 2**level, -(-(i + 1) * frame_count // 2**level))
        for level in range(levels)
        for i in range(2**level)
    ]


def compute_fourier_pyramid(
    series: np.ndarray, levels: int = 3, coefficients: int = 4, *, signed_mean: bool = True
) -> np.ndarray:
    """Compute the magnitudes of the lowest frequencies in each window of a temporal pyramid.

    Magnitudes are divided by the window's length, so they do not depend on the frame rate.
    Frequencies above a short window's Nyquist limit are 0.

    Parameters
    ----------
    series : ndarray of shape (frames, ...)
    levels : int
        The pyramid has 2**levels - 1 windows.
    coefficients : int
        Frequencies per window. The first is the window's mean.
    signed_mean : bool
        Keep the sign of the mean.

    Returns
    -------
    ndarray of shape (..., windows, coefficients), float32
    """
    frame_count = len(series)
    flat = np.asarray(series, dtype=np.float32).reshape(frame_count, -1)
    cosines, sines = _build_fourier_basis(frame_count, levels, coefficients)
    real, imaginary = flat.T @ cosines, flat.T @ sines
    magnitudes = np.sqrt(real * real + imaginary * imaginary)
    if signed_mean:
        magnitudes[:, ::coefficients] = real[:, ::coefficients]
    return magnitudes.reshape(*series.shape[1:], -1, coefficients)


@lru_cache(maxsize=512)
def _build_fourier_basis(frame_count: int, levels: int, coefficients: int) -> np.ndarray:
    """Return the cosines and sines of every window, as (2, frames, windows × coefficients)."""
    windows = get_pyramid_windows(frame_count, levels)
    basis = np.zeros((frame_count, len(windows), coefficients), dtype=np.complex64)
    for window, (start, stop) in enumerate(windows):
        length = stop - start
        frequency_count = min(coefficients, length // 2 + 1)
        phases = np.outer(np.arange(length), np.arange(frequency_count)) * (2 * np.pi / length)
        basis[start:stop, window, :frequency_count] = np.exp(-1j * phases) / length
    flat = basis.reshape(frame_count, -1)
    return np.stack([flat.real, flat.imag])


def resample_series(series: np.ndarray, frame_count: int) -> np.ndarray:
    """Interpolate (frames, ...) `series` linearly to (frame_count, ...) float32, ends included."""
    series = np.asarray(series, dtype=np.float32)
    times = np.linspace(0, len(series) - 1, frame_count)
    before = times.astype(int)
    after = np.minimum(before + 1, len(series) - 1)
    fraction = (times - before).astype(np.float32).reshape(-1, *[1] * (series.ndim - 1))
    return series[before] + fraction * (series[after] - series[before])


def smooth_series(series: np.ndarray, sigma: float) -> np.ndarray:
    """Filter (frames, ...) `series` with a Gaussian of `sigma` frames, in float32.

    The filter is not causal: cut a clip to its prefix before smoothing it.
    """
    from scipy.ndimage import gaussian_filter1d

    series = np.asarray(series, dtype=np.float32)
    return gaussian_filter1d(series, sigma, axis=0, mode="nearest") if sigma > 0 else series


@lru_cache(maxsize=1024)
def build_soft_windows(length: int, count: int, width: float = 0.6) -> np.ndarray:
    """Return (count, length) Gaussian windows that sum to 1; sigma is `width` bins."""
    centres = (np.arange(count)[:, None] + 0.5) * length / count - 0.5
    distances = (np.arange(length) - centres) / max(width * length / count, 0.5)
    # Far tails would be subnormal in float32, and slow down every product that they enter.
    weights = np.exp(-0.5 * distances**2) * (np.abs(distances) < 6)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def pool_series(series: np.ndarray, count: int) -> np.ndarray:
    """Average (frames, ...) `series` in `count` soft windows, giving (count, ...)."""
    flat = series.reshape(len(series), -1)
    return (build_soft_windows(len(series), count) @ flat).reshape(count, *series.shape[1:])
