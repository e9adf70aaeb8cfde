import json
from copy import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_core import Clip, InputError
from bench_plugins.early_prediction.prjo import PRJO
from bench_plugins.features import LOP, LocalHON4D, SkeletonFTP
from bench_plugins.preprocessing.motion_resampling import sample_frames_by_motion
from tests.plugins.clips import generate_clip, make_partial_clip, make_untracked_clip, replace_clip

FEATURES = [SkeletonFTP(), LOP(), LocalHON4D(frames=6)]
parametrize_features = pytest.mark.parametrize("feature", FEATURES, ids=lambda item: item.modality)
parametrize_depth_features = pytest.mark.parametrize("feature", FEATURES[1:], ids=["lop", "hon4d"])


@pytest.fixture(scope="module")
def clip():
    return generate_clip()[0]


def encode_clips(feature, clips):
    return feature.encoder().fit_transform(np.array([feature.describe(clip) for clip in clips]))


def compute_cosine(feature, *clips):
    a, b = (feature.describe(clip).ravel().astype(float) for clip in clips)
    return a @ b / np.sqrt((a @ a) * (b @ b))


def test_column_counts_match_the_paper():
    clips = generate_clip(2)
    assert [encode_clips(feature, clips).shape[1] for feature in FEATURES] == [1876, 5040, 14000]


@parametrize_features
@pytest.mark.parametrize("joints", [15, 20, 25])
def test_single_frame_and_untracked_clips_are_finite(feature, joints):
    (clip,) = generate_clip(joints=joints)
    X = encode_clips(feature, [clip, clip.cut(1), make_untracked_clip(clip)])
    layout = feature.layout(clip.joints, X.shape[1])
    assert X.dtype == np.float32
    assert np.isfinite(X).all()
    assert set(layout.parts) - {"auxiliary"} == set(clip.joints)
    assert set(layout.modalities) == {feature.modality}


@pytest.mark.parametrize(
    "feature", [SkeletonFTP(pace=0), LOP(pace=0), LocalHON4D(pace=0, frames=6, words=8)], ids=str
)
def test_moving_a_joint_changes_only_its_part(feature, clip):
    hand = clip.joints.index("left_hand")
    positions, pixels = clip.pose(), clip.pose_pixels()
    positions[:, hand] += 0.1
    pixels[:, hand] += 10
    before, after = encode_clips(
        feature, [clip, replace_clip(clip, positions=positions, pixels=pixels)]
    )
    parts = feature.layout(clip.joints, len(before)).parts
    assert set(parts[np.abs(after - before) > 1e-4]) == {"left_hand"}


@parametrize_depth_features
def test_depth_features_ignore_background(feature, clip):
    wall = np.linspace(5000, 6000, clip.depth.shape[2]).astype(np.uint16)
    assert not clip.depth.all()
    with_background = replace_clip(clip, depth=np.where(clip.depth == 0, wall, clip.depth))
    assert_array_equal(feature.describe(with_background), feature.describe(clip))


def test_lop_is_invariant_to_resolution(clip):
    upsampled = replace_clip(
        clip,
        depth=clip.depth.repeat(2, axis=1).repeat(2, axis=2),
        pixels=clip.pose_pixels() * 2,
        focal=clip.focal * 2,
    )
    assert compute_cosine(LOP(), clip, upsampled) > 0.98


@parametrize_depth_features
def test_joints_outside_the_image_give_zeros(feature, clip):
    assert not feature.describe(replace_clip(clip, pixels=clip.pose_pixels() + 2.1e9)).any()


def test_skeleton_ftp_is_invariant_to_position_and_size(clip):
    moved = replace_clip(clip, positions=clip.pose() * 1.2 + [1, 0, 2])
    assert_allclose(SkeletonFTP().describe(moved), SkeletonFTP().describe(clip), atol=1e-5)


def test_translation_changes_only_the_auxiliary_part(clip):
    feature = SkeletonFTP()
    path = np.linspace(0, [1, 0, 0], clip.frames)[:, None]
    change = feature.describe(replace_clip(clip, positions=clip.pose() + path)) - feature.describe(
        clip
    )
    parts = feature.layout(clip.joints, len(change)).parts
    assert set(parts[np.abs(change) > 1e-4]) == {"auxiliary"}


def test_skeleton_ftp_is_invariant_to_2d_units(clip):
    metres, pixels = (replace_clip(clip, positions=clip.pose()[..., :2] * k) for k in (1, 300))
    assert compute_cosine(SkeletonFTP(), metres, pixels) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["arms", "hand", "points", "joint"])
def test_skeleton_ftp_describes_a_partial_skeleton(kind):
    clip, feature = make_partial_clip(kind), SkeletonFTP()
    descriptor = feature.describe(clip)
    assert descriptor.any()
    assert set(feature.layout(clip.joints, len(descriptor)).parts) == {*clip.joints, "auxiliary"}
    moved = replace(clip, positions=clip.positions + np.float32([1, 0, 2]))
    assert_allclose(feature.describe(moved), descriptor, atol=1e-3)


@pytest.mark.parametrize("feature_class", [SkeletonFTP, PRJO])
def test_pairs_depend_on_the_partner_and_distance_but_not_on_the_order(feature_class):
    first, second, third = (clip.pose()[:6] for clip in generate_clip(3, depth=False))
    joints, feature = generate_clip(depth=False)[0].joints, feature_class(person_count=2)
    step = np.float32([1, 0, 0])
    pairs = [
        [first, second + step],
        [second + step, first],
        [first, third + step],
        [first, second + 2 * step],
    ]
    X = encode_clips(feature, [Clip(np.stack(pair), joints) for pair in pairs])
    parts = feature.layout(joints, X.shape[1]).parts
    assert_allclose(X[0], X[1], atol=1e-6)
    assert "left_hand" in parts[np.abs(X[2] - X[0]) > 1e-2]
    assert set(parts[np.abs(X[3] - X[0]) > 1e-2]) == {"relation"}


def test_lop_without_perspective_counts_a_fixed_pixel_box():
    def describe_square(distance_mm, side):
        depth = np.zeros((1, 240, 320), dtype=np.uint16)
        depth[:, 120 - side // 2 : 120 + side // 2, 160 - side // 2 : 160 + side // 2] = distance_mm
        clip = Clip([[[0, 0, distance_mm / 1000]]], ["head"], pixels=[[[160, 120]]], depth=depth)
        return LOP(cell=32, perspective=False).compute_occupancy(clip).reshape(3, 3, 4)[..., 2]

    for distance_mm in (1000, 4000):
        assert_allclose(describe_square(distance_mm, 96), np.tanh(10))
        assert_array_equal(describe_square(distance_mm, 32) > 0, np.pad([[True]], 1))


def test_hon4d_can_describe_every_frame(clip):
    every_frame = LocalHON4D(frames=None, pace=0).describe(clip)
    assert_array_equal(every_frame, LocalHON4D(frames=clip.frames, pace=0).describe(clip))
    assert len(every_frame) == clip.frames


def test_unknown_origin_raises(clip):
    with pytest.raises(InputError, match="lacks tail"):
        SkeletonFTP(origin="tail").describe(clip)


def test_pace_skips_pauses(clip):
    paused = replace_clip(
        clip, positions=clip.pose()[[0] * 43 + [*range(5)]], depth=None, pixels=None
    )
    assert_array_equal(sample_frames_by_motion(paused, 0), np.arange(48))
    frames = sample_frames_by_motion(paused, 0.9, 20)
    assert (frames[0], frames[-1]) == (0, 47)
    assert (np.diff(frames) >= 0).all()
    assert (frames < 35).sum() <= 3


def test_l2_on_three_modalities_generalizes_to_test_subjects(cli):
    small = ["subjects=4", "classes=3", "takes=2", "frames=10"]
    settings = [word for item in small for word in ("--set", f"dataset.{item}")]
    result = cli(
        *("run", "--dataset", "synthetic", "--method", "l2", "--jobs", 0, "--format", "json"),
        *(*settings, "--set", "local-hon4d.frames=8", "--set", "local-hon4d.words=16"),
    )
    assert result.status == 0, result.err
    assert json.loads(result.out)[0]["accuracy"] > 0.6
