from copy import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from bench_plugins.preprocessing.skeleton import estimate_body_size, normalize_pose
from tests.plugins.clips import generate_clip, make_partial_clip, make_untracked_clip, replace_clip


@pytest.fixture(scope="module")
def clip():
    return generate_clip(depth=False)[0]


@pytest.mark.parametrize("position", ["frame", "clip"])
def test_pose_is_invariant_to_position_and_size(clip, position):
    moved = normalize_pose(
        replace_clip(clip, positions=clip.pose() * 1.3 + [1, -2, 3]), position=position
    )
    original = normalize_pose(clip, position=position)
    assert_allclose(moved.pose, original.pose, atol=1e-5)
    assert moved.size == pytest.approx(1.3 * original.size, rel=1e-5)


@pytest.mark.parametrize(("heading", "tolerance"), [("frame", 1e-5), ("clip", 0.02)])
@pytest.mark.parametrize("angle", [0.4, -2.0, np.pi])
def test_pose_is_invariant_to_heading(clip, heading, tolerance, angle):
    rotated = replace_clip(
        clip, positions=clip.pose() @ Rotation.from_euler("y", angle).as_matrix()
    )
    body, original = normalize_pose(rotated, heading=heading), normalize_pose(clip, heading=heading)
    assert_allclose(body.pose, original.pose, atol=tolerance)
    assert_allclose(np.cos(body.heading - original.heading - angle), 1, atol=1e-5)


def test_origin_is_hip_center_and_x_runs_left_to_right(clip):
    joints = ["hip_center", "left_shoulder", "left_hip", "right_shoulder", "right_hip"]
    pose = normalize_pose(clip, joints, heading="frame").pose
    lateral_axis = pose[:, 3:].sum(axis=1) - pose[:, 1:3].sum(axis=1)
    assert not pose[:, 0].any()
    assert (lateral_axis[:, 0] > 0).all()
    assert_allclose(lateral_axis[:, 2], 0, atol=1e-5)


def test_removal_none_only_scales(clip):
    body = normalize_pose(clip, position="none", heading="none")
    assert_allclose(body.pose * body.size, clip.pose(), rtol=1e-5)


def test_first_makes_normalization_causal(clip):
    full_length, prefix = (
        normalize_pose(source, position="clip", first=3) for source in (clip, clip.cut(4))
    )
    assert_allclose(prefix.pose, full_length.pose[:4], atol=1e-6)


def test_planar_skeleton_is_not_rotated(clip):
    planar = replace_clip(clip, positions=clip.pose()[..., :2] * [-1, 1])
    assert_allclose(normalize_pose(planar).pose, normalize_pose(planar, heading="none").pose)


def test_untracked_clip_has_zero_pose_and_unit_size(clip):
    assert estimate_body_size(make_untracked_clip(clip)) == 1
    assert not normalize_pose(make_untracked_clip(clip)).pose.any()


@pytest.mark.parametrize("kind", ["arms", "hand", "points"])
def test_partial_skeleton_is_invariant_to_position_and_size(kind):
    clip = make_partial_clip(kind)
    pose = normalize_pose(clip).pose
    moved = replace(clip, positions=3 * clip.positions + [1, -2, 3])
    assert_allclose(normalize_pose(moved).pose, pose, atol=1e-4)
    assert 0.05 < pose.std(axis=1).max() < 1


def test_arms_are_centered_and_rotated_by_the_shoulders():
    clip = make_partial_clip("arms")
    pose = normalize_pose(clip, ["left_shoulder", "right_shoulder"], heading="frame").pose
    assert_allclose(pose.sum(axis=1), 0, atol=1e-5)
    assert_allclose(pose[..., 2], 0, atol=1e-5)


def test_declared_graph_is_centered_on_its_root():
    assert not normalize_pose(make_partial_clip("hand")).pose[:, 0].any()
