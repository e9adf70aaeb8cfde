"""SBU Kinect Interaction: two people in every clip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from bench_core import Clip, Dataset, Listing, Protocol, Record, Split
from bench_plugins.datasets.file_index import FileIndex, describe_missing_counts, validate_keys
from bench_plugins.datasets.io.text import TextFile

CLASSES = (
    *("approaching", "departing", "kicking", "pushing", "shaking hands", "hugging"),
    *("exchanging", "punching"),
)
JOINTS = (
    *("head", "neck", "spine"),
    *(
        f"{side}_{part}"
        for limb in (("shoulder", "elbow", "hand"), ("hip", "knee", "foot"))
        for side in ("left", "right")
        for part in limb
    ),
)
#: The test pairs of each of the authors' folds.
FOLDS = (
    ("s01s02", "s03s04", "s05s02", "s06s04"),
    ("s02s03", "s02s07", "s03s05", "s05s03"),
    ("s01s03", "s01s07", "s07s01", "s07s03"),
    ("s02s01", "s02s06", "s03s02", "s03s06"),
    ("s04s02", "s04s03", "s04s06", "s06s02", "s06s03"),
)
_PAIR_FORMAT = "s{:02}s{:02}"
_IMAGE_SIZE, _FOCAL_PIXELS = (640, 480), 525
_METRES_PER_DEPTH_UNIT = 10 / 7.8125  # the authors' conversion


@dataclass
class SBUInteraction(Dataset):
    """8 two-person interactions by 21 ordered pairs of 7 people."""

    citation = (
        "Yun, Honorio, Chattopadhyay, Berg, Samaras. Two-person interaction detection using "
        "body-pose features and multiple instance learning. CVPRW 2012."
    )
    default_protocol = "five-fold"
    published: ClassVar = {"clips": 282, "classes": 8, "subjects": 21}
    directions = (
        "Download the 21 sets of the clean version from "
        "https://www3.cs.stonybrook.edu/~kyun/research/kinect_interaction/index.html."
    )
    file_layout = "s01s02/01/001/skeleton_pos.txt (pair, class, take), a row per frame"
    joint_names = JOINTS
    units = "fractions of the image with y down, and scaled depth; converted to metres"

    def list(self, path: Path) -> Listing:
        pattern = r"s(\d+)s(\d+)/(\d+)/(\d+)/skeleton_pos\.txt"
        files = FileIndex(path).require_numbered(pattern, "s01s02/01/001/skeleton_pos.txt")
        pairs = {pair for fold in FOLDS for pair in fold}
        valid_keys = {k for k in files if _PAIR_FORMAT.format(*k) in pairs and 1 <= k[2] <= 8}
        validate_keys(files, valid_keys, "SBU Kinect Interaction")
        records = []
        for (first, second, action, take), file in files.items():
            pair = _PAIR_FORMAT.format(first, second)
            clip_id, groups = f"{pair}_a{action:02}_e{take:02}", {"take": str(take)}
            records.append(Record(clip_id, CLASSES[action - 1], pair, groups, (file,)))
        missing = describe_missing_counts(self.published, records)
        return Listing(records, CLASSES, missing=missing, subject_unit="pair")

    def load(self, record: Record) -> Clip:
        rows = TextFile(record.skeleton_files[0], delimiter=",").parse_rows(1 + 6 * len(JOINTS))
        values = rows[:, 1:].reshape(len(rows), 2, len(JOINTS), 3).swapaxes(0, 1)
        z = _METRES_PER_DEPTH_UNIT * values[..., 2:]
        # The images are not mirrored, so x is reversed along with y: a rotation about z.
        xy = (0.5 - values[..., :2]) * _IMAGE_SIZE * z / _FOCAL_PIXELS
        return Clip(np.concatenate([xy, z], axis=3), JOINTS, tracked=z[..., 0] > 0)

    def protocols(self) -> Mapping[str, Protocol]:
        return {"five-fold": PairFolds(), "cross-subject": DisjointPairs()}


@dataclass
class PairFolds(Protocol):
    """The authors' five folds of pairs."""

    note = "No test pair trains, but every test person does, with another partner or role."

    def splits(self, records: Sequence[Record]) -> list[Split]:
        return [
            Split(
                f"fold {number}",
                [index for index, record in enumerate(records) if record.subject not in pairs],
                test,
            )
            for number, pairs in enumerate(FOLDS, 1)
            if (test := [index for index, record in enumerate(records) if record.subject in pairs])
        ]


@dataclass
class DisjointPairs(Protocol):
    """Tests each two people in both roles, and trains on the pairs that include neither."""

    def splits(self, records: Sequence[Record]) -> list[Split]:
        people = [{record.subject[:3], record.subject[3:]} for record in records]
        return [
            Split(
                f"test {','.join(test_people)}",
                [index for index, pair in enumerate(people) if pair.isdisjoint(test_people)],
                [index for index, pair in enumerate(people) if pair == set(test_people)],
            )
            for test_people in sorted({tuple(sorted(pair)) for pair in people})
        ]
