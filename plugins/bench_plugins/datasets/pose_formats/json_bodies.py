"""One body's keypoints in JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench_core import InputError, format_list
from bench_plugins.datasets.joint_names import is_standard_joint
from bench_plugins.datasets.pose_formats.shapes import VALUE_COUNTS, find_joint_count

_OPENPOSE = {
    "channels": "xyc",
    "axes": "y-down",
    "presets": ("openpose", "coco", "halpe", "coco-wholebody"),
}
_MEDIAPIPE = {"axes": "y-down", "presets": ("mediapipe",)}
#: The keys that hold a body's keypoints, by priority, with the `RawClip` fields that each implies.
_KEYPOINT_KEYS: dict[str, dict[str, Any]] = {
    "pose_keypoints_3d": {"channels": "xyzc", "presets": ("openpose",)},
    "pose_keypoints_2d": _OPENPOSE,
    "pose_keypoints": _OPENPOSE,
    "joint_positions": {},
    "pose_landmarks": _MEDIAPIPE,
    "pose_world_landmarks": _MEDIAPIPE,
    **{key: {} for key in ("keypoints", "landmarks", "joints", "pose", "world_landmarks")},
}
_HAND_KEYS = {
    **{
        f"pose_keypoints{end}": (f"hand_left_keypoints{end}", f"hand_right_keypoints{end}")
        for end in ("_3d", "_2d", "")
    },
    "pose_landmarks": ("left_hand_landmarks", "right_hand_landmarks"),
    "pose": ("left_hand", "right_hand"),
}
_SCORE_KEYS = ("keypoint_scores", "joint_confidence", "scores", "score", "confidence")
_POINT_SCORE_KEYS = (
    *("visibility", "confidence", "score", "likelihood", "visible", "conf"),
    *("tracking_state", "trackingstate", "state"),
)
_POINT_NAME_KEYS = ("name", "part", "joint", "jointtype")
_TRACK_ID_KEYS = ("track_id", "tracking_id", "body_id", "person_id", "idx", "id")
_BOX_KEYS = ("box", "bbox", "bbox_score")
_HAND_JOINT_COUNT = 21


@dataclass
class Body:
    #: (joints, values)
    values: np.ndarray
    joints: Sequence[str] = ()
    #: The `RawClip` fields that the keys imply.
    fields: dict[str, Any] = field(default_factory=dict)
    track_id: str = ""
    has_hands: bool = False
    ignored: Sequence[str] = ()


def find_value(mapping: Mapping[str, Any], keys: Sequence[str], default: Any = None) -> Any:
    """Return the value of the first of `keys` that is present and not null."""
    return next((mapping[key] for key in keys if mapping.get(key) is not None), default)


def is_body(value: Mapping[str, Any]) -> bool:
    return any(key in value for key in _KEYPOINT_KEYS)


def is_keypoint_list(items: Sequence[Any]) -> bool:
    """Return whether `items` are points such as {"x": 1, "y": 2}."""
    return bool(items) and _is_point(items[0])


def _is_point(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in ("x", "X", "position"))


def parse_body(body: Any, joint_counts: Sequence[int]) -> Body:
    """Parse an object with a key such as "keypoints", or the keypoints themselves."""
    if not isinstance(body, dict):
        return _parse_keypoints(body, joint_counts)
    if not is_body(body):
        if joints := {name: point for name, point in body.items() if is_standard_joint(name)}:
            return _parse_keypoints(joints, joint_counts)
        raise InputError(f"found no keypoints in a JSON object with {format_list(body, 8)}"[:300])
    keys = [key for key in _KEYPOINT_KEYS if key in body]
    key = next((key for key in keys if body[key]), keys[0])
    fields = dict(_KEYPOINT_KEYS[key])
    score_key = next((k for k in _SCORE_KEYS if isinstance(body.get(k), list) and body[k]), "")
    scores = np.array(body.get(score_key, []), dtype=float).ravel()
    if "image_id" in body and not scores.size:  # AlphaPose, or COCO's results
        fields |= {"channels": "xyc", "axes": "y-down"} if "category_id" in body else {}
    counts = [len(scores)] if len(scores) > 1 else joint_counts
    result = _parse_keypoints(body[key], counts, len(fields.get("channels", "")))
    result.fields = fields | result.fields
    if len(scores) == len(result.values) > 1 and result.values.shape[1] < 4:
        result.values = np.column_stack([result.values, scores])
        result.fields["channels"] = "xyc" if result.values.shape[1] == 3 else "xyzc"
    if key == "joint_positions" and len(result.values) == 32:
        result.fields["presets"] = ("azure-kinect",)
    hand_keys = _HAND_KEYS.get(key, ())
    # OpenPose always writes the keys, and leaves them empty unless it was told to track hands.
    if any(body.get(k) if "keypoints" in k else k in body for k in hand_keys):
        _append_hands(result, [body.get(k) for k in hand_keys])
    track_id = find_value(body, _TRACK_ID_KEYS, -1)
    track_id = track_id[0] if isinstance(track_id, list) and track_id else track_id
    result.track_id = "" if track_id == -1 else str(track_id).removesuffix(".0")[:100]
    used = {key, score_key, *hand_keys, *_TRACK_ID_KEYS, *_BOX_KEYS}
    result.ignored = [k for k, v in body.items() if v and isinstance(v, list) and k not in used]
    return result


def _append_hands(body: Body, hands: Sequence[Any]) -> None:
    pose = body.values if body.values.size else np.full((33, 4), np.nan)
    parts = [pose]
    for hand in hands:
        points = _parse_keypoints(hand, [_HAND_JOINT_COUNT]).values[:, : pose.shape[1]]
        part = np.full((_HAND_JOINT_COUNT, pose.shape[1]), np.nan)
        if points.size:
            part[:, : points.shape[1]] = points
        parts.append(part)
    body.values, body.joints, body.has_hands = np.concatenate(parts), (), True


def _parse_keypoints(keypoints: Any, joint_counts: Sequence[int], value_count: int = 0) -> Body:
    if not keypoints:
        return Body(np.empty((0, 0)))
    if isinstance(keypoints, dict) and "x" in keypoints:  # a list for each coordinate
        values, channels = _parse_point(keypoints)
        return Body(np.array(values, dtype=float).T, fields={"channels": channels})
    names: list[str] = []
    if isinstance(keypoints, dict):
        names, keypoints = list(keypoints), list(keypoints.values())
    if not isinstance(keypoints, list):
        raise InputError(f"expected a list of keypoints, got {keypoints!r:.40}")
    if len(keypoints) == 1 and isinstance(keypoints[0], list) and not names:  # a batch of one
        return _parse_keypoints(keypoints[0], joint_counts, value_count)
    if any(isinstance(point, dict) for point in keypoints):
        return _parse_point_objects(keypoints, names)
    array = np.array(keypoints, dtype=float)
    if array.ndim == 1:
        joint_count = find_joint_count(array.size, joint_counts) or array.size / 3
        array = array.reshape(-1, value_count or round(array.size / joint_count))
    if array.ndim != 2 or array.shape[1] not in VALUE_COUNTS:
        raise InputError(f"keypoints of shape {array.shape} are not (joints, 2 to 4 values)")
    return Body(array, names)


def _parse_point_objects(points: Sequence[Any], names: Sequence[str]) -> Body:
    parsed = [_parse_point(point) if point else None for point in points]
    channels = max((point[1] for point in parsed if point), key=len, default="xy")
    rows = [point[0] if point else [None] * len(channels) for point in parsed]
    if not names and all(points):
        written = [find_value(_lower_keys(point), _POINT_NAME_KEYS) for point in points]
        names = [str(name) for name in written] if None not in written else []
    return Body(np.array(rows, dtype=float), names, {"channels": channels})


def _parse_point(point: Any) -> tuple[list[Any], str]:
    """Return the values of an object with x, y, and perhaps z and a confidence; and their kinds."""
    if not isinstance(point, dict):
        raise InputError(f"expected a point with x and y, got {point!r:.40}")
    point = _lower_keys(point)
    if isinstance(position := point.get("position"), dict | list):
        is_object = isinstance(position, dict)
        point |= _lower_keys(position) if is_object else dict(zip("xyz", position, strict=False))
    if "x" not in point or "y" not in point:
        raise InputError(f"expected a point with x and y, got keys {format_list(point)}"[:200])
    values = {axis: point[axis] for axis in "xyz" if axis in point}
    if score_key := next((key for key in _POINT_SCORE_KEYS if key in point), None):
        values["c"] = point[score_key]
    return list(values.values()), "".join(values)


def _lower_keys(mapping: Any) -> dict[str, Any]:
    return {key.lower(): value for key, value in mapping.items()}
