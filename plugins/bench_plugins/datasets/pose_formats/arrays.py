"""NumPy files: one recording, or a whole dataset as ST-GCN and CTR-GCN store it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench_core import InputError, PoseFormat, RawClip
from bench_plugins.datasets.io.numpy_files import list_arrays, read_array
from bench_plugins.datasets.io.pickles import read_pickle
from bench_plugins.datasets.pose_formats.shapes import VALUE_COUNTS, arrange_axes

# Each pattern of a data file's stem, with the stems that its label file may have.
_LABEL_STEMS = {
    r"(.*)data(?:_joint|_bone)?(?:_motion)?": (r"\1label", r"\1labels"),
    r"[xX](_\w+)?": (r"y\1", r"Y\1"),
    r"(\w+_)[xX]": (r"\1y", r"\1Y"),
}
_SKELETON_KEYS = ("skeleton", "keypoints", "keypoint")
_SCORE_KEYS = ("scores", "keypoint_score", "keypoint_scores")


class NumpyArrays(PoseFormat):
    suffixes = (".npy", ".npz")

    def find_companion_files(self, path: Path) -> Sequence[Path]:
        stem = path.name.partition(".")[0]
        candidates = (
            path.with_name(match.expand(template) + suffix)
            for pattern, templates in _LABEL_STEMS.items()
            if (match := re.fullmatch(pattern, stem))
            for template in templates
            for suffix in (".pkl", ".npy")
        )
        return [file for file in candidates if file.is_file() and _holds_labels(file, path)][:1]

    def read_clips(self, path: Path, joint_counts: Sequence[int]) -> Sequence[RawClip]:
        keys = list_arrays(path)
        if parts := _pair_keys(keys):
            return [
                replace(clip, groups={"split": split} if split else {})
                for split, (data_key, label_key) in parts.items()
                for clip in _split_samples(
                    read_array(path, data_key),
                    read_array(path, label_key, allows_text=True),
                    joint_counts,
                )
            ]
        key = next((key for key in _SKELETON_KEYS if key in keys), _SKELETON_KEYS[0])
        array = read_array(path, key)
        if label_files := self.find_companion_files(path):
            names, labels = _read_labels(label_files[0])
            return _split_samples(array, labels, joint_counts, names)
        if array.ndim == 5:
            return _split_samples(array, None, joint_counts)
        if score_key := next((key for key in _SCORE_KEYS if key in keys), None):
            return [attach_scores(array, read_array(path, score_key))]
        # Only ST-GCN's (values, frames, joints, people) has one person on its last axis.
        is_padded = array.ndim == 4 and array.shape[3] == 1
        return [RawClip(arrange_axes(array, joint_counts), is_padded=is_padded)]


def attach_scores(points: np.ndarray, scores: np.ndarray, **fields: Any) -> RawClip:
    """Return a clip of ([people,] frames, joints, 2 or 3) `points` with their confidences."""
    if points.ndim not in (3, 4) or points.shape[-1] not in (2, 3):
        raise InputError(f"keypoints of shape {points.shape} are not (people, frames, joints, 2|3)")
    if scores.shape != points.shape[:-1]:
        raise InputError(f"scores of shape {scores.shape} do not fit keypoints {points.shape}")
    values = np.concatenate([points, scores[..., None]], axis=-1)
    values = values if values.ndim == 4 else values[None]
    return RawClip(values, "xyc" if points.shape[-1] == 2 else "xyzc", **fields)


def _pair_keys(keys: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Return the names of the data and label arrays of each split, such as x_train and y_train."""
    by_lower_case = {key.lower(): key for key in keys}
    return {
        suffix.lstrip("_"): (by_lower_case[data + suffix], by_lower_case[label + suffix])
        for data, label in (("x", "y"), ("data", "labels"))
        for suffix in ("", "_train", "_val", "_test")
        if data + suffix in by_lower_case and label + suffix in by_lower_case
    }


def _holds_labels(path: Path, data_path: Path) -> bool:
    """Tell a dataset's labels from a second clip, or from the label of a single clip."""
    if path.suffix != ".npy":
        return True
    labels = read_array(path, "", allows_text=True)
    return labels.size > 1 and labels.ndim <= 2 < read_array(data_path, "").ndim


def _read_labels(path: Path) -> tuple[Sequence[str], np.ndarray]:
    """Return the sample names, if there are any, and the labels."""
    if path.suffix == ".npy":
        return (), read_array(path, "", allows_text=True)
    match read_pickle(path):
        case [list() | tuple() | np.ndarray() as names, list() | tuple() | np.ndarray() as labels]:
            pass
        case list() | tuple() | np.ndarray() as labels:
            names = ()
        case _:
            raise InputError.at(path, None, "expected the pair (sample names, labels)")
    is_flat = all(np.ndim(part) == 1 for part in (names, labels) if isinstance(part, np.ndarray))
    if not is_flat or not all(isinstance(x, str | int | np.generic) for x in (*names, *labels)):
        raise InputError.at(path, None, "expected flat lists of sample names and labels")
    return [str(name) for name in names], np.array([str(label) for label in labels])


def _split_samples(
    array: np.ndarray,
    labels: np.ndarray | None,
    joint_counts: Sequence[int],
    names: Sequence[str] = (),
) -> list[RawClip]:
    """Return a clip for each index of the first axis. The clips are views, so nothing is read."""
    if array.ndim < 3:
        raise InputError(f"shape {array.shape} is not (clips, frames, …) for a whole dataset")
    texts = [""] * len(array) if labels is None else _format_labels(labels)
    if len(texts) != len(array) or len(names) not in (0, len(array)):
        raise InputError(f"it has {len(array)} clips, but {len(texts)} labels")
    is_st_gcn = array.ndim == 5 and _is_channel_first(array.shape)
    return [
        RawClip(
            sample.swapaxes(0, 3) if is_st_gcn else arrange_axes(sample, joint_counts),
            is_padded=True,
            name=names[index].removesuffix(".skeleton") if names else "",
            label=texts[index],
        )
        for index, sample in enumerate(array)
    ]


def _is_channel_first(shape: tuple[int, ...]) -> bool:
    """Tell (N, C, T, V, M) from (N, M, T, V, C); there are rarely more people than values."""
    return shape[1] in VALUE_COUNTS and (shape[1] >= shape[4] or shape[4] not in VALUE_COUNTS)


def _format_labels(labels: np.ndarray) -> list[str]:
    if labels.ndim == 2 and labels.shape[1] > 1 and labels.dtype.kind != "U":
        if not ((labels != 0).sum(axis=1) == 1).all():
            raise InputError(f"labels of shape {labels.shape} are not one-hot")
        labels = (labels != 0).argmax(axis=1)
    if labels.size != len(np.atleast_1d(labels)):
        raise InputError(f"labels of shape {labels.shape} are not one for each clip")
    return [str(label).removesuffix(".0") for label in labels.ravel().tolist()]
