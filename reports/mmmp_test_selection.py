"""A diagnostic: the accuracy that `mmmp` would report if its settings were chosen on test subjects.

It fits outside the harness, so nothing here is logged as a result or can become a default.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

import bench_core
from bench_core import Feature, Layout
from bench_core.descriptors.encoder import encode_descriptors, fit_encoder
from bench_core.results import Result, SplitInfo
from bench_plugins.features import LOP, LocalHON4D, SkeletonFTP
from bench_plugins.learners import MMMP

HON4D_WEIGHTS = (1, 3)
STRENGTHS = (0.1, 0.03, 0.01)


def iter_feature_sets() -> Iterator[list[Feature]]:
    """Yield every combination of the paper's setting and ours, for the four feature settings."""
    boxes = [LOP(), LOP(cell=32, perspective=False)]
    for pace, frames, centring, lop in product((0.8, 0), (32, None), (0.7, 0), boxes):
        hon4d = LocalHON4D(pace=pace, frames=frames, centring=centring)
        yield [SkeletonFTP(pace=pace), replace(lop, pace=pace), hon4d]


def score_candidates_on_test_subjects(results: Sequence[Result]) -> np.ndarray:
    """Return the (results, candidates) test accuracy of each candidate on each result's splits.

    The results must be on MSR Action3D with `all_clips`; only their splits and labels are used.
    """
    dataset = bench_core.load_dataset("msr-action3d", settings={"dataset.all_clips": True})
    features = {repr(each): each for candidate in iter_feature_sets() for each in candidate}
    descriptors = {
        clip_id: {key: feature.describe(clip) for key, feature in features.items()}
        for clip_id, clip in zip(dataset.ids, dataset.clips, strict=True)
    }

    def score_split(result: Result, split: SplitInfo) -> Iterator[float]:
        train, test = ([result.clips[i] for i in subset] for subset in (split.train, split.test))

        @cache
        def encode_feature(key: str) -> tuple[np.ndarray, np.ndarray, Layout]:
            feature = features[key]
            encoder, X = fit_encoder(feature, [descriptors[c.id][key] for c in train], seed=0)
            X_test = encode_descriptors(feature, encoder, [descriptors[c.id][key] for c in test])
            return X, X_test, feature.layout(dataset.joints, X.shape[1])

        for candidate, weight in product(iter_feature_sets(), HON4D_WEIGHTS):
            blocks, test_blocks, layouts = zip(
                *map(encode_feature, map(repr, candidate)), strict=True
            )
            layout = Layout.concatenate(layouts)
            scales = np.where(layout.modalities == LocalHON4D.modality, weight, 1).astype("float32")
            X, X_test = np.hstack(blocks) * scales, np.hstack(test_blocks) * scales
            for strength in STRENGTHS:
                model = MMMP(strength=strength).fit(X, [clip.label for clip in train], layout)
                yield model.score(X_test, [clip.label for clip in test])

    by_result = [[list(score_split(result, s)) for s in result.splits] for result in results]
    return np.array([np.mean(by_split, axis=0) for by_split in by_result])
