"""Normalise a skeleton for position, size and heading."""

from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from bench_core import Clip, InputError, is_joint_available

#: What is removed: each frame's own value, one value for the clip, or nothing.
Removal = Literal["frame", "clip", "none"]

_SIDES = ("left", "right")
_GIRDLES = (("left_shoulder", "right_shoulder"), ("left_hip", "right_hip"))
# The long bones, with a typical adult's length in metres. Short ones are mostly tracking noise.
_LONG_BONE_LENGTHS = {
    ("hip_center", "shoulder_center"): 0.42,
    **{(f"{side}_shoulder", f"{side}_elbow"): 0.26 for side in _SIDES},
    **{(f"{side}_elbow", f"{side}_wrist"): 0.24 for side in _SIDES},
    **{(f"{side}_hip", f"{side}_knee"): 0.46 for side in _SIDES},
    **{(f"{side}_knee", f"{side}_ankle"): 0.36 for side in _SIDES},
}
# A typical adult's mean bone length, and mean distance from a joint to the centroid, in metres.
_TYPICAL_BONE_LENGTH, _TYPICAL_RADIUS = 0.2, 0.45


class NormalizedPose(NamedTuple):
    """A pose in body coordinates, with the position, heading and size that were removed."""

    #: (frames, joints, 3) float32, in metres on a body of typical size. x runs left to right.
    pose: np.ndarray
    #: (frames, 3): the origin, normally the hip centre, in camera coordinates.
    origin: np.ndarray
    #: (frames,): radians about the vertical, 0 when the left-to-right axis is the camera's x.
    heading: np.ndarray
    #: The person's size relative to a typical adult.
    size: float


def normalize_pose(
    clip: Clip,
    joints: Sequence[str] | None = None,
    *,
    position: Removal = "frame",
    heading: Removal = "clip",
    first: int | None = None,
) -> NormalizedPose:
    """Centre the actor on the hips, and rotate and scale them to a common heading and size.

    A partial skeleton is centred as in `locate_origin`. Without shoulders or hips, it keeps
    its heading.

    Parameters
    ----------
    clip : Clip
    joints : sequence of str, optional
        The joints to return; all of the clip's by default.
    position, heading : {"frame", "clip", "none"}
        Remove each frame's own value, the clip's median, or nothing. A 2D skeleton is not rotated.
    first : int, optional
        Take the medians over this many leading frames, so that no later frame changes an earlier
        one. By default they cover the whole clip.

    Returns
    -------
    NormalizedPose
    """
    origin = locate_origin(clip)
    lateral_axis = _compute_lateral_axis(clip)
    size = estimate_body_size(clip, first)
    pose = clip.pose(joints) - _get_removed_values(origin, position, first)[:, None]
    if heading != "none" and not clip.planar:
        pose = rotate_about_y(
            pose, -_compute_heading(_get_removed_values(lateral_axis, heading, first))
        )
    return NormalizedPose(pose / np.float32(size), origin, _compute_heading(lateral_axis), size)


def locate_origin(clip: Clip) -> np.ndarray:
    """Return the (frames, 3) path of the point that the actor is centred on.

    It is the first available of: hip centre, shoulder centre, root of `clip.bones`, centroid.
    """
    for joint in ("hip_center", "shoulder_center"):
        if has_joints(clip.joints, (joint,)):
            return clip.pose([joint])[:, 0]
    children = {child for _, child in clip.bones}
    roots = [parent for parent, _ in clip.bones if parent not in children]
    return clip.pose()[:, roots[0]] if roots else clip.pose().mean(axis=1)


def estimate_body_size(clip: Clip, first: int | None = None, *, person: int = 0) -> float:
    """Estimate a person's size relative to a typical adult, from median bone lengths.

    A skeleton without any long bone, such as a hand, is measured by `clip.bones`, or without those
    by its radius. Dividing by the result then makes it about as large as a body.

    Parameters
    ----------
    clip : Clip
    first : int, optional
        Use only this many leading frames.
    person : int
        0 for the actor, 1 for the partner.

    Returns
    -------
    float
        1 if the person is never tracked.
    """
    if long_bones := _find_long_bones(clip.joints):
        joints = [joint for bone in long_bones for joint in bone]
        typical_length = sum(long_bones.values())
    else:
        joints = [clip.joints[index] for bone in clip.bones for index in bone]
        typical_length = _TYPICAL_BONE_LENGTH * len(clip.bones)
    points = clip.pose(joints or None, person=person)[:first]
    if joints:
        segments = points[:, ::2] - points[:, 1::2]
    else:
        segments = points - points.mean(axis=1, keepdims=True)
        typical_length = _TYPICAL_RADIUS * len(clip.joints)
    size = float(_compute_median(np.linalg.norm(segments, axis=2).sum(axis=1))) / typical_length
    return size if size > 1e-6 else 1.0


@cache
def has_joints(joints: tuple[str, ...], required: tuple[str, ...]) -> bool:
    """Return whether a skeleton with `joints` has, or can derive, all the `required` joints."""
    return all(is_joint_available(joints, joint) for joint in required)


def select_key_joints(joints: Sequence[str], preferred: Sequence[str]) -> Sequence[str]:
    """Return `preferred` if a skeleton with `joints` can supply them all, and else `joints`."""
    return preferred if has_joints(tuple(joints), tuple(preferred)) else joints


def require_bones(clip: Clip, min_count: int) -> list[tuple[int, int]]:
    """Return `clip.bones`, or raise `InputError` if there are fewer than `min_count`."""
    if len(clip.bones) < min_count:
        raise InputError(
            f"it needs at least {min_count} bones, but the skeleton has {len(clip.bones)}; "
            "use standard joint names, or declare the skeleton's bones"
        )
    return clip.bones


def rotate_about_y(points: np.ndarray, angles: np.ndarray | float) -> np.ndarray:
    """Rotate (frames, joints, 3) `points` from x towards z by scalar or (frames,) radians."""
    angles = np.reshape(angles, (-1, 1)).astype(points.dtype)
    cos, sin = np.cos(angles), np.sin(angles)
    x, z, rotated = points[..., 0], points[..., 2], points.copy()
    rotated[..., 0], rotated[..., 2] = cos * x - sin * z, sin * x + cos * z
    return rotated


@cache
def _find_long_bones(joints: tuple[str, ...]) -> dict[tuple[str, str], float]:
    # Only the centres may be derived: a hand that stands in for a wrist lengthens the forearm.
    available = {*joints, "hip_center", "shoulder_center"}
    return {
        bone: length
        for bone, length in _LONG_BONE_LENGTHS.items()
        if available.issuperset(bone) and has_joints(joints, bone)
    }


def _compute_lateral_axis(clip: Clip) -> np.ndarray:
    """Return the (frames, 3) sum of the left-to-right vectors at the shoulders and the hips."""
    pairs = [pair for pair in _GIRDLES if has_joints(clip.joints, pair)]
    if not pairs:
        return np.tile(np.array([1, 0, 0], dtype=np.float32), (clip.frames, 1))
    left, right = (clip.pose(joints).sum(axis=1) for joints in zip(*pairs, strict=True))
    return right - left


def _compute_heading(lateral_axis: np.ndarray) -> np.ndarray:
    return np.arctan2(lateral_axis[:, 2], lateral_axis[:, 0])


def _compute_median(series: np.ndarray) -> np.ndarray:
    """Return the median along axis 0. On short series, `np.median` takes ten times as long."""
    ordered = np.sort(series, axis=0)
    return (ordered[(len(series) - 1) // 2] + ordered[len(series) // 2]) / 2


def _get_removed_values(series: np.ndarray, removal: Removal, first: int | None) -> np.ndarray:
    if removal == "clip":
        return _compute_median(series[:first])[None]
    return series if removal == "frame" else np.zeros_like(series[:1])
