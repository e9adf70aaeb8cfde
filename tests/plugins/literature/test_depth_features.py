"""The defining property of each depth feature, on videos with a known answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_plugins.features.normals import VERTICES
from bench_plugins.literature import DMMHOG, BodyHOG2, GlobalHON4D, JointHOG2
from bench_plugins.literature.actor_crop import ActorCrop, crop_actor
from bench_plugins.literature.dmm_hog import compute_motion_maps
from bench_plugins.literature.jas_hog2 import compute_overlapping_hog
from bench_plugins.preprocessing.boxes import Boxes
from tests.plugins.literature.clips import make_depth_clip


def make_slab_video(frames=6, sideways=0, nearer=0):
    """Return a slab that moves `sideways` pixels and `nearer` mm per frame."""
    video = np.zeros((frames, 240, 320), dtype=np.uint16)
    for t in range(frames):
        video[t, 80:160, 140 + sideways * t : 180 + sideways * t] = 2500 - nearer * t
    return video


@pytest.mark.parametrize("feature", [DMMHOG, GlobalHON4D, JointHOG2, BodyHOG2])
def test_background_is_ignored(feature):
    video = make_slab_video(sideways=3, nearer=20)
    with_background = np.where(
        video > 0, video, np.random.default_rng(0).integers(3500, 5000, video.shape)
    )
    with_background[:, :, :10] = 2500  # furniture as near as the person, but well to the side
    expected = feature().describe(make_depth_clip(video))
    assert expected.any()
    assert_array_equal(feature().describe(make_depth_clip(with_background)), expected)


def test_crop_contains_the_path_and_a_border():
    video = make_slab_video(sideways=3, nearer=20)
    crop = crop_actor(make_depth_clip(video))
    assert crop[1:] == (79, 139, 2400, 2500)
    assert_array_equal(crop.depth, video[:, 79:161, 139:196])


def test_motion_maps_count_changes_in_three_views():
    video = np.zeros((3, 2, 3), dtype=np.uint16)
    video[:, 0, 0] = 1000, 1200, 1230  # moves away, the second time by less than the threshold
    video[:, 1, 2] = 1000  # keeps still
    front, side, top = compute_motion_maps(
        ActorCrop(video, 0, 0, 1000, 1230), threshold=50, step=100
    )
    assert front.tolist() == [[1, 0, 0], [0, 0, 0]]
    assert side.tolist() == [[1, 0, 1], [0, 0, 0]]
    assert top.tolist() == [[1, 0, 0], [0, 0, 0], [1, 0, 0]]


def test_dmm_hog_depends_on_motion_not_on_its_order():
    video, feature = make_slab_video(sideways=3, nearer=20), DMMHOG()
    assert not feature.describe(make_depth_clip(make_slab_video())).any()
    assert_array_equal(
        feature.describe(make_depth_clip(video)), feature.describe(make_depth_clip(video[::-1]))
    )


@pytest.mark.parametrize("nearer", [40, 0, -40])
def test_hon4d_votes_around_the_normal_of_a_moving_plane(nearer):
    votes = GlobalHON4D(per_frame=40).describe(make_depth_clip(make_slab_video(nearer=nearer)))
    assert votes.shape == (4320,)
    assert votes.sum() == pytest.approx(1)
    mean = votes.reshape(3, 4, 3, 120)[1, 2, 1] @ VERTICES
    normal = np.array([0, 0, -nearer / 40, -1])
    assert mean @ normal > 0.99 * np.linalg.norm(mean) * np.linalg.norm(normal)


def test_overlapping_hog_matches_numpy_histograms():
    images = np.random.default_rng(0).normal(size=(2, 14, 14)).astype(np.float32)
    edges = np.array([1, 5, 9, 13])
    frames = np.arange(2)[:, None, None]
    tiles = Boxes(frames, edges[:-1, None], edges[1:, None], edges[:-1], edges[1:], 0, 0)
    actual = compute_overlapping_hog(images, tiles, 8)
    assert actual.shape == (2, 2, 2, 8)
    dy, dx = np.gradient(images, 0.5, axis=(1, 2))
    degrees = (np.degrees(np.arctan2(dy, dx)) + 22.5) % 360
    for image, row, column in np.ndindex(2, 2, 2):
        cell = np.s_[image, edges[row] : edges[row + 2], edges[column] : edges[column + 2]]
        expected, _ = np.histogram(degrees[cell], 8, (0, 360), weights=np.hypot(dx, dy)[cell])
        assert_allclose(actual[image, row, column], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("feature", [JointHOG2, BodyHOG2])
def test_hog2_has_temporal_gradients_only_for_moving_shapes(feature):
    still, moving = (
        feature().describe(make_depth_clip(make_slab_video(sideways=step))).reshape(-1, 8)
        for step in (0, 8)
    )
    assert still[:, [0, 4]].any()
    assert not still[:, [1, 2, 3, 5, 6, 7]].any()
    assert moving[:, [2, 6]].any()
