"""Takes the tracked joints out of a file's values, still in the file's own unit and axes."""

from collections import Counter

import numpy as np

from bench_core import InputError, RawClip, check_clip_size, format_list
from bench_plugins.datasets.joint_names import standardize_joint_names
from bench_plugins.datasets.manifest.anatomy import list_bones, measure_sizes
from bench_plugins.datasets.manifest.convention import Convention
from bench_plugins.datasets.manifest.joint_selection import select_joints
from bench_plugins.datasets.pose_formats.shapes import VALUE_COUNTS

_MAX_MAGNITUDE = 1e12  # larger values are sentinels, and their squares would overflow


def is_channels_first(raw: RawClip, convention: Convention) -> bool:
    is_possible = raw.channels is None and len(raw.values) in VALUE_COUNTS
    return convention.arrangement == "channels-first" and is_possible


def select_values(raw: RawClip, convention: Convention) -> np.ndarray:
    """Return a float32 copy of the dataset's joints, shape (people, frames, joints, values)."""
    values = np.asarray(raw.values)
    if values.ndim == 4 and not values.size:  # nobody in any frame
        return np.full((1, max(values.shape[1], 1), len(convention.joints), 4), np.nan, np.float32)
    if values.ndim != 4 or values.shape[3] not in VALUE_COUNTS:
        raise InputError(f"values of shape {values.shape} are not (people, frames, joints, 2 to 4)")
    check_clip_size(values.shape)
    if is_channels_first(raw, convention):
        values = values.swapaxes(0, 3)
    elif convention.arrangement == "axis-major" and raw.channels is None:
        values = values.reshape(*values.shape[:2], -1, values.shape[2]).swapaxes(2, 3)
    indices = select_joints(tuple(raw.joints), values.shape[2], convention.joints, convention.slots)
    with np.errstate(invalid="ignore", over="ignore"):
        values = values[:, :, indices].astype(np.float32)
        return np.where(np.abs(values) < _MAX_MAGNITUDE, values, np.float32(np.nan))


def get_channels(raw: RawClip, value_count: int, convention: Convention) -> str:
    """Return the meaning of each of a joint's values, such as "xyc"."""
    if raw.channels or not raw.values.size:
        return raw.channels or "xyzc"
    return ("xyc" if convention.has_third_confidence else "xyzc")[:value_count]


def extract_points(raw: RawClip, convention: Convention) -> np.ndarray:
    """Return (people, frames, joints, dimensions) coordinates, NaN where a joint is untracked."""
    values = select_values(raw, convention)
    channels = get_channels(raw, values.shape[3], convention)
    if convention.dimensions == 3 and "z" not in channels:
        raise InputError("its joints have two coordinates, but the dataset's have three")
    points = values[..., : convention.dimensions]
    is_untracked = np.isnan(points).any(axis=3) | _mark_placeholders(points, convention)
    if "c" in channels:
        confidences = values[..., channels.index("c")]
        is_low = (confidences < convention.min_confidence) | (confidences == 0)
        is_untracked |= is_low & ~np.isin(convention.joints, convention.unscored_joints)
    if convention.arrangement == "offsets":
        points = _accumulate_offsets(points, convention)
    return np.where(is_untracked[..., None], np.float32(np.nan), points)


def _mark_placeholders(points: np.ndarray, convention: Convention) -> np.ndarray:
    """Mark the coordinates that trackers write for a joint that they did not find."""
    if convention.space != "world":
        return (points[..., :2] == 0).all(axis=3) | (points[..., :2] == -1).all(axis=3)
    is_zero = (points == 0).all(axis=3)
    if not is_zero.any() or convention.keeps_origin or convention.arrangement == "offsets":
        return is_zero & is_zero.all(axis=2, keepdims=True)
    # The root of a centred skeleton is at the origin too, but alone there, and inside the body.
    others = np.where(is_zero[..., None], np.nan, points)
    distances = np.fmin.reduce(np.linalg.norm(others, axis=3), axis=2)
    is_outside = (distances > measure_sizes(others) / 2) & ((~is_zero).sum(axis=2) >= 8)
    is_missing = is_outside | (is_zero.sum(axis=2) > 4) | is_zero.all(axis=2)
    return is_zero & is_missing[..., None]


def _accumulate_offsets(offsets: np.ndarray, convention: Convention) -> np.ndarray:
    joints = convention.joints
    parents = {child: parent for parent, child in convention.bones or list_bones(joints)}
    points = offsets.copy()
    for index, joint in enumerate(joints):
        visited = {joint}
        while (joint := parents.get(joint, joint)) not in visited:
            visited.add(joint)
            points[:, :, index] += offsets[:, :, joints.index(joint)]
    return points


def describe_ignored(raw: RawClip, convention: Convention) -> Counter[str]:
    """Return the entries of `Clip.repairs` that report what was in the file and is not used."""
    repairs: Counter[str] = Counter()
    if raw.ignored:
        repairs[f"clips with columns ignored ({format_list(raw.ignored)})"] = 1
    if raw.values.size and (count := raw.values.shape[2]) > len(convention.joints):
        names = standardize_joint_names(tuple(raw.joints))
        used = set(select_joints(tuple(raw.joints), count, convention.joints, convention.slots))
        unused = [name for index, name in enumerate(names) if index not in used]
        listed = format_list(unused) or f"{count - len(used)} points of the face"
        repairs[f"clips with joints ignored ({listed})"] = 1
    return repairs
