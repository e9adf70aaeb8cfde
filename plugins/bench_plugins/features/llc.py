"""Locality-constrained linear coding (Wang et al., CVPR 2010), pooled over time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import njit
from sklearn.base import BaseEstimator, TransformerMixin

from bench_plugins.features.llc_codes import compute_code_weights, find_nearest
from bench_plugins.preprocessing.timeseries import get_pyramid_windows
from bench_plugins.solvers.parallel import map_in_threads

_BATCH_FRAMES = 512


@dataclass(eq=False, repr=False)
class PooledLLC(TransformerMixin, BaseEstimator):
    """LLC-code each frame on a k-means codebook per part, and max-pool over a temporal pyramid.

    Takes (frames, parts, values) arrays and returns (clips, parts × windows × words) float32.
    """

    words: int = 100
    neighbours: int = 5
    levels: int = 3
    samples: int = 2000
    iterations: int = 5
    random_state: int | None = None

    def fit(self, X: Sequence[np.ndarray], y: Any = None) -> Self:
        rng = np.random.default_rng(self.random_state)
        sample = _sample_frames(X, self.samples, rng)
        parts = range(sample.shape[1])
        initial_indices = [np.resize(rng.permutation(len(sample)), self.words) for _ in parts]

        def fit_codebook(part: int) -> np.ndarray:
            points = sample[:, part].astype(np.float32)
            return fit_k_means(points, points[initial_indices[part]], self.iterations)

        self.codebooks_ = np.stack(map_in_threads(fit_codebook, parts))
        return self

    def transform(self, X: Sequence[np.ndarray]) -> np.ndarray:
        grams = self.codebooks_ @ self.codebooks_.transpose(0, 2, 1)
        pooled = [self._pool_batch(batch, grams) for batch in _iter_batches(X)]
        return np.concatenate(pooled).reshape(len(X), -1)

    def _pool_batch(self, clips: list[np.ndarray], grams: np.ndarray) -> np.ndarray:
        """Return (clips, parts, windows × words). Batching makes the matrix products efficient."""
        frames = np.concatenate(clips)
        starts = np.cumsum([0, *map(len, clips[:-1])])
        windows = np.array([get_pyramid_windows(len(clip), self.levels) for clip in clips])
        spans = (windows + starts[:, None, None]).reshape(-1, 2)
        # Resampling repeats frames, and a repeat cannot change a maximum, so each is coded once.
        distinct, codes_by_frame = _find_distinct_frames(frames)
        spans = codes_by_frame[spans - [0, 1]] + [0, 1]
        ranks = tuple(range(min(self.neighbours, self.words)))

        def pool_part(part: int) -> np.ndarray:
            points, gram = _gather_points(frames, distinct, part), grams[part]
            products = points @ self.codebooks_[part].T
            nearest = find_nearest(products, gram, ranks)
            weights = compute_code_weights(products, np.vecdot(points, points), gram, nearest)
            return _max_pool(nearest, weights, spans, self.words).reshape(len(clips), -1)

        return np.stack(map_in_threads(pool_part, range(len(grams))), axis=1)


def fit_k_means(points: np.ndarray, initial_centers: np.ndarray, iterations: int) -> np.ndarray:
    """Return the centers after Lloyd iterations. An empty cluster keeps its center."""
    centers = initial_centers.copy()
    for _ in range(iterations):
        assignments = (points @ centers.T - np.vecdot(centers, centers) / 2).argmax(axis=1)
        _update_centers(centers, points, assignments)
    return centers


def _iter_batches(clips: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Yield consecutive clips, with at least `_BATCH_FRAMES` frames in all but the last batch."""
    batch = []
    for index in range(len(clips)):
        batch.append(clips[index])
        if sum(map(len, batch)) >= _BATCH_FRAMES or index == len(clips) - 1:
            yield batch
            batch = []


def _sample_frames(clips: Sequence[np.ndarray], count: int, rng: np.random.Generator) -> np.ndarray:
    """Return about `count` frames, equally many per clip so that long clips do not dominate."""
    clip_indices = np.sort(rng.permutation(len(clips))[:count])
    frames_per_clip = -(-count // len(clip_indices))
    sampled_clips = (clips[int(index)] for index in clip_indices)
    return np.concatenate(
        [clip[rng.permutation(len(clip))[:frames_per_clip]] for clip in sampled_clips]
    )


@njit(cache=True, nogil=True)
def _update_centers(centers: np.ndarray, points: np.ndarray, assignments: np.ndarray) -> None:
    counts = np.zeros(len(centers), dtype=np.int64)
    for i in range(len(points)):
        center, point = centers[assignments[i]], points[i]
        counts[assignments[i]] += 1
        rate = np.float32(1 / counts[assignments[i]])
        for k in range(len(center)):
            center[k] += rate * (point[k] - center[k])


def _find_distinct_frames(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first index of each run of equal frames, and each frame's run."""
    is_new = np.append(True, (frames[1:] != frames[:-1]).any(axis=(1, 2)))
    return np.flatnonzero(is_new), np.cumsum(is_new) - 1


@njit(cache=True, nogil=True)
def _gather_points(frames: np.ndarray, indices: np.ndarray, part: int) -> np.ndarray:
    points = np.empty((len(indices), frames.shape[2]), dtype=np.float32)
    for i in range(len(indices)):
        source, point = frames[indices[i], part], points[i]
        for k in range(len(point)):
            point[k] = source[k]
    return points


@njit(cache=True, nogil=True)
def _max_pool(
    nearest: np.ndarray, weights: np.ndarray, spans: np.ndarray, codeword_count: int
) -> np.ndarray:
    """Return each codeword's largest weight in each span of points: (spans, codewords)."""
    maxima = np.zeros((len(spans), codeword_count), dtype=np.float32)
    for span in range(len(spans)):
        row, start, stop = maxima[span], spans[span, 0], spans[span, 1]
        for rank in range(len(nearest)):
            codewords, values = nearest[rank, start:stop], weights[rank, start:stop]
            for i in range(len(codewords)):
                row[codewords[i]] = max(row[codewords[i]], np.float32(values[i]))
    return maxima
