"""A typical body, against which a skeleton's joint order, unit and orientation are checked."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from bench_core import SKELETON_TREE, get_bone_indices
from bench_plugins.datasets.presets import FINGERS

_SIDES = ("left", "right")
# Metres from the hip centre: sideways, up and forward. An adult stands with the arms down.
_TRUNK = {
    "hip_center": (0, 0, 0),
    "spine": (0, 0.24, 0),
    "spine_chest": (0, 0.33, 0),
    "shoulder_center": (0, 0.5, 0),
    "neck": (0, 0.53, 0),
    "head": (0, 0.7, 0),
    "nose": (0, 0.67, 0.09),
}
_LIMB = {
    "eye_inner": (0.02, 0.71, 0.08),
    "eye": (0.03, 0.71, 0.08),
    "ear": (0.08, 0.69, 0),
    "eye_outer": (0.045, 0.71, 0.07),
    "mouth": (0.025, 0.64, 0.08),
    "clavicle": (0.04, 0.49, 0),
    "shoulder": (0.17, 0.47, 0),
    "elbow": (0.19, 0.2, 0),
    "wrist": (0.19, -0.04, 0),
    "hand": (0.19, -0.1, 0),
    "hand_tip": (0.19, -0.18, 0),
    "thumb": (0.17, -0.1, 0.03),
    "index": (0.19, -0.13, 0.02),
    "pinky": (0.19, -0.12, -0.02),
    "hip": (0.09, -0.03, 0),
    "knee": (0.09, -0.45, 0),
    "ankle": (0.09, -0.84, 0),
    "foot": (0.09, -0.89, 0.12),
    "small_toe": (0.13, -0.89, 0.1),
    "heel": (0.09, -0.89, -0.04),
}
_POSITIONS = _TRUNK | {
    f"{side}_{part}": (sign * x, y, z)
    for side, sign in zip(_SIDES, (-1, 1), strict=True)
    for part, (x, y, z) in _LIMB.items()
}
_LIMB_PARENTS = {
    "eye_inner": "eye",
    "eye_outer": "eye",
    "ear": "eye",
    "small_toe": "foot",
    "index": "wrist",
    "pinky": "wrist",
    "heel": "ankle",
}
_FINGER_BONE_METRES = {"thumb": (0.04, 0.035, 0.03, 0.025)} | dict.fromkeys(
    ("index", "middle", "ring", "pinky"), (0.09, 0.037, 0.023, 0.02)
)
#: Distances across the trunk, which stand in for the bones of a skeleton without a spine.
_SPANS = [
    *(("left_shoulder", "right_shoulder"), ("left_hip", "right_hip")),
    *((f"{side}_shoulder", f"{side}_hip") for side in _SIDES),
    *((f"{side}_shoulder", "nose") for side in _SIDES),
]
#: From the top down. The highest and the lowest level that a skeleton has give its up direction.
_LEVELS = (
    ("head", "nose"),
    ("neck", "shoulder_center", "left_shoulder", "right_shoulder"),
    ("hip_center", "left_hip", "right_hip"),
)
_LEG_LEVELS = (_LEVELS[-1], ("left_ankle", "right_ankle"))
#: Added to both lengths of a ratio, as a fraction of the mean, because trackers' joints differ.
_LENGTH_TOLERANCE = 0.25


def _iter_finger_bones() -> Iterator[tuple[str, str, float]]:
    for prefix, root in (("", "wrist"), ("left_", "left_hand"), ("right_", "right_hand")):
        for finger, parts in FINGERS.items():
            chain = pairwise([root, *(f"{prefix}{finger}_{part}" for part in parts)])
            for (parent, child), length in zip(chain, _FINGER_BONE_METRES[finger], strict=True):
                yield parent, child, length


_FINGER_LENGTHS = {child: length for _, child, length in _iter_finger_bones()}
_PARENTS = {
    **SKELETON_TREE,
    "spine_chest": "spine",
    **{f"{side}_{part}": "nose" for side in _SIDES for part in ("eye", "mouth")},
    **{f"{side}_clavicle": "shoulder_center" for side in _SIDES},
    **{f"{s}_{part}": f"{s}_{parent}" for s in _SIDES for part, parent in _LIMB_PARENTS.items()},
    **{child: parent for parent, child, _ in _iter_finger_bones()},
}


def _find_ancestor(joint: str, joints: Sequence[str]) -> str | None:
    parent = _PARENTS.get(joint)
    while parent is not None and parent not in joints:
        parent = _PARENTS.get(parent)
    return parent


@cache
def list_bones(joints: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """Return (parent, child) names: the standard tree, with the face, toes and fingers attached."""
    standard = [(joints[parent], joints[child]) for parent, child in get_bone_indices(joints)]
    others = [(_find_ancestor(j, joints), j) for j in joints if j not in SKELETON_TREE]
    return (*standard, *((parent, child) for parent, child in others if parent))


@cache
def _list_reference_lengths(joints: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the (bones, 2) joint indices whose typical distance is known, and those distances."""
    pairs = [(parent, joint) for joint in joints if (parent := _find_ancestor(joint, joints))]
    pairs += [span for span in _SPANS if set(span) <= set(joints)]
    lengths = [
        _FINGER_LENGTHS.get(child)
        or np.linalg.norm(np.subtract(_POSITIONS[parent], _POSITIONS[child]))
        for parent, child in pairs
    ]
    indices = np.array([[joints.index(joint) for joint in pair] for pair in pairs], int)
    return indices.reshape(-1, 2), np.array(lengths)


def count_reference_bones(joints: tuple[str, ...]) -> int:
    return len(_list_reference_lengths(joints)[1])


def measure_bone_lengths(bodies: np.ndarray, joints: tuple[str, ...]) -> np.ndarray:
    """Return the (bodies, bones) lengths in (bodies, joints, 2 or 3) points; NaN if untracked."""
    indices, _ = _list_reference_lengths(joints)
    return np.linalg.norm(bodies[:, indices[:, 0]] - bodies[:, indices[:, 1]], axis=2)


def compare_proportions(bodies: np.ndarray, joints: tuple[str, ...]) -> tuple[float, float] | None:
    """Compare (bodies, joints, 2 or 3) points, NaN where untracked, with the typical body.

    Returns
    -------
    misfit : float
        The mean absolute log ratio of bone lengths, at the best scale; the median over bodies.
    metres_per_unit : float
        That scale.
    None is returned instead if no body has two bones of known length.
    """
    reference = _list_reference_lengths(joints)[1]
    lengths = measure_bone_lengths(bodies, joints)
    lengths = lengths[(lengths > 0).sum(axis=1) >= 2]
    if not lengths.size:
        return None
    scales = np.isfinite(lengths) @ reference / np.nansum(lengths, axis=1)
    tolerance = _LENGTH_TOLERANCE * reference.mean()
    ratios = (lengths * scales[:, None] + tolerance) / (reference + tolerance)
    return float(np.median(np.nanmean(np.abs(np.log(ratios)), axis=1))), float(np.median(scales))


def measure_up_directions(bodies: np.ndarray, joints: Sequence[str]) -> np.ndarray:
    """Return a unit vector along the trunk for each body that has one, shape (bodies, 2 or 3)."""
    for levels in (_LEVELS, _LEG_LEVELS):
        indices = [[joints.index(j) for j in level if j in joints] for level in levels]
        points = [
            np.fmin.reduce(bodies[:, i], 1) + np.fmax.reduce(bodies[:, i], 1) for i in indices if i
        ]
        for top, bottom in ((0, -1), (0, 1), (-2, -1)) if len(points) > 1 else ():
            vectors = points[top] - points[bottom]
            norms = np.linalg.norm(vectors, axis=1, keepdims=True)
            if (is_valid := norms[:, 0] > 0).any():
                return vectors[is_valid] / norms[is_valid]
    return np.empty((0, bodies.shape[2]))


def measure_sizes(bodies: np.ndarray) -> np.ndarray:
    """Return the longest side of each body's bounding box; 0 for a body without tracked joints."""
    extents = np.fmax.reduce(bodies, axis=-2) - np.fmin.reduce(bodies, axis=-2)
    return np.nan_to_num(np.fmax.reduce(extents, axis=-1))
