"""Synthetic clips for the tests of features and of preprocessing."""

from copy import replace
from pathlib import Path

import numpy as np

from bench_core import Clip
from bench_plugins.datasets.synthetic.dataset import Synthetic


def generate_clip(count=1, **options):
    dataset = Synthetic(**{"subjects": 4, "classes": 3, "takes": 1, "frames": 8, **options})
    return [dataset.load(record) for record in dataset.list(Path()).records[:count]]


def replace_clip(clip, **changes):
    """Return a copy of the actor's clip with other positions, pixels, depth or focal length."""
    pixels = clip.pose_pixels() if clip.has_depth else None
    return replace(clip, **{"positions": clip.pose(), "tracked": None, "pixels": pixels} | changes)


def make_untracked_clip(clip):
    return replace_clip(clip, positions=np.zeros_like(clip.pose()))


def make_partial_clip(kind):
    """Return "arms", a "hand" with its own graph, "points" without one, or one "joint"."""
    (clip,) = generate_clip(depth=False, joints=25)
    if kind == "arms":
        joints = [joint for joint in clip.joints if joint.endswith(("shoulder", "elbow", "wrist"))]
        return Clip(clip.pose(joints), joints)
    joints = [f"point_{index}" for index in range({"hand": 21, "points": 5, "joint": 1}[kind])]
    # Five chains of four bones start at the first joint.
    bones = [(joints[(index % 4 != 0) * index], child) for index, child in enumerate(joints[1:])]
    positions = 0.1 * clip.pose()[:, -len(joints) :]
    return Clip(positions, joints, bones=bones if kind == "hand" else None)
