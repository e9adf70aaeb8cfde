"""The defining property of each skeleton feature, against a direct computation."""

from itertools import combinations, permutations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import logm
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA

from bench_plugins.literature import BIPOD, HOJ3D, JAS, Cov3DJ, EigenJoints, JointOffsets, LieCurve
from bench_plugins.literature.bipod import JERK_GAIN, JOINTS, TRANSITION, filter_and_extrapolate
from bench_plugins.literature.cov3dj import get_overlapping_windows
from bench_plugins.literature.lie_group import compute_relative_twists
from bench_plugins.preprocessing.skeleton import normalize_pose, rotate_about_y
from tests.plugins.literature.clips import (
    get_action_clip,
    get_joint_index,
    make_skeleton_clip,
    make_standing_pose,
)


@pytest.mark.parametrize("feature", [BIPOD, HOJ3D, JAS, EigenJoints, JointOffsets])
def test_descriptor_is_invariant_to_position_size_and_heading(feature):
    pose = get_action_clip().pose()
    moved = 1.3 * pose + np.float32([1, 0.2, -0.5])
    expected = feature().describe(make_skeleton_clip(pose))
    assert_allclose(
        feature().describe(make_skeleton_clip(moved)), expected, atol=1e-3 * expected.max()
    )
    # The heading is a median taken axis by axis, which turns with the body only approximately.
    rotated = feature().describe(make_skeleton_clip(rotate_about_y(pose, 0.6)))
    assert np.linalg.norm(rotated - expected) < 0.1 * np.linalg.norm(expected)


def test_cov3dj_is_the_covariance_of_the_scaled_coordinates():
    pose = get_action_clip().pose()
    scaled = (pose - pose.min(axis=(0, 1))) / np.ptp(pose, axis=(0, 1))
    expected = np.cov(scaled.reshape(-1, 60).T)[np.triu_indices(60)]
    actual = Cov3DJ(levels=1, time=False).describe(get_action_clip())
    assert_allclose(actual, expected / np.linalg.norm(expected), atol=1e-5)


def test_cov3dj_windows_overlap_by_half():
    halves, quarters = [(0, 8), (4, 12), (8, 16)], [(i, i + 4) for i in range(0, 13, 2)]
    assert get_overlapping_windows(16, 3) == [(0, 16), *halves, *quarters]


@pytest.mark.parametrize(("levels", "time", "is_invariant"), [(1, 0, 1), (1, 1, 0), (2, 0, 0)])
def test_cov3dj_distinguishes_reversed_motion_by_time_or_levels(levels, time, is_invariant):
    pose, feature = get_action_clip().pose(), Cov3DJ(levels, time)
    forward, backward = (
        feature.describe(make_skeleton_clip(pose)),
        feature.describe(make_skeleton_clip(pose[::-1])),
    )
    assert np.allclose(forward, backward, atol=1e-5) == is_invariant


def test_eigenjoints_equal_the_pca_of_all_2970_differences():
    clip, feature = get_action_clip(frames=30), EigenJoints(components=5)
    pose, rows = normalize_pose(clip, position="clip").pose.astype(float), []
    for t, current in enumerate(pose):
        within = [a - b for a, b in combinations(current, 2)]
        across = [
            a - b
            for earlier in (pose[max(t - 1, 0)], pose[0])
            for a, b in product(current, earlier)
        ]
        rows.append(np.ravel(within + across))
    assert len(rows[0]) == 2970
    expected = PCA(5, svd_solver="full").fit_transform(np.array(rows))
    (actual,) = feature.encoder().fit_transform([feature.describe(clip)])
    assert_allclose(actual * np.sign(actual[0] * expected[0]), expected, atol=1e-4)


@pytest.mark.parametrize(("inclination", "azimuth"), [(30, 15), (90, 135), (120, 345)])
def test_hoj3d_puts_a_joint_in_the_bin_of_its_direction(inclination, azimuth):
    def compute_histogram(polar, azimuthal):
        pose, (polar, azimuthal) = make_standing_pose(1), np.radians([polar, azimuthal])
        direction = (
            np.sin(polar) * np.cos(azimuthal),
            np.cos(polar),
            np.sin(polar) * np.sin(azimuthal),
        )
        pose[0, get_joint_index("left_hand")] = pose[0, get_joint_index("hip_center")] + direction
        return HOJ3D(spread=2).describe(make_skeleton_clip(pose)).reshape(7, 12)

    actual = compute_histogram(inclination, azimuth)
    assert actual.sum() == pytest.approx(9)
    gained = actual - compute_histogram(60, 255)
    assert gained[inclination // 30, azimuth // 30] == pytest.approx(1, abs=1e-3)


def test_lie_twists_are_matrix_logarithms_of_the_motions_between_bones():
    starts, ends = np.random.default_rng(0).normal(size=(2, 1, 4, 3))
    directions = (ends - starts)[0]

    def from_x(direction):
        return Rotation.align_vectors([direction], [[1, 0, 0]])[0].as_matrix()

    twists = compute_relative_twists(starts, ends)[0]
    for (m, n), twist in zip(permutations(range(4), 2), twists, strict=True):
        local, motion = from_x(directions[m]).T, np.eye(4)
        motion[:3, :3] = from_x(local @ directions[n])
        motion[:3, 3] = local @ (starts[0, n] - starts[0, m])
        log = logm(motion).real
        assert_allclose(twist, [log[2, 1], log[0, 2], log[1, 0], *log[:3, 3]], atol=1e-6)


def test_lie_opposite_bones_are_half_a_turn_apart():
    twists = compute_relative_twists(np.zeros((1, 2, 3)), np.array([[[1.0, 0, 0], [-1, 0, 0]]]))
    assert_allclose(np.linalg.norm(twists[0, :, :3], axis=1), np.pi)


def test_lie_curves_have_2052_values_per_frame():
    assert LieCurve().describe(get_action_clip()).shape == (32, 2052)


def test_bipod_filter_matches_kalman_filter_in_steady_state():
    measured = np.random.default_rng(0).normal(size=200).cumsum()
    state, covariance, expected = np.zeros(3), np.eye(3), []
    for value in measured - measured[0]:
        state = TRANSITION @ state
        covariance = TRANSITION @ covariance @ TRANSITION.T + 0.1**2 * np.outer(
            JERK_GAIN, JERK_GAIN
        )
        gain = covariance[0] / (covariance[0, 0] + 1)
        state = state + gain * (value - state[0])
        covariance -= np.outer(gain, covariance[0])
        expected.append(state[0])
    assert_allclose(filter_and_extrapolate(measured, 0.1, 0)[100:], expected[100:], atol=1e-6)


def test_bipod_extrapolates_a_parabola():
    path = (np.arange(85) / 40) ** 2
    assert_allclose(filter_and_extrapolate(path[:80], 0.1, 5)[80:], path[80:], atol=1e-5)


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize(("degrees", "expected"), [(45, 1), (-45, 10)])
def test_bipod_counts_a_circle_in_the_bin_of_its_turn(degrees, expected, weighted):
    pose, angles = make_standing_pose(80), np.radians(degrees) * np.arange(80)
    pose[:, get_joint_index("left_hand"), :2] += 0.2 * np.column_stack(
        [np.cos(angles), np.sin(angles)]
    )
    histograms = (
        BIPOD(ahead=0, weighted=weighted).describe(make_skeleton_clip(pose)).reshape(7, 15, 3, 12)
    )
    coronal = histograms[-1, JOINTS.index("left_hand"), 0]
    assert coronal[expected] > 0.95 * coronal.sum() > 0
    assert not histograms[:, JOINTS.index("right_hand")].any()


def test_jas_gives_cosine_distances_and_extremes_of_bone_angles():
    pose, swing = make_standing_pose(32), np.linspace(0.2, 1.4, 32)
    for side, angles in (("left", swing), ("right", swing[::-1])):
        along = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        pose[:, get_joint_index(f"{side}_hand")] = (
            pose[:, get_joint_index(f"{side}_wrist")] + 0.1 * along
        )
    distances, highest, lowest = np.split(JAS().describe(make_skeleton_clip(pose)), [-114, -57])
    left_x, right_x = 6 * 3, 14 * 3  # the hands are the 7th and 15th bones
    assert highest[left_x] / lowest[left_x] == pytest.approx(7, rel=1e-3)
    table = np.zeros((57, 57))
    table[np.triu_indices(57, 1)] = distances
    opposed = 1 - swing @ swing[::-1] / (swing @ swing)
    against_still = 1 - swing.sum() / np.sqrt(32 * swing @ swing)
    ratio = table[left_x, right_x] / table[0, left_x]
    assert ratio == pytest.approx(opposed / against_still, rel=1e-3)


def test_joint_offsets_are_pairwise_and_labelled_by_their_joint():
    clip, feature = get_action_clip(), JointOffsets()
    values, pose = feature.describe(clip), normalize_pose(clip).pose
    hand = values[feature.layout(clip.joints, len(values)).parts == "left_hand"]
    means = hand.reshape(20, 3, 2, 7, 4)[get_joint_index("head"), :, 0, 0, 0]
    offsets = pose[:, get_joint_index("left_hand")] - pose[:, get_joint_index("head")]
    assert_allclose(means, offsets.mean(axis=0), atol=1e-5)
