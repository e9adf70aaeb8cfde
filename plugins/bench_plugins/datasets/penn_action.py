"""Penn Action: 2D poses annotated on sports videos, without subject ids."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from bench_core import (
    Clip,
    Dataset,
    FixedGroups,
    InputError,
    Listing,
    Protocol,
    Record,
    format_unknown_name,
)
from bench_plugins.datasets.file_index import FileIndex, describe_missing_counts
from bench_plugins.datasets.io.matlab import read_variables

CLASSES = (
    *("baseball pitch", "baseball swing", "bench press", "bowl", "clean and jerk", "golf swing"),
    *("jump rope", "jumping jacks", "pullup", "pushup", "situp", "squat", "strum guitar"),
    *("tennis forehand", "tennis serve"),
)
#: The authors name the first joint of each pair "left", but it is the person's right.
JOINTS = (
    "head",
    *(
        f"{side}_{part}"
        for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("right", "left")
    ),
)
#: There is no spine, so each hip hangs from the shoulder on its side.
BONES = tuple(
    (JOINTS[parent], JOINTS[child])
    for child, parent in enumerate((0, 0, 1, 2, 3, 4, 1, 2, 7, 8, 9, 10), 1)
)
#: The median body spans 0.69 of the image height, so this gives roughly metres.
_IMAGE_HEIGHT_METRES = 2.5
#: A joint that was not annotated is stored within this many pixels of the top left corner.
_PLACEHOLDER_PIXELS = 2


@dataclass
class PennAction(Dataset):
    """15 sports and exercises in web videos, as 13-joint 2D poses without subject ids."""

    citation = (
        "Zhang, Zhu, Derpanis. From actemes to action: a strongly-supervised representation for "
        "detailed action understanding. ICCV 2013."
    )
    default_protocol = "train-test"
    published: ClassVar = {"clips": 2326, "classes": 15}
    directions = (
        "Download it from http://dreamdragon.github.io/PennAction/. Only `labels` is needed."
    )
    file_layout = "labels/0001.mat, with `x` and `y` of shape (frames, 13), `action` and `train`"
    joint_names = JOINTS
    units = "pixels with y down; scaled so that the image is 2.5 m high"

    def list(self, path: Path) -> Listing:
        index = FileIndex(path, video_pattern=r"\d{4}")
        files = index.require_numbered(r"(\d{4})\.mat", "labels/0001.mat")
        records = [_read_record(f"{number:04}", file) for (number,), file in files.items()]
        missing = describe_missing_counts(self.published, records)
        return Listing(records, CLASSES, missing=missing, subject_unit="clip")

    def load(self, record: Record) -> Clip:
        (file,) = record.skeleton_files
        x, y, dimensions = arrays = read_variables(file, "x", "y", "dimensions")
        is_numeric = all(array.dtype.kind in "iuf" and array.size for array in arrays)
        if not is_numeric or x.shape != y.shape or x.shape[1:] != (len(JOINTS),):
            problem = f"`x` and `y` must be (frames, 13) numbers, got {x.shape} and {y.shape}"
            raise InputError.at(file, None, problem)
        if dimensions.size != 3 or not (dimensions > 0).all():
            problem = f"`dimensions` must be height, width and frames, got {dimensions.ravel()[:5]}"
            raise InputError.at(file, None, problem)
        height, width, _ = dimensions.ravel().astype(float)
        pixels = np.stack([x, y], axis=2).astype(float)
        # Occluded joints (`visibility` 0) that have a position are estimates, and are kept.
        tracked = (np.abs(pixels) > _PLACEHOLDER_PIXELS).any(axis=2)
        # x is reversed along with y, which is a rotation and so preserves left and right.
        positions = ((width / 2, height / 2) - pixels) * _IMAGE_HEIGHT_METRES / height
        return Clip(positions, JOINTS, tracked=tracked, bones=BONES)

    def protocols(self) -> Mapping[str, Protocol]:
        return {"train-test": TrainFlag("split", train=("train",))}


@dataclass
class TrainFlag(FixedGroups):
    """The authors' split, from the `train` flag of each file."""

    note = "The data has no subject ids, so a person may appear in training and test clips."


def _read_record(clip_id: str, file: Path) -> Record:
    arrays = read_variables(file, "action", "pose", "train")
    action, view, train_flag = ("".join(map(str, array.ravel())) for array in arrays)
    label = action.strip().lower().replace("_", " ")
    if label not in CLASSES:
        raise InputError.at(file, None, format_unknown_name("action", label[:40], CLASSES))
    subset = {"1": "train", "0": "test", "-1": "test"}.get(train_flag.removesuffix(".0"))
    if subset is None:
        raise InputError.at(file, None, f"`train` must be 1 or -1, got {train_flag[:40]!r}")
    return Record(clip_id, label, clip_id, {"split": subset, "view": view}, (file,))
