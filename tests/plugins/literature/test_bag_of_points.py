"""The bag of 3D points and its action graph."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import norm

from bench_plugins.literature.bag_of_points import (
    ActionGraph,
    compute_hausdorff_distances,
    sample_outline,
)


def make_point_clips(seed):
    """Return clips of the same three postures, in one order for each class."""
    random, labels = np.random.default_rng(seed), np.arange(8) % 2
    postures = [np.repeat([0, 1, 2] if y else [2, 1, 0], random.integers(2, 5, 3)) for y in labels]
    clips = [np.tile(np.eye(3)[indices], 6) for indices in postures]
    return [np.float32(clip + random.normal(0, 0.05, clip.shape)) for clip in clips], labels


def test_points_are_evenly_spaced_on_the_outline():
    points = np.mgrid[-1:1:0.02, -1:1:0.02].reshape(2, -1).T.astype(np.float32)
    disc = points[np.linalg.norm(points, axis=1) < 1]
    x, y = disc[sample_outline(disc, 8)].T
    assert np.hypot(x, y).min() > 0.9
    assert_allclose(np.diff(np.sort(np.arctan2(y, x))), np.pi / 4, atol=0.1)


def test_hausdorff_distances_match_brute_force():
    frames = np.random.default_rng(0).normal(size=(5, 7, 3)).astype(np.float32)
    directed = np.array([[cdist(a, b).min(axis=1).mean() for b in frames] for a in frames])
    assert_allclose(compute_hausdorff_distances(frames), np.maximum(directed, directed.T), 1e-5)


def test_transitions_separate_classes_that_share_their_postures():
    model = ActionGraph(postures=3, components=2, random_state=0).fit(*make_point_clips(0))
    assert model.score(*make_point_clips(1)) == 1


def test_score_equals_viterbi_log_likelihood():
    model = ActionGraph(postures=3, components=1, evidence=2, random_state=0)
    model.fit(*make_point_clips(0))
    variances = -0.5 / model.mixtures_[0, :, 4:]
    means = model.mixtures_[0, :, 1:4] * variances
    points = np.eye(3, dtype=np.float32)[[0, 2, 1, 1]]
    emissions = 2 * np.maximum(norm.logpdf(points[:, None], means, variances**0.5).sum(axis=2), -10)
    for label, score in enumerate(model._compute_scores([np.tile(points, 6)])[0]):
        priors, transitions = model.log_priors_[label], model.log_transitions_[label]
        best = max(
            priors[path[0]]
            + transitions[path[:-1], path[1:]].sum()
            + emissions[range(4), path].sum()
            for path in product(range(3), repeat=4)
        )
        assert score == pytest.approx(best / 4, abs=1e-3)
