"""The joint names that all skeletons share, so that features are independent of the sensor."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from bench_core.errors import InputError, format_list


def _make_limb_parents(side: str) -> dict[str, str]:
    return {
        f"{side}_shoulder": "shoulder_center",
        f"{side}_elbow": f"{side}_shoulder",
        f"{side}_wrist": f"{side}_elbow",
        f"{side}_hand": f"{side}_wrist",
        f"{side}_hand_tip": f"{side}_hand",
        f"{side}_thumb": f"{side}_wrist",
        f"{side}_hip": "hip_center",
        f"{side}_knee": f"{side}_hip",
        f"{side}_ankle": f"{side}_knee",
        f"{side}_foot": f"{side}_ankle",
    }


#: Each standard joint's parent. A clip may have further joints under names of its own.
SKELETON_TREE: dict[str, str | None] = {
    "hip_center": None,
    "spine": "hip_center",
    "shoulder_center": "spine",
    "neck": "shoulder_center",
    "head": "neck",
    "nose": "head",
    **_make_limb_parents("left"),
    **_make_limb_parents("right"),
}

# A missing joint is the mean of the first of these sets that the skeleton can supply.
_DERIVED_JOINTS: dict[str, list[tuple[str, ...]]] = {
    "hip_center": [("left_hip", "right_hip")],
    "shoulder_center": [("left_shoulder", "right_shoulder"), ("neck",)],
    "spine": [("hip_center", "shoulder_center")],
    "neck": [("left_shoulder", "right_shoulder")],
    "head": [("left_ear", "right_ear"), ("nose",)],
}
# A limb that ends in only one joint of such a pair uses it for both.
_INTERCHANGEABLE_JOINTS = {
    f"{side}_{name}": f"{side}_{substitute}"
    for side in ("left", "right")
    for pair in (("hand", "wrist"), ("foot", "ankle"))
    for name, substitute in (pair, pair[::-1])
}


def get_bone_indices(joints: Sequence[str]) -> list[tuple[int, int]]:
    """Return (parent, child) indices into `joints` that link its standard joints into one tree."""
    standard_joints = [name for name in SKELETON_TREE if name in joints]
    bones = []
    for name in standard_joints[1:]:
        parent = SKELETON_TREE[name]
        while parent is not None and parent not in joints:
            parent = SKELETON_TREE[parent]
        bones.append((joints.index(parent or standard_joints[0]), joints.index(name)))
    return bones


def mirror_joint_name(joint: str) -> str:
    """Return the name of the same joint on the other side of the body."""
    side, _, base_name = joint.partition("_")
    opposite_side = {"left": "right", "right": "left"}.get(side)
    return f"{opposite_side}_{base_name}" if opposite_side else joint


def is_joint_available(joints: Sequence[str], name: str) -> bool:
    """Return whether `Clip.pose` can supply the joint `name` for a skeleton with `joints`."""
    return _derive_joint(joints, name) is not None


@cache
def get_joint_mapping(available: tuple[str, ...], requested: tuple[str, ...]) -> np.ndarray:
    """Return the (requested, available) matrix that selects joints by name, or derives them."""
    rows = [_derive_joint(available, name) for name in requested]
    missing = [name for name, row in zip(requested, rows, strict=True) if row is None]
    if missing:
        raise InputError(
            f"the skeleton lacks {format_list(missing)}; it has {format_list(available, 40)}"
        )
    return np.array(rows, dtype=np.float32)


def _derive_joint(available: Sequence[str], name: str) -> np.ndarray | None:
    if name in available:
        return np.eye(len(available))[available.index(name)]
    if _INTERCHANGEABLE_JOINTS.get(name) in available:
        return _derive_joint(available, _INTERCHANGEABLE_JOINTS[name])
    for sources in _DERIVED_JOINTS.get(name, []):
        rows = [row for source in sources if (row := _derive_joint(available, source)) is not None]
        if len(rows) == len(sources):
            return np.mean(rows, axis=0)
    return None
