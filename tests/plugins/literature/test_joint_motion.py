"""The frame-level feature of MMTW and DL-GSGC."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench_plugins.literature.joint_motion import JointMotion
from bench_plugins.preprocessing.skeleton import estimate_body_size
from tests.plugins.clips import make_partial_clip
from tests.plugins.literature.clips import make_skeleton_clip, make_standing_pose


def test_bone_directions_are_weighted_unit_vectors_from_parent_to_child():
    clip = make_skeleton_clip(positions := make_standing_pose(24))
    vectors = JointMotion(posture=1, bones=0.3).describe(clip).reshape(24, 3, -1, 3)
    for (parent, child), direction in zip(clip.bones, vectors[0, 0, 20:], strict=True):
        bone = positions[0, child] - positions[0, parent]
        assert_allclose(direction, 0.3 * bone / np.linalg.norm(bone), atol=1e-4)


def test_only_the_trajectory_shows_a_translation():
    positions = make_standing_pose(24)
    positions[..., 0] += 0.1 * np.arange(24)[:, None]
    clip = make_skeleton_clip(positions)
    path, velocities, _ = JointMotion(trajectory=2).describe(clip)[12].reshape(3, 21, 3)
    step = 2 * 0.1 / estimate_body_size(clip)
    assert_allclose(path[20], [(12 - 11.5) * step, 0, 0], atol=1e-4)
    assert_allclose(velocities[20], [24 / 6 * step, 0, 0], atol=1e-4)
    assert_allclose(velocities[:20], 0, atol=1e-4)


@pytest.mark.parametrize("standardize", [False, True])
def test_encoder_uses_the_training_frames_statistics(standardize):
    clips = np.random.default_rng(0).normal(1, [1, 5, 20], (4, 6, 3)).astype(np.float32)
    values = np.sign(clips) * np.abs(clips) ** 0.7 if standardize else clips
    expected, deviations = values[3] - values[:3].mean(axis=(0, 1)), values[:3].std(axis=(0, 1))
    if standardize:
        expected /= deviations + deviations.mean()
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    encoder = JointMotion(standardize=standardize).encoder().fit(list(clips[:3]))
    assert_allclose(encoder.transform([clips[3]])[0], expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["arms", "hand", "points", "joint"])
def test_bones_and_trajectory_accept_a_partial_skeleton(kind):
    descriptor = JointMotion(bones=0.3, trajectory=2).describe(make_partial_clip(kind))
    assert descriptor.dtype == np.float32
    assert np.isfinite(descriptor).all()
