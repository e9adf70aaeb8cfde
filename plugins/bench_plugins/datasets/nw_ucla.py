"""Northwestern-UCLA Multiview Action 3D, in the JSON conversion that graph networks use."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from bench_core import (
    Clip,
    Dataset,
    FixedGroups,
    FixedSubjects,
    InputError,
    Listing,
    Protocol,
    Record,
    Split,
)
from bench_plugins.datasets.file_index import FileIndex, describe_missing_counts, validate_keys
from bench_plugins.datasets.io.text import read_text
from bench_plugins.datasets.joints import KINECT_V1

#: Class names by action number, which skips 7 and 10.
CLASSES = {
    1: "pick up with one hand",
    2: "pick up with two hands",
    3: "drop trash",
    4: "walk around",
    5: "sit down",
    6: "stand up",
    8: "donning",
    9: "doffing",
    11: "throw",
    12: "carry",
}
#: In these classes, every clip of camera 3 is a copy of camera 2's.
_DUPLICATED_CLASSES = (CLASSES[2], CLASSES[3])


@dataclass
class NorthwesternUCLA(Dataset):
    """10 daily actions by 10 subjects, each recorded by three cameras at once."""

    citation = (
        "Wang, Nie, Xia, Wu, Zhu. Cross-view action modeling, learning and recognition. CVPR 2014."
    )
    default_protocol = "cross-view"
    published: ClassVar = {"clips": 1484, "classes": 10, "subjects": 10}
    directions = (
        "Download the all_sqe archive that https://github.com/Uason-Chen/CTR-GCN links to. The "
        "dataset's own page is https://wangjiangb.github.io/my_data.html."
    )
    file_layout = "all_sqe/a01_s01_e00_v01.json, with `skeletons` of shape (frames, 20, 3)"
    joint_names = KINECT_V1
    units = "metres"

    def list(self, path: Path) -> Listing:
        pattern = r"a(\d+)_s(\d+)_e(\d+)_v(\d+)\.json"
        files = FileIndex(path).require_numbered(pattern, "a01_s01_e00_v01.json")
        valid_keys = {k for k in files if k[0] in CLASSES and 1 <= k[1] <= 10 and 1 <= k[3] <= 3}
        validate_keys(files, valid_keys, "Northwestern-UCLA")
        records = [
            Record(
                f"a{action:02}_s{subject:02}_e{take:02}_v{camera:02}",
                label=CLASSES[action],
                subject=str(subject),
                groups={"camera": str(camera), "take": str(take)},
                skeleton_files=(file,),
            )
            for (action, subject, take, camera), file in files.items()
        ]
        missing = describe_missing_counts(self.published, records)
        return Listing(records, tuple(CLASSES.values()), missing=missing)

    def load(self, record: Record) -> Clip:
        (file,) = record.skeleton_files
        try:
            positions = np.array(json.loads(read_text(file))["skeletons"], dtype=np.float32)
        except json.JSONDecodeError as error:
            raise InputError.at(file, error.lineno, f"invalid JSON: {error.msg}") from None
        except KeyError, TypeError, ValueError, OverflowError, RecursionError:
            positions = np.empty(0, np.float32)
        if positions.shape[1:] != (len(KINECT_V1), 3):
            problem = "expected an object whose `skeletons` are (frames, 20, 3) numbers"
            raise InputError.at(file, None, problem)
        return Clip(positions, KINECT_V1, tracked=positions.any(axis=2))

    def protocols(self) -> Mapping[str, Protocol]:
        return {
            "cross-view": CrossView("camera", train=(1, 2)),
            "cross-view-with-duplicates": CrossViewWithDuplicates("camera", train=(1, 2)),
            "cross-subject": DeduplicatedSubjects((1, 3, 5, 7, 9)),
        }


@dataclass
class CrossView(FixedGroups):
    """Cameras 1 and 2 train and camera 3 tests, except for its copies of training clips."""

    note = (
        "The training cameras recorded the same subjects and takes. Copies of training clips are "
        "not tested, which leaves 8 of the 10 classes."
    )


@dataclass
class CrossViewWithDuplicates(FixedGroups):
    """The published split, in which 95 of 464 test clips are copies of training clips."""

    keeps_duplicates = True
    note = (
        "95 of the 464 test clips are exact copies of training clips, which inflates accuracy. "
        "Use this protocol only to compare with published figures."
    )


@dataclass
class DeduplicatedSubjects(FixedSubjects):
    """A split by subject, with the 95 duplicate clips removed from both subsets."""

    def splits(self, records: Sequence[Record]) -> list[Split]:
        duplicates = {
            index
            for index, record in enumerate(records)
            if record.label in _DUPLICATED_CLASSES and record.groups["camera"] == "3"
        }
        (split,) = super().splits(records)
        train, test = (sorted(set(subset) - duplicates) for subset in (split.train, split.test))
        return [Split(split.name, train, test)]
