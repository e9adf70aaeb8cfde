from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_core import Record
from bench_plugins.datasets.synthetic.actions import get_action
from bench_plugins.datasets.synthetic.dataset import Synthetic
from bench_plugins.datasets.synthetic.motion import compute_pose, to_camera_frame
from bench_plugins.datasets.synthetic.render import render_depth

RECORD = Record("", "", "", detail=(2, 1, 1))


def test_a_clip_depends_on_its_record_and_the_seed_alone():
    one, same, other = (Synthetic(**o).load(RECORD) for o in ({}, {"subjects": 3}, {"seed": 1}))
    assert_array_equal(one.positions, same.positions)
    assert_array_equal(one.depth, same.depth)
    assert not np.allclose(one.pose()[0], other.pose()[0])


@pytest.mark.parametrize("joints", [15, 20, 25])
def test_options_set_clip_class_and_joint_counts(joints):
    dataset = Synthetic(subjects=3, classes=60, takes=1, frames=4, joints=joints, depth=False)
    records = dataset.list(Path()).records
    assert (len(records), len({record.label for record in records})) == (180, 60)
    for clip in map(dataset.load, records[::7]):
        assert (len(clip.joints), clip.has_depth, clip.tracked.all()) == (joints, False, True)


def test_joints_lie_just_behind_the_rendered_surface():
    clip = Synthetic().load(RECORD)
    column, row = np.rint(clip.pose_pixels()).astype(int).transpose(2, 0, 1)
    surface = clip.depth[np.arange(clip.frames)[:, None], row, column]
    assert np.mean(surface > 0) > 0.9
    assert 20 < np.median((1000 * clip.pose()[..., 2] - surface)[surface > 0]) < 130


def test_limbs_keep_their_length_even_when_the_target_is_out_of_reach():
    points = compute_pose(np.random.default_rng(0).normal(0, 0.5, (50, 5, 3)))
    assert_allclose(np.linalg.norm(np.diff(points[:, 4:7], axis=1), axis=2), 0.27, atol=1e-6)


@pytest.mark.parametrize(
    ("with_object", "without_object"), [(2, 3), (4, 5), (8, 5), (12, 3), (13, 5)]
)
def test_held_object_changes_only_the_depth(with_object, without_object):
    assert_array_equal(get_action(with_object).key_poses, get_action(without_object).key_poses)
    body = to_camera_frame(
        compute_pose(get_action(without_object).key_poses[-1:]), np.random.default_rng(0)
    )
    full, empty = (
        render_depth(body, 1, get_action(n).held_object, np.random.default_rng(0))
        for n in (with_object, without_object)
    )
    assert 30 < np.sum(np.abs(full.astype(int) - empty) > 40) < 2000
