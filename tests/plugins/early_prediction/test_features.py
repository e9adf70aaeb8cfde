from copy import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from bench_core import Clip, InputError, Layout
from bench_plugins.datasets.synthetic.dataset import Synthetic
from bench_plugins.early_prediction.dpmm import DPMM
from bench_plugins.early_prediction.prefix import JOINTS
from bench_plugins.early_prediction.prjo import PRJO
from bench_plugins.preprocessing.skeleton import normalize_pose
from tests.plugins.clips import make_partial_clip
from tests.plugins.early_prediction import oracles

parametrize_features = pytest.mark.parametrize("feature", [PRJO(), DPMM()], ids=["prjo", "dpmm"])


@cache
def load_clip(joints=20):
    dataset = Synthetic(subjects=4, classes=3, takes=1, frames=20, joints=joints)
    return dataset.load(dataset.list(Path()).records[0])


def select_frames(clip, frames=slice(None), **changes):
    arrays = {name: getattr(clip, name)[:, frames] for name in ("positions", "tracked", "pixels")}
    return replace(clip, **arrays | {"depth": clip.depth[frames]} | changes)


def make_clip_with_gaps():
    clip = load_clip()
    tracked = clip.tracked.copy()
    tracked[0, :6, clip.joints.index("right_hand")] = False
    tracked[0, 3:12, clip.joints.index("head")] = False
    tracked[0, 0] = tracked[0, 9:16] = False
    return select_frames(clip, tracked=tracked)


def make_clip_with_bystander():
    """The bystander is tracked first, so is the actor of short prefixes only."""
    clip = load_clip()
    tracked = np.ones((2, *clip.tracked.shape[1:]), dtype=bool)
    tracked[0, :3] = tracked[1, 9:] = False
    positions, pixels = (np.concatenate([a, a[:, ::-1]]) for a in (clip.positions, clip.pixels))
    pair = select_frames(clip, positions=positions, pixels=pixels, tracked=tracked)
    assert pair.cut(8).actor != pair.actor
    return pair


def make_untracked_clip():
    return select_frames(load_clip(), tracked=np.zeros_like(load_clip().tracked))


def make_out_of_frame_clip():
    return select_frames(load_clip(), pixels=load_clip().pixels * [4, 1.3] - [470, 0])


parametrize_clips = pytest.mark.parametrize(
    "make_clip",
    [
        load_clip,
        make_clip_with_gaps,
        make_clip_with_bystander,
        make_untracked_clip,
        make_out_of_frame_clip,
    ],
)


@parametrize_clips
@pytest.mark.parametrize(
    ("feature", "oracle"),
    [
        (PRJO(), oracles.describe_prjo),
        (
            PRJO(angles=["bearing", "turn"], bins=12, levels=3, coefficients=2),
            oracles.describe_prjo,
        ),
        (DPMM(), oracles.describe_dpmm),
        (DPMM(size=700, cells=8, signed=False, levels=1), oracles.describe_dpmm),
    ],
)
def test_describe_matches_numpy(feature, oracle, make_clip):
    clip = make_clip()
    np.testing.assert_allclose(feature.describe(clip), oracle(feature, clip), rtol=1e-4, atol=2e-5)


@parametrize_features
@parametrize_clips
def test_describe_prefixes_matches_cut_clips(feature, make_clip):
    clip = make_clip()
    lengths = range(1, clip.frames + 1)
    for length, shared in zip(lengths, feature.describe_prefixes(clip, lengths), strict=True):
        assert np.isfinite(shared).all()
        np.testing.assert_array_equal(shared, feature.describe(clip.cut(length)))


@parametrize_features
@parametrize_clips
@pytest.mark.parametrize("size", [1, 2, 6])
def test_follow_matches_describe(feature, make_clip, size):
    clip, follow = make_clip(), feature.follow()
    for end in range(1, clip.frames + 1):
        window = select_frames(clip, slice(max(end - size, 0), end))
        np.testing.assert_array_equal(follow(window), feature.describe(window))


def test_dpmm_follow_reads_only_the_last_two_depth_frames():
    clip, follow = load_clip(), DPMM().follow()
    for end in range(1, clip.frames + 1):
        window = select_frames(clip, slice(max(end - 6, 0), end))
        blanked = window.depth.copy()
        blanked[:-2] = 0
        streamed = follow(select_frames(window, depth=blanked))
    np.testing.assert_array_equal(streamed, DPMM().describe(window))


@parametrize_features
@pytest.mark.parametrize("joints", [15, 25])
def test_column_count_is_independent_of_the_skeleton(feature, joints):
    descriptor = feature.describe(load_clip(joints))
    assert descriptor.shape == feature.describe(load_clip()).shape
    assert np.isfinite(descriptor).all()
    assert descriptor.any()


def test_prjo_and_dpmm_share_parts():
    clip = load_clip()
    layouts = [f.layout(clip.joints, len(f.describe(clip))) for f in (PRJO(), DPMM())]
    bundle = Layout.concatenate(layouts)
    assert set(bundle.parts) == set(JOINTS)
    assert set(bundle.modalities[bundle.parts == "left_hand"]) == {"prjo", "dpmm"}


def test_turn_of_circular_motion_is_its_angular_speed():
    clip = load_clip()
    pose = np.repeat(clip.pose()[:1], 12, axis=0)
    pose[..., 2] = 2.5
    phase = np.arange(12) * 2 * np.pi / 8
    pose[:, clip.joints.index("left_hand"), :2] += 0.1 * np.c_[np.cos(phase), np.sin(phase)]
    frontal = PRJO(angles=["turn"]).compute_histograms(Clip(pose[..., :2], clip.joints))[
        2:, :, 0, 0
    ]
    hand, head = (frontal[:, JOINTS.index(joint)].sum(axis=0) for joint in ("left_hand", "head"))
    np.testing.assert_allclose(hand / hand.sum(), np.eye(8)[1], atol=1e-4)
    np.testing.assert_allclose(hand, 14 * head, atol=1e-3)


def test_prjo_is_invariant_to_position_size_and_heading():
    # A still start, since a median of directions does not turn exactly with them.
    clip = select_frames(load_clip(), [0, 0, *range(12)])
    cos, sin = np.cos(0.7), np.sin(0.7)
    moved = 1.3 * clip.positions @ [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]] + [0.5, 0.1, 1]
    np.testing.assert_allclose(
        PRJO().describe(Clip(moved, clip.joints)), PRJO().describe(clip), atol=1e-4
    )


def test_dpmm_ignores_static_depth_and_background():
    clip = load_clip()
    assert not DPMM().describe(select_frames(clip, depth=clip.depth[:1])).any()
    person = np.where(clip.depth < 1000 * clip.pose()[..., 2].max() + 240, clip.depth, 0)
    reference, with_wall = (
        select_frames(clip, depth=d) for d in (person, np.where(person, person, 6000))
    )
    np.testing.assert_array_equal(DPMM().describe(reference), DPMM().describe(with_wall))


@pytest.mark.parametrize("kind", ["arms", "hand", "points"])
def test_prjo_describes_the_joints_of_a_partial_skeleton(kind):
    clip = make_partial_clip(kind)
    expected = oracles.compute_prjo_histograms(PRJO(), normalize_pose(clip, first=3).pose)
    np.testing.assert_allclose(PRJO().compute_histograms(clip), expected, rtol=1e-3, atol=1e-4)
    assert set(PRJO().layout(clip.joints, len(PRJO().describe(clip))).parts) == set(clip.joints)


def test_prjo_refuses_a_single_joint():
    with pytest.raises(InputError, match="at least 2 joints"):
        PRJO().describe(make_partial_clip("joint"))
