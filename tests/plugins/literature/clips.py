"""Clips for the tests of the published methods."""

from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest

from bench_core import Clip
from tests.plugins.clips import generate_clip

REQUIRES_HMMLEARN = pytest.mark.skipif(not find_spec("hmmlearn"), reason="needs actionbench[hmm]")


@cache
def get_action_clip(joints=20, frames=10):
    """Return one synthetic action, with depth."""
    return generate_clip(joints=joints, frames=frames)[0]


def make_skeleton_clip(positions):
    return Clip(positions, get_action_clip().joints)


def make_standing_pose(frame_count):
    """Return the (frames, joints, 3) positions of a still person who faces the camera."""
    clip = get_action_clip()
    pose = np.repeat(clip.pose()[:1], frame_count, axis=0)
    for name in ("left_shoulder", "right_shoulder", "left_hip", "right_hip"):
        pose[:, get_joint_index(name), 2] = pose[:, get_joint_index("hip_center"), 2]
    return pose


def get_joint_index(joint):
    return get_action_clip().joints.index(joint)


def make_depth_clip(depth):
    """Pair `depth` with a still skeleton whose spine is 2.5 m away, at the image's centre."""
    pose = make_standing_pose(len(depth))
    pose += (0, 0, 2.5) - pose[0, get_joint_index("spine")]
    pixels = (160, 120) + pose[..., :2] * (285.63, -285.63) / pose[..., 2:]
    return Clip(pose, get_action_clip().joints, pixels=pixels, depth=depth)
