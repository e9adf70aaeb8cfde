"""The annotation pickles of pyskl and MMAction2."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench_core import InputError, PoseFormat, RawClip
from bench_plugins.datasets.io.pickles import read_pickle
from bench_plugins.datasets.pose_formats.arrays import attach_scores
from bench_plugins.datasets.pose_formats.shapes import arrange_axes

#: "train", "xsub_val" or "test1": an optional scheme, the subset, and an optional fold.
_SPLIT_NAME = re.compile(r"(?:(.+)_)?(train|val|test)(\d*)")


class AnnotationPickle(PoseFormat):
    suffixes = (".pkl", ".pickle")

    def read_clips(self, path: Path, joint_counts: Sequence[int]) -> Sequence[RawClip]:
        match read_pickle(path):
            case {"annotations": list(annotations), "split": dict(splits)}:
                groups = _group_by_split(splits)
            case {"annotations": list(annotations)} | [*annotations]:
                groups = {}
            case {"keypoint": _} as annotation:
                annotations, groups = [annotation], {}
            case np.ndarray() as array if array.dtype.kind in "iuf":
                return [RawClip(arrange_axes(np.asarray(array), joint_counts))]
            case _:
                raise InputError("expected {'split': …, 'annotations': […]}, as pyskl writes")
        clips = []
        for index, annotation in enumerate(annotations):
            try:
                clips.append(_convert_annotation(annotation, groups))
            except InputError as error:
                raise InputError(f"annotation {index}: {error}") from None
        return clips


def _group_by_split(splits: Mapping[Any, Any]) -> dict[str, dict[str, str]]:
    """Return each clip's subset in each scheme. The first scheme is also the group "split"."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    default_scheme = None
    for key, names in splits.items():
        match = _SPLIT_NAME.fullmatch(key) if isinstance(key, str) else None
        if not match or not isinstance(names, list | tuple | set):
            continue
        scheme = (match[1] or "split") + match[3]
        default_scheme = default_scheme or scheme
        for name in dict.fromkeys(map(_format_scalar, names)):
            for group in sorted({scheme, "split" if scheme == default_scheme else scheme}):
                # Some files test on their validation clips, and list them under both names.
                if "train" in {previous := groups[name].get(group), match[2]} and previous:
                    raise InputError(f"{name!r} is in {key!r} and also in the {previous} split")
                groups[name][group] = "test" if previous == "test" else match[2]
    return groups


def _convert_annotation(annotation: Any, groups: Mapping[str, Mapping[str, str]]) -> RawClip:
    if not isinstance(annotation, dict):
        raise InputError(f"expected a dict with 'keypoint', got a {type(annotation).__name__}")
    if "keypoint" not in annotation:
        raise InputError("it has no 'keypoint'; use the file that holds the coordinates")
    name = _format_scalar(annotation.get("frame_dir", annotation.get("filename", "")))
    fields: dict[str, Any] = {
        "name": name,
        "label": _format_scalar(annotation.get("label", "")),
        "groups": groups.get(name, {}),
    }
    points = _get_numbers(annotation, "keypoint")
    if "frame_inds" in annotation and points.ndim == 3:  # the compact form: a row for each body
        frames = _get_numbers(annotation, "frame_inds")
        if frames.shape != points.shape[:1] or frames.dtype.kind == "f" or points.shape[2] != 3:
            raise InputError(f"'frame_inds' {frames.shape} does not fit 'keypoint' {points.shape}")
        return RawClip.from_detections(points, frames, channels="xyc", axes="y-down", **fields)
    if points.ndim != 4:
        raise InputError(f"'keypoint' has shape {points.shape}, not (people, frames, joints, 2|3)")
    fields["axes"] = "y-down" if points.shape[3] == 2 else None
    if annotation.get("keypoint_score") is None:
        return RawClip(points, **fields)
    return attach_scores(points, _get_numbers(annotation, "keypoint_score"), **fields)


def _get_numbers(annotation: Mapping[str, Any], key: str) -> np.ndarray:
    array = annotation[key]
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "iuf":
        raise InputError(f"{key!r} must be an array of numbers, got {type(array).__name__}")
    return np.asarray(array)


def _format_scalar(value: object) -> str:
    if not isinstance(value, str | int) or (isinstance(value, int) and value.bit_length() > 64):
        raise InputError(f"a name or label must be a string or an int, got {type(value).__name__}")
    return str(value)
