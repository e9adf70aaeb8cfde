"""Which joints of a skeleton the descriptors read: named ones on a body, else from its graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from bench_plugins.preprocessing.skeleton import has_joints


def name_both_sides(*joints: str) -> tuple[str, ...]:
    """Return the names of `joints` on the left side, then on the right."""
    return tuple(f"{side}_{joint}" for side in ("left", "right") for joint in joints)


LIMBS = {
    "left_elbow": ("left_elbow", "left_hand"),
    "right_elbow": ("right_elbow", "right_hand"),
    "hands": name_both_sides("hand"),
    "legs": name_both_sides("knee", "ankle"),
    "spine": ("hip_center", "shoulder_center", "head"),
}
LANDMARKS = ("hip_center", "head", *name_both_sides("elbow", "hand", "ankle"))
_EXTREMITIES = ("hip_center", "head", *name_both_sides("hand", "ankle"))
_BONES = (
    ("hip_center", "shoulder_center"),
    ("shoulder_center", "head"),
    *zip(
        name_both_sides("shoulder", "elbow", "hip", "knee"),
        name_both_sides("elbow", "wrist", "knee", "ankle"),
        strict=True,
    ),
)
BODY_JOINTS = tuple(dict.fromkeys([*LANDMARKS, *(joint for bone in _BONES for joint in bone)]))


@dataclass(frozen=True)
class JointRoles:
    """Indices into `names`. Each array has the same shape for every skeleton."""

    #: The joints to request from `Clip.pose`.
    names: tuple[str, ...]
    #: The joint that limbs are measured from: a body's head.
    anchor: int
    #: (6,): the root, then the ends of the limbs.
    extremities: np.ndarray
    #: (8,): the root, then the ends and the middles of the limbs.
    landmarks: np.ndarray
    #: (2, 10): parents and children.
    bones: np.ndarray
    #: Five groups of two to four joints that move together.
    limbs: tuple[np.ndarray, ...]


@cache
def assign_joint_roles(joints: tuple[str, ...], bones: tuple[tuple[int, int], ...]) -> JointRoles:
    """Return the roles for a skeleton with `joints` and (parent, child) `bones`.

    On a skeleton that is not a whole body, the limbs are the paths that end in the leaves of
    `bones`. Joints are repeated if there are too few, and evenly sampled if there are too many.
    """
    if has_joints(joints, BODY_JOINTS):
        index_joints = np.vectorize(BODY_JOINTS.index)
        return JointRoles(
            BODY_JOINTS,
            anchor=BODY_JOINTS.index("head"),
            extremities=index_joints(_EXTREMITIES),
            landmarks=index_joints(LANDMARKS),
            bones=index_joints(_BONES).T,
            limbs=tuple(index_joints(limb) for limb in LIMBS.values()),
        )
    parents = {child: parent for parent, child in bones}
    root = next((parent for parent in parents.values() if parent not in parents), 0)
    parents = dict.fromkeys(range(len(joints)), root) | parents  # links the unconnected joints
    children = [joint for joint in parents if joint != root] or [root]
    leaves = [joint for joint in children if joint not in parents.values()] or children
    tips = _sample_evenly(leaves, len(LIMBS))
    middles = [parents[tip] for tip in _sample_evenly(leaves, len(LANDMARKS) - len(_EXTREMITIES))]
    limbs = [[tip] for tip in tips]
    for limb, template in zip(limbs, LIMBS.values(), strict=True):
        while len(limb) < len(template):
            limb.append(parents[limb[-1]])
    return JointRoles(
        joints,
        anchor=root,
        extremities=np.array([root, *tips]),
        landmarks=np.array([root, *tips, *middles]),
        bones=np.array([(parents[j], j) for j in _sample_evenly(children, len(_BONES))]).T,
        limbs=tuple(map(np.array, limbs)),
    )


def _sample_evenly(items: Sequence[int], count: int) -> list[int]:
    return [items[index * len(items) // count] for index in range(count)]
