import numpy as np
import pytest
from scipy.spatial.distance import pdist

from bench_core import Clip
from bench_plugins.moments.motion import BoneMoments, JointHeadings, JointTurns, LimbMoments
from bench_plugins.moments.normal_moments import BodyNormals, HandNormals
from bench_plugins.preprocessing.skeleton import rotate_about_y
from tests.plugins.clips import generate_clip, make_untracked_clip, replace_clip

MOTION_FEATURES = [LimbMoments, BoneMoments, JointHeadings, JointTurns]
NORMAL_FEATURES = [BodyNormals, HandNormals]


def compute_relative_distance(feature, first, second):
    """Return the distance between two clips' descriptors, relative to the first's norm."""
    one, other = feature.describe(first), feature.describe(second)
    return np.linalg.norm(one - other) / np.linalg.norm(one)


def make_circling_clip(frames=60, direction=1, phase=0.0):
    """Return a still person whose right hand draws three circles."""
    (clip,) = generate_clip(depth=False)
    pose = np.repeat(clip.pose()[:1], frames, axis=0)
    angle = phase + direction * 6 * np.pi * (np.arange(frames) + 0.5) / frames
    pose[:, clip.joints.index("right_hand"), :2] += 0.2 * np.c_[np.cos(angle), np.sin(angle)]
    return replace_clip(clip, positions=pose)


@pytest.mark.parametrize("joints", [15, 20, 25])
@pytest.mark.parametrize("feature_class", MOTION_FEATURES + NORMAL_FEATURES)
def test_descriptor_is_finite_for_any_skeleton_and_length(feature_class, joints):
    (clip,), feature = generate_clip(joints=joints), feature_class()
    rows = np.array([feature.describe(c) for c in (clip, clip.cut(1), make_untracked_clip(clip))])
    assert rows.dtype == np.float32
    assert rows[0].any()
    assert np.isfinite(feature.encoder().fit_transform(rows)).all()
    assert len(feature.layout(clip.joints, rows.shape[1])) == rows.shape[1]


@pytest.mark.parametrize("feature_class", MOTION_FEATURES)
def test_motion_accepts_planar_skeletons_and_minimum_frames(feature_class):
    (clip,) = generate_clip(depth=False)
    descriptor = feature_class(frames=4).describe(Clip(clip.pose()[..., :2], clip.joints))
    assert np.isfinite(descriptor).all()
    assert descriptor.any()


@pytest.mark.parametrize("feature_class", MOTION_FEATURES)
def test_motion_is_invariant_to_position_size_and_heading(feature_class):
    (clip,) = generate_clip(depth=False, frames=24)
    moved = replace_clip(clip, positions=1.3 * rotate_about_y(clip.pose(), 0.5) + [1, 0.2, 2])
    assert compute_relative_distance(feature_class(), clip, moved) < 0.01


@pytest.mark.parametrize("feature_class", MOTION_FEATURES)
def test_motion_depends_on_rotation_direction_not_frame_rate(feature_class):
    reversed_distance = compute_relative_distance(
        feature_class(), make_circling_clip(), make_circling_clip(direction=-1)
    )
    assert reversed_distance > 5 * compute_relative_distance(
        feature_class(), make_circling_clip(), make_circling_clip(frames=150)
    )


def test_turns_are_invariant_to_phase():
    shifted = compute_relative_distance(
        JointTurns(), make_circling_clip(), make_circling_clip(phase=np.pi)
    )
    assert shifted < 0.25 * compute_relative_distance(
        JointTurns(), make_circling_clip(), make_circling_clip(direction=-1)
    )


def test_headings_peak_in_the_direction_of_travel():
    (clip,) = generate_clip(depth=False)
    rising = clip.pose()[:1] + np.linspace(0, 1, 20)[:, None, None] * [0, 1, 0]
    histograms = JointHeadings().describe(replace_clip(clip, positions=rising)).reshape(9, 55, 20)
    assert (histograms[:, 45:].argmax(axis=2) == 0).all()  # the spiral starts at the top
    assert histograms[:, :45].max() < 0.05 * histograms.max()  # no joint moves against another


@pytest.mark.parametrize("feature_class", NORMAL_FEATURES)
def test_normals_ignore_background(feature_class):
    (clip,) = generate_clip()
    background_depth = 1000 * clip.pose()[..., 2].max() + 600
    person = np.where(clip.depth < background_depth, clip.depth, 0)
    background = np.random.default_rng(0).uniform(background_depth, 8000, person.shape)
    clips = [
        replace_clip(clip, depth=depth) for depth in (person, np.where(person, person, background))
    ]
    assert compute_relative_distance(feature_class(), *clips) == 0


def test_only_hand_normals_describe_static_objects():
    (clip,) = generate_clip()
    still = replace_clip(
        clip,
        positions=clip.pose()[[0] * 8],
        pixels=clip.pose_pixels()[[0] * 8],
        depth=clip.depth[[0] * 8],
    )
    column, row = np.rint(still.pose_pixels(["right_hand"])[0, 0]).astype(int)
    depth = still.depth.copy()
    depth[:, row - 8 : row + 8, column : column + 20] = 1000 * still.pose(["right_hand"])[0, 0, 2]
    assert compute_relative_distance(HandNormals(), still, replace_clip(still, depth=depth)) > 0.1
    assert np.linalg.norm(BodyNormals().describe(replace_clip(still, depth=depth))) < 0.01


@pytest.mark.parametrize("feature_class", NORMAL_FEATURES)
def test_compact_normals_keep_each_regions_distances(feature_class):
    clips, encoded = generate_clip(3), []
    for feature in (feature_class(), feature_class(compact=True)):
        rows = feature.encoder().fit_transform([feature.describe(clip) for clip in clips])
        distances = pdist(rows[:, : rows.shape[1] // len(feature.regions)])
        encoded.append(distances / distances.sum())
    np.testing.assert_allclose(*encoded, rtol=0.01)
