from copy import replace
from itertools import permutations

import numpy as np
import pytest

from bench_core import MAX_FRAMES, Clip, InputError, get_bone_indices

HIPS = ["left_hip", "right_hip"]


def make_hips(*xs):
    """Two hips a metre apart, at each x in turn."""
    return np.array([[[x, 1, 2], [x + 1, 1, 2]] for x in xs], dtype=float)


def test_gaps_are_forward_filled_after_cut():
    positions = make_hips(np.nan, 3, np.nan, 0, 7)
    positions[3] = 0
    clip = Clip(positions, HIPS)
    assert clip.pose()[:, 0, 0].tolist() == [3, 3, 3, 3, 7]
    assert clip.cut(4).pose()[:, 0, 0].tolist() == [3, 3, 3, 3]
    assert not clip.cut(1).pose().any()


def test_actor_moves_and_is_tracked():
    still, moving, ghost = make_hips(1, 1, 1), make_hips(1, 2, 3), make_hips(9, -9, np.nan)
    assert Clip([ghost, still, moving], HIPS).actor == 2
    assert Clip([ghost, still], HIPS).actor == 1


def test_missing_joints_are_derived_or_reported():
    clip = Clip(make_hips(1, 2), HIPS)
    assert clip.pose(["hip_center"])[:, 0, 0].tolist() == [1.5, 2.5]
    with pytest.raises(InputError, match="lacks left_hand"):
        clip.pose(["left_hand"])


@pytest.mark.parametrize(("stored", "expected"), [([1, 2], [1, 2, 2]), ([1, 2, 3, 4], [1, 2, 3])])
def test_depth_length_follows_skeleton(stored, expected):
    video = np.reshape(stored, (-1, 1, 1))
    clip = Clip(make_hips(1, 2, 3), HIPS, pixels=np.zeros((3, 2, 2)), depth=lambda: video)
    assert clip.depth.ravel().tolist() == expected
    assert clip.repairs.total() == 1
    assert clip.cut(2).depth.ravel().tolist() == expected[:2]


def test_frame_limit():
    with pytest.raises(InputError, match="100,000 frames"):
        Clip(np.ones((MAX_FRAMES + 1, 2, 3)), HIPS)


def test_bone_indices_skip_missing_joints():
    assert sorted(get_bone_indices(["head", "spine", "left_knee", "tail"])) == [(1, 0), (1, 2)]


BODY = {
    "hip_center": (0, 0, 0),
    "head": (0, 0.7, 0),
    "left_hand": (-0.4, 0.1, 0),
    "right_hand": (0.4, 0.1, 0),
    "left_foot": (-0.1, -0.9, 0),
    "right_foot": (0.1, -0.9, 0),
}


def make_body(x=0.0, scale=1.0, reach=0.0, jitter=0.0):
    """30 frames of a body whose right hand rises by `reach` metres."""
    positions = np.tile(scale * np.array(list(BODY.values())) + (x, 0, 3), (30, 1, 1))
    positions[:, 3, 1] += np.linspace(0, reach, 30)
    return positions + np.random.default_rng(0).normal(0, jitter, positions.shape)


@pytest.mark.parametrize(
    "other",
    [
        make_body(1),
        make_body(1, jitter=0.005),
        make_body(1, scale=0.22, jitter=0.03),
        make_body(1, scale=0.22, reach=0.5),
        make_body(1, jitter=0.1),
        make_body(1, scale=5, reach=3),
    ],
    ids=["motionless", "noisy", "small ghost", "moving ghost", "full-size ghost", "giant"],
)
def test_actor_with_tracking_gaps_beats_bystanders_and_ghosts(other):
    performer = make_body(reach=0.3, jitter=0.003)
    performer[5, 2] = performer[:3] = np.nan
    assert Clip([other, performer], list(BODY)).actor == 1
    assert Clip([performer, other], list(BODY)).actor == 0
    assert not Clip([performer, other], list(BODY)).has_partner


def test_pose_of_each_person_is_independent_of_slot_order():
    bodies = [make_body(reach=0.8), make_body(1, reach=0.4), make_body(2, scale=0.2, jitter=0.02)]
    for order in permutations(bodies):
        clip = Clip(order, list(BODY))
        assert clip.has_partner
        np.testing.assert_allclose(clip.pose(), bodies[0], atol=1e-6)
        np.testing.assert_allclose(clip.pose(person=1), bodies[1], atol=1e-6)
        np.testing.assert_array_equal(clip.select_person(1).pose(), clip.pose(person=1))
        assert not clip.pose(person=2).any()


def test_replace_keeps_other_fields():
    clip = Clip(make_hips(1, 2)[..., :2], ["a", "b"], bones=[("b", "a")], focal=5)
    moved = replace(clip, positions=clip.positions + 1)
    assert (moved.planar, moved.bones, moved.focal) == (True, [(1, 0)], 5)
    assert moved.pose()[0, 0].tolist() == [2, 2, 0]
