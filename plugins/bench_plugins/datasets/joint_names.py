"""Translates the joint names that trackers write into the standard ones."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from bench_plugins.datasets.presets import MEDIAPIPE, PRESET_JOINTS, make_hand_joints

_SYNONYMS = {
    "hip_center": ("spine_base", "pelvis", "mid_hip", "hip_centre", "hip_mid", "hips", "hip"),
    "spine": ("spine_mid", "spine_navel", "spine_naval", "torso"),
    "spine_chest": ("chest",),
    "shoulder_center": ("spine_shoulder", "shoulder_centre", "mid_shoulder", "thorax"),
    "neck": ("upper_neck", "neck_base"),
    "head": ("head_top",),
    "foot": ("foot_index", "big_toe"),
}
# Animation rigs name a joint after the segment that starts at it.
_RIG_SYNONYMS = {
    "clavicle": ("shoulder", "collar"),
    "shoulder": ("arm", "upper_arm", "up_arm", "shldr", "humerus"),
    "elbow": ("fore_arm", "lower_arm", "low_arm", "radius"),
    "wrist": ("hand",),
    "hip": ("up_leg", "upper_leg", "thigh", "femur"),
    "knee": ("leg", "lower_leg", "low_leg", "shin", "calf", "tibia"),
    "ankle": ("foot",),
    "foot": ("toe_base", "toe", "toes"),
}
_PREFIX = re.compile(r"^(k4abt|pose|body|skeleton)?(joint(type)?|landmarks?|keypoints?|kp)?\d*")
_NUMBERED = re.compile(r"(\D*)([0-9]{1,4})")


def squash_name(name: str) -> str:
    """Return `name` in lower case, without punctuation, spaces or a "namespace:" prefix."""
    return re.sub(r"[\W_]", "", name.rpartition(":")[2].casefold())


def _iter_spellings(joint: str, synonyms: dict[str, tuple[str, ...]]) -> Iterator[str]:
    side, _, part = joint.partition("_")
    if side not in ("left", "right"):
        yield from (joint, *synonyms.get(joint, ()), joint.replace("_", "_finger_"))
        return
    for word in (part, *synonyms.get(part, ()), part.replace("_", "_finger_")):
        for marker in (side, side[0]):
            yield from (marker + word, word + marker, f"{marker}_hand_{word}")
    if part in ("eye_inner", "eye_outer"):
        yield f"eye_{side}_{part[4:]}"


_STANDARD_NAMES = {
    squash_name(spelling): joint
    for joint in PRESET_JOINTS
    for spelling in _iter_spellings(joint, _SYNONYMS)
}
_RIG_NAMES = {
    squash_name(spelling): f"{side}_{part}"
    for side in ("left", "right")
    for part, words in _RIG_SYNONYMS.items()
    for word in words
    for spelling in (side + word, word + side, side[0] + word, word + side[0])
}
# The numbered parts of MediaPipe Holistic's output.
_PART_JOINTS = {
    "pose": MEDIAPIPE,
    **dict.fromkeys(("lefthand", "handleft", "lhand", "lh"), make_hand_joints("left", "left_hand")),
    **dict.fromkeys(
        ("righthand", "handright", "rhand", "rh"), make_hand_joints("right", "right_hand")
    ),
}


def is_standard_joint(name: str) -> bool:
    return not _STANDARD_NAMES.keys().isdisjoint([key := squash_name(name), _PREFIX.sub("", key)])


@lru_cache(maxsize=64)
def standardize_joint_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the standard name of each joint: HandLeft, l_hand and "Left hand" are left_hand.

    An unknown name stays as it is, and so does a synonym whose standard name is already taken.
    """
    keys = _strip_prefixes([squash_name(name) for name in names])
    table = _STANDARD_NAMES | _name_holistic_parts(names)
    if any(_RIG_NAMES.get(key, "").endswith(("_elbow", "_knee")) for key in keys):
        table |= _select_rig_names(keys)
    targets = [table.get(key, name) for key, name in zip(keys, names, strict=True)]
    owners: dict[str, int] = {}
    for index in sorted(range(len(names)), key=lambda i: keys[i] != squash_name(targets[i])):
        owners.setdefault(targets[index], index)
    return tuple(
        target if owners[target] == index else f"{names[index]} ({index})"
        for index, target in enumerate(targets)
    )


def _strip_prefixes(keys: Sequence[str]) -> list[str]:
    """Remove "poselandmark" and the like, or a prefix of all keys, where a known name remains."""
    shared = "".join(c[0] for c in takewhile(lambda c: len(set(c)) == 1, zip(*keys, strict=False)))

    def strip_prefix(key: str) -> str:
        candidates = key, _PREFIX.sub("", key), key.removeprefix(shared)
        return next((c for c in candidates if c in _STANDARD_NAMES or c in _RIG_NAMES), key)

    return list(map(strip_prefix, keys))


def _select_rig_names(keys: Sequence[str]) -> dict[str, str]:
    """Return the rig's synonyms, except for a joint that the rig also has by its own name."""
    table = {key: _RIG_NAMES[key] for key in keys if key in _RIG_NAMES}
    if not any(joint.endswith("_shoulder") for joint in table.values()):
        table = {key: joint for key, joint in table.items() if "shoulder" not in key}
    plain_joints = {_STANDARD_NAMES.get(key) for key in keys if key not in table}
    return {key: joint for key, joint in table.items() if joint not in plain_joints}


def _name_holistic_parts(names: Sequence[str]) -> dict[str, str]:
    """Name pose_0, left_hand_0 and so on, if the names have several such complete parts."""
    parts = {
        stem: dict(zip((squash_name(names[i]) for _, i in entries), joints, strict=True))
        for stem, entries in group_numbered_names(names).items()
        if len(joints := _PART_JOINTS.get(stem.removesuffix("landmark"), ())) == len(entries)
    }
    if len(parts) < 2:
        return {}
    return {key: joint for part in parts.values() for key, joint in part.items()}


def group_numbered_names(names: Sequence[str]) -> dict[str, list[tuple[int, int]]]:
    """Return the sorted (number, index) of the names such as "joint7", by stem, largest first."""
    groups = defaultdict(list)
    for index, name in enumerate(names):
        if match := _NUMBERED.fullmatch(squash_name(name)):
            groups[match[1]].append((int(match[2]), index))
    return {stem: sorted(groups[stem]) for stem in sorted(groups, key=lambda s: -len(groups[s]))}
