"""Maximum-margin temporal warping."""

from itertools import combinations, pairwise

import numpy as np
import pytest

from bench_plugins.literature.mmtw import MMTW, find_best_alignments


@pytest.mark.parametrize("max_shift", [0, 1, 2, 9])
def test_alignment_is_the_best_split_within_the_band(max_shift):
    responses = np.random.default_rng(0).normal(size=(3, 2, 4, 9)).astype(np.float32)
    scores, bounds = find_best_alignments(responses, max_shift)
    splits = [
        (0, *inner, 9)
        for inner in combinations(range(1, 9), 3)
        if np.abs(np.subtract(inner, (2, 4, 6))).max() <= max_shift
    ]
    for index in np.ndindex(3, 2):
        score, split = max(
            (sum(row[a:b].mean() for row, (a, b) in zip(responses[index], pairwise(s))), s)  # noqa: B905
            for s in splits
        )
        assert scores[index] == pytest.approx(score, abs=1e-5)
        assert tuple(bounds[index]) == split


def test_zero_templates_align_uniformly():
    _, bounds = find_best_alignments(np.zeros((1, 1, 4, 12), dtype=np.float32), 3)
    assert list(bounds[0, 0]) == [0, 3, 6, 9, 12]


def test_warping_separates_an_order_that_uniform_steps_cannot():
    def make_clips(seed):
        random, labels = np.random.default_rng(seed), np.arange(60) % 2
        clips = random.normal(0, 0.02, (60, 20, 3)).astype(np.float32)
        for clip, label in zip(clips, labels, strict=True):
            start = random.integers(2, 15)
            clip[start + label, 0] = clip[start + 1 - label, 1] = 1
        return list(clips), labels

    warped, uniform = (
        MMTW(steps=4, band=band, strength=0.01, random_state=0).fit(*make_clips(0))
        for band in (1, 0)
    )
    assert warped.score(*make_clips(1)) > 0.85
    assert uniform.score(*make_clips(1)) < 0.7
