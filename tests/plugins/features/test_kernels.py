import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_plugins.features.lop import count_slice_occupancy
from bench_plugins.features.normals import FACING_VERTICES, VERTICES, compute_normal_histograms
from bench_plugins.preprocessing.boxes import Boxes
from tests.plugins.features import oracles


def make_depth_video(values):
    depth = np.array(values, dtype=np.uint16)
    depth.flags.writeable = False  # as in a clip, so that the kernels compile once
    return depth


def make_scene(seed):
    """Rough depth with holes, and boxes that may be empty or leave the image."""
    rng = np.random.default_rng(seed)
    shape = (seed % 4 + 1, 24, 32)
    depth = make_depth_video(rng.integers(90, 160, shape) * (rng.random(shape) > 0.3))
    top, left = rng.integers(-12, 34, (2, 60))
    height, width = rng.integers(0, 20, (2, 60))
    near = rng.integers(-20, 150, 60)
    far = near + rng.integers(21, 150, 60)
    frame = rng.integers(0, len(depth), 60)
    return depth, Boxes(frame, top, top + height, left, left + width, near, far)


@pytest.mark.parametrize("seed", range(8))
def test_slice_counts_match_numpy(seed):
    depth, boxes = make_scene(seed)
    counts = count_slice_occupancy(depth, boxes, seed + 1)
    assert counts.any()
    assert_array_equal(counts, oracles.count_slice_occupancy(depth, boxes, seed + 1))


@pytest.mark.parametrize("seed", range(8))
def test_normal_histograms_match_numpy(seed):
    depth, boxes = make_scene(seed)
    options = {"per_pixel": 7, "per_frame": 12, "stride": seed % 3 + 1}
    votes = compute_normal_histograms(depth, boxes, **options)
    assert votes.any()
    assert_allclose(
        votes, oracles.compute_normal_histograms(depth, boxes, VERTICES, **options), atol=1e-4
    )


def test_vertices_form_the_600_cell():
    cosines = VERTICES @ VERTICES.T
    assert VERTICES.shape == (120, 4)
    assert_allclose(np.diag(cosines), 1, atol=1e-6)
    assert_array_equal(np.isclose(cosines, np.cos(np.pi / 5)).sum(axis=1), 12)
    assert_array_equal((cosines > 0.81).sum(axis=1), 1)
    assert len(FACING_VERTICES) == 75


def test_moving_plane_votes_only_for_its_normal():
    t, row, column = np.indices((3, 8, 8))
    depth = make_depth_video(2000 + 10 * column - 10 * row + 10 * t)
    votes = compute_normal_histograms(depth, Boxes(1, 0, 8, 0, 8, 1000, 3000))
    (voted,) = VERTICES[votes > 1e-4]
    assert_array_equal(voted, [0.5, -0.5, 0.5, -0.5])
    assert votes.sum() == pytest.approx(36 * (1 - np.cos(np.pi / 5)), rel=1e-4)


def test_single_pixel_image_has_no_normals():
    assert not compute_normal_histograms(
        make_depth_video([[[900]]]), Boxes(0, -5, 5, -5, 5, 0, 2000)
    ).any()
