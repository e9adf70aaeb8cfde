"""Orderlets and their boosted stumps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench_plugins.literature.orderlet import (
    OrderletBoost,
    OrderletPrimitives,
    count_firing_frames,
    get_primitive_groups,
)
from bench_plugins.literature.stumps import boost_stumps, find_stumps
from bench_plugins.preprocessing.skeleton import estimate_body_size
from tests.plugins.literature.clips import get_action_clip, make_skeleton_clip, make_standing_pose


def make_ordered_clips(seed):
    """Return clips in which only class 1 has primitive 4 below both 1 and 2."""
    random, labels = np.random.default_rng(seed), np.arange(60) % 2
    clips = np.full((60, 32, 6), 2, dtype=np.float32)
    orders = np.array([[1, 4, 2], [4, 1, 2], [2, 4, 1], [4, 2, 1]])
    for index, clip in enumerate(clips):
        clip[:, orders[index % 4]] = np.sort(random.uniform(size=(32, 3)))
    return list(clips), labels


def test_response_counts_frames_where_the_marked_primitive_is_smallest():
    clips = np.random.default_rng(0).normal(size=(3, 32, 6)).astype(np.float32)
    orderlets = np.array([[0, 1, 2], [5, 3, 3], [2, 4, 0]])
    expected = [(clips[..., members].argmin(axis=2) == 0).sum(axis=1) for members in orderlets]
    assert count_firing_frames(clips, orderlets).tolist() == np.array(expected).tolist()


def test_scores_depend_only_on_the_order_of_primitives():
    model = OrderletBoost(size=3).fit(*make_ordered_clips(0))
    clips, labels = make_ordered_clips(1)
    assert model.score(clips, labels) == 1
    assert [4, 1, 2] in model.orderlets_.tolist() or [4, 2, 1] in model.orderlets_.tolist()
    distorted = [np.exp(3 * clip) + index for index, clip in enumerate(clips)]
    assert_allclose(model.decision_function(distorted), model.decision_function(clips))


@pytest.mark.parametrize(
    ("person_count", "multiscale", "expected"),
    [
        (1, False, [105, 45, 15]),
        (2, False, [105, 45, 15, 105, 45, 15, 84]),
        (1, True, [105, 45, 75]),
        (2, True, [105, 45, 75, 105, 45, 75, 84]),
    ],
)
def test_groups_are_the_kinds_of_primitive(person_count, multiscale, expected):
    clip = get_action_clip()
    feature = OrderletPrimitives(multiscale, person_count=person_count)
    value_count = feature.describe(clip).shape[1]
    assert list(map(len, get_primitive_groups(clip.joints, value_count))) == expected
    assert len(get_primitive_groups(clip.joints, value_count + 1)) == 1


@pytest.mark.parametrize(
    ("multiscale", "frame", "elapsed_frames"),
    [(False, 20, [3]), (True, 20, [1, 2, 4, 8, 20]), (True, 5, [1, 2, 4, 5, 5])],
)
def test_motion_at_constant_speed_is_proportional_to_the_lag(multiscale, frame, elapsed_frames):
    positions = make_standing_pose(32)
    positions[..., 0] += 0.1 * np.arange(32)[:, None]
    clip = make_skeleton_clip(positions)
    motions = OrderletPrimitives(multiscale).describe(clip)[frame, 150:]
    expected = 0.1 * np.repeat(elapsed_frames, 15) / estimate_body_size(clip)
    assert_allclose(motions, expected, rtol=0.03)


def test_stump_has_the_largest_edge_of_any_threshold():
    random = np.random.default_rng(0)
    responses, weights = random.integers(0, 9, (20, 15), dtype=np.uint8), random.normal(size=15)
    for row, threshold, edge in zip(responses, *find_stumps(responses, weights, 9), strict=True):
        assert edge == pytest.approx(np.where(row > threshold, 1, -1) @ weights)
        edges = [np.where(row > level, 1, -1) @ weights for level in range(9)]
        assert abs(edge) == pytest.approx(np.abs(edges).max())


def test_boosting_learns_a_majority_that_no_stump_can():
    responses = np.indices((2, 2, 2), dtype=np.uint8).reshape(3, -1)
    is_class = responses.sum(axis=0) >= 2
    scores = np.take_along_axis(boost_stumps(responses, is_class, 2, 3), responses, 1).sum(axis=0)
    assert list(scores > 0) == list(is_class)
