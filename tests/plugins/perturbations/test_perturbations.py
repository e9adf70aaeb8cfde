from copy import replace

import numpy as np
import pytest

from bench_core import Clip
from bench_plugins.datasets.synthetic.dataset import Synthetic
from bench_plugins.perturbations import register_perturbations

PERTURBATIONS = register_perturbations()


@pytest.fixture(scope="module")
def clip():
    dataset = Synthetic(subjects=2, classes=2, takes=1, frames=20)
    return dataset.load(dataset.list(None).records[0])


def apply_perturbation(name, clip, strength, seed=0):
    return PERTURBATIONS[name]().apply(clip, strength, np.random.default_rng(seed))


def are_clips_equal(first, second):
    names = ("positions", "tracked", "pixels", "depth")
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in names)


def measure_silhouette_overlap(clip):
    columns, rows = clip.pose_pixels().round().astype(int).transpose(2, 0, 1)
    _, row_count, column_count = clip.depth.shape
    frames = np.arange(clip.frames)[:, None]
    readings = clip.depth[frames, rows.clip(0, row_count - 1), columns.clip(0, column_count - 1)]
    return np.mean(np.abs(readings / 1000 - clip.pose()[..., 2]) < 0.3)


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_zero_strength_is_identity_and_others_are_seeded(name, clip):
    assert are_clips_equal(apply_perturbation(name, clip, 0), clip)
    strength = PERTURBATIONS[name].strengths[-1]
    perturbed = apply_perturbation(name, clip, strength)
    assert not are_clips_equal(perturbed, clip)
    assert are_clips_equal(perturbed, apply_perturbation(name, clip, strength))
    if not PERTURBATIONS[name].changes_skeleton:
        np.testing.assert_array_equal(perturbed.positions, clip.positions)


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_single_frame_and_custom_joints(name, clip):
    bare = Clip(clip.positions[:, :1, :3], "abc", bones=[("a", "b"), ("b", "c")])
    for original in (clip.cut(1), bare):
        assert np.isfinite(
            apply_perturbation(name, original, PERTURBATIONS[name].strengths[-1]).pose()
        ).all()


def test_jitter_has_stated_deviation_in_metres_and_scales_with_2d_body(clip):
    offsets = (apply_perturbation("joint-jitter", clip, 0.03).positions - clip.positions)[
        clip.tracked
    ]
    assert offsets.std() == pytest.approx(0.03, rel=0.1)
    planar = Clip(200 * clip.pose()[..., :2], clip.joints)
    offsets = apply_perturbation("joint-jitter", planar, 0.03).positions - planar.positions
    assert offsets[..., :2].std() == pytest.approx(200 * 0.03, rel=0.25)


@pytest.mark.parametrize("name", ["joint-loss", "limb-loss", "frame-drop"])
def test_lost_joints_are_untracked_and_filled_near_body(name, clip):
    perturbed = apply_perturbation(name, clip, 50)
    assert perturbed.tracked.sum() < clip.tracked.sum()
    assert perturbed.pose()[..., 2].min() > 1


def test_joint_loss_is_nested_across_severities(clip):
    clip = replace(clip, positions=clip.pose()[None], tracked=None)
    mild, severe = (
        apply_perturbation("joint-loss", clip, value).tracked[0, 0] for value in (10, 30)
    )
    assert ((~mild).sum(), (~severe).sum()) == (2, 6)
    assert not (severe & ~mild).any()


def test_camera_angle_rotates_rigidly_and_keeps_joints_on_depth(clip):
    rotated = apply_perturbation("camera-angle", clip, 30)
    before, after = (
        np.diff(c.pose(["left_hip", "right_hip"])[0], axis=0)[0] for c in (clip, rotated)
    )
    assert np.linalg.norm(after) == pytest.approx(np.linalg.norm(before), rel=1e-4)
    turn = np.angle(complex(after[0], after[2]) / complex(before[0], before[2]), deg=True)
    assert abs(turn) == pytest.approx(30, abs=0.01)
    assert measure_silhouette_overlap(rotated) > 0.8 * measure_silhouette_overlap(clip)


def test_depth_faults_have_stated_magnitudes(clip):
    has_reading = clip.depth > 0
    noise = apply_perturbation("depth-noise", clip, 20).depth.astype(int) - clip.depth
    assert noise[has_reading].std() == pytest.approx(20, rel=0.05)
    assert not noise[~has_reading].any()
    holes = apply_perturbation("depth-holes", clip, 30).depth[has_reading] == 0
    assert holes.mean() == pytest.approx(0.3, abs=0.03)
    drift = (
        apply_perturbation("skeleton-drift", clip, 0.2).pose_pixels()[-1] - clip.pose_pixels()[-1]
    )
    metres = np.linalg.norm(drift, axis=1) * clip.pose()[-1, :, 2] / clip.focal
    assert np.median(metres) == pytest.approx(0.2, rel=0.02)
