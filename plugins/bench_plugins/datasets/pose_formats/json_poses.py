"""JSON from OpenPose, AlphaPose, MMPose, Azure Kinect, MediaPipe and similar trackers.

They differ in their key names, but all nest frames, bodies and keypoints.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench_core import (
    MAX_PEOPLE,
    InputError,
    PoseFormat,
    RawClip,
    check_clip_size,
    decode_text,
    read_bytes,
)
from bench_plugins.datasets.pose_formats.json_bodies import (
    Body,
    find_value,
    is_body,
    is_keypoint_list,
    parse_body,
)
from bench_plugins.datasets.pose_formats.shapes import arrange_axes

_FRAME_LIST_KEYS = ("frames", "instance_info", "annotations", "data")
_BODY_LIST_KEYS = ("people", "bodies", "instances", "persons", "poses", "skeletons", "skeleton")
_FRAME_NUMBER_KEYS = ("frame_id", "frame_index", "frame_number", "frame_idx", "frame", "image_id")
_LAST_NUMBER = re.compile(r"(\d{1,18})\D*$")


class JsonPoses(PoseFormat):
    suffixes = (".json", ".jsonl")

    def read_clips(self, path: Path, joint_counts: Sequence[int]) -> Sequence[RawClip]:
        return [convert_document(_parse_json(path), joint_counts)]


def _parse_json(path: Path) -> Any:
    text = decode_text(read_bytes(path), path)
    decoder, documents = json.JSONDecoder(), []
    try:
        position = 0
        while start := re.compile(r"\S").search(text, position):  # JSON Lines has several
            document, position = decoder.raw_decode(text, start.start())
            documents.append(document)
    except json.JSONDecodeError as error:
        raise InputError.at(path, error.lineno, f"invalid JSON: {error.msg}") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"invalid JSON: {error}") from None
    if not documents:
        raise InputError("the file is empty")
    return documents[0] if len(documents) == 1 else documents


def convert_document(document: Any, joint_counts: Sequence[int]) -> RawClip:
    """Convert parsed JSON that holds a recording or one frame."""
    try:
        return _convert_document(document, joint_counts)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"the keypoints are not regular lists of numbers: {error}"[:300]) from None


def _convert_document(document: Any, joint_counts: Sequence[int]) -> RawClip:
    fields = {}
    if isinstance(document, dict):
        fields = _read_metadata(document)
        document = _find_frames(document)
    if isinstance(document, list) and _is_numeric(document) and all(document):
        values = arrange_axes(np.array(document, dtype=float), joint_counts)
        return RawClip(
            values, **fields if len(fields.get("joints", ())) in (0, values.shape[2]) else {}
        )
    numbers: list[int] = []
    bodies: list[Body | None] = []
    for number, frame in _iter_frames(document):
        detections = [parse_body(body, joint_counts) for body in _list_bodies(frame)]
        bodies += detections or [None]
        numbers += [number] * max(len(detections), 1)
    if not bodies:
        bodies, numbers = [None], [0]
    return _assemble_clip(bodies, numbers, fields)


def _find_frames(document: dict[str, Any]) -> Any:
    """Return the value that lists the frames, or `document` if it is a frame or maps them."""
    for key in _FRAME_LIST_KEYS:
        if isinstance(document.get(key), list | dict):
            return document[key]
    if all(map(_LAST_NUMBER.search, document)):
        return document
    for key, value in document.items():
        match value:
            case [dict(first), *_] if find_value(first, _FRAME_NUMBER_KEYS) is not None:
                return value
            case [[[*_] | {"x": _}, *_], *_] if len(value) > MAX_PEOPLE:
                return value
            case [dict(first), *_] if is_body(first) and key not in _BODY_LIST_KEYS:
                return value
    return document


def _is_numeric(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
    return isinstance(value, int | float)


def _iter_frames(document: Any) -> Iterator[tuple[int, Any]]:
    """Yield each frame or detection with its frame number."""
    if isinstance(document, dict):
        if document and not is_body(document) and all(map(_LAST_NUMBER.search, document)):
            yield from ((_parse_frame_number(key), frame) for key, frame in document.items())
        else:
            yield 0, document
    elif not isinstance(document, list):
        raise InputError(f"expected frames of keypoints, got a JSON {type(document).__name__}")
    elif is_keypoint_list(document) or _is_image_result(document):
        yield 0, document
    else:
        for index, frame in enumerate(document):
            number = find_value(frame, _FRAME_NUMBER_KEYS) if isinstance(frame, dict) else None
            yield index if number is None else _parse_frame_number(number), frame


def _is_image_result(items: Sequence[Any]) -> bool:
    """Return whether `items` are a detector's boxes in one image, as opposed to frames."""
    return 0 < len(items) <= 30 and all(
        isinstance(item, dict)
        and is_body(item)
        and ("bbox" in item or "box" in item)
        and find_value(item, _FRAME_NUMBER_KEYS) is None
        for item in items
    )


def _parse_frame_number(value: Any) -> int:
    text = str(value).removesuffix(".0")
    match = _LAST_NUMBER.search(re.sub(r"\.[a-zA-Z]\w*$", "", text))
    if not match or not isinstance(value, str | int | float) or re.fullmatch(r"\d*\.\d+", text):
        raise InputError(f"expected a frame number, got {text[:40]!r}")
    return int(match[1])


def _list_bodies(frame: Any) -> list[Any]:
    if isinstance(frame, dict):
        is_container = not is_body(frame) and any(key in frame for key in _BODY_LIST_KEYS)
        frame = find_value(frame, _BODY_LIST_KEYS, []) if is_container else frame
    if not frame:
        return []
    if not isinstance(frame, list) or is_keypoint_list(frame):
        return [frame]
    if _is_numeric(frame) and np.ndim(frame) < 3:
        return [frame]
    return frame


def _read_metadata(document: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    match document:
        case {"meta_info": {"keypoint_id2name": dict(names)}}:
            fields |= {"joints": [str(names[key]) for key in sorted(names, key=int)], "bones": ()}
        case {"joint_names": list(names)}:
            fields |= {"joints": [str(name) for name in names], "bones": ()}
    if isinstance(label := document.get("label"), str | int):
        fields["label"] = str(label)
    return fields


def _assemble_clip(
    bodies: Sequence[Body | None], numbers: Sequence[int], fields: dict[str, Any]
) -> RawClip:
    present = [body for body in bodies if body and body.values.size]
    if not present:
        return RawClip.from_detections(np.empty((len(bodies), 0, 0)), numbers)
    fullest = max(present, key=lambda body: body.values.shape)
    check_clip_size((len(bodies), 1, *fullest.values.shape))
    names = list(dict.fromkeys(name for body in present for name in body.joints))
    columns = {name: column for column, name in enumerate(names)}
    shape = (len(names) or len(fullest.values), fullest.values.shape[1])
    check_clip_size((len(bodies), 1, *shape))
    values = np.full((len(bodies), *shape), np.nan)
    for index, body in enumerate(bodies):
        if body and body.values.size:
            rows = [columns[name] for name in body.joints] or range(len(body.values))
            is_complete = len(rows) == shape[0] or body.joints or fullest.has_hands
            if not is_complete or body.values.shape[1] != shape[1]:
                raise InputError(
                    f"frame {numbers[index]} has keypoints of shape {body.values.shape}, "
                    f"and another frame has {shape}"
                )
            values[index, rows] = body.values
    if len(fields.get("joints", ())) != shape[0]:
        fields |= {"joints": names, "bones": None}
    return RawClip.from_detections(
        values,
        numbers,
        [body.track_id if body else "" for body in bodies],
        ignored=sorted({key for body in present for key in body.ignored}),
        **fields | fullest.fields,
    )
