"""NTU RGB+D 60 and 120."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import ClassVar

import numpy as np

from bench_core import (
    Clip,
    Dataset,
    FixedGroups,
    FixedSubjects,
    Listing,
    Protocol,
    Record,
    follow_people,
    format_list,
)
from bench_plugins.datasets.file_index import (
    FileIndex,
    Key,
    describe_missing_counts,
    validate_keys,
)
from bench_plugins.datasets.io.depth import attach_depth, check_image_size, read_image_directory
from bench_plugins.datasets.io.ntu_skeleton import read_ntu_bodies
from bench_plugins.datasets.io.text import TextFile
from bench_plugins.datasets.joints import KINECT_V2, KINECT_V2_FOCAL
from bench_plugins.datasets.ntu_classes import CLASSES

TRAINING_SUBJECTS = (
    *(1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38),
    *(45, 46, 47, 49, 50, 52, 53, 54, 55, 56, 57, 58, 59, 70, 74, 78, 80, 81, 82, 83, 84, 85),
    *(86, 89, 91, 92, 93, 94, 95, 97, 98, 100, 103),
)
_NAME_PATTERN = r"s(\d{3})c(\d{3})p(\d{3})r(\d{3})a(\d{3})"  # setup, camera, person, take, action
_ID_FORMAT = "S{:03}C{:03}P{:03}R{:03}A{:03}"
_EXCLUSION_LIST = re.compile(r".*samples_with_missing_skeletons.*\.txt", re.IGNORECASE)
_LAST_SETUP_OF_60 = 17
_DEPTH_IMAGE_SIZE = (512, 424)


@dataclass
class NTURGBD60(Dataset):
    """60 actions by 40 subjects from three cameras; some are between two people."""

    citation = (
        "Shahroudy, Liu, Ng, Wang. NTU RGB+D: a large scale dataset for 3D human activity "
        "analysis. CVPR 2016."
    )
    default_protocol = "cross-subject"
    population = "ntu-rgbd"
    published: ClassVar = {"clips": 56_880, "classes": 60, "subjects": 40}
    directions = (
        "Request access at https://rose1.ntu.edu.sg/dataset/actionRecognition/ and download the "
        "3D skeletons and, for depth methods, the masked depth maps. Put the authors' list of "
        "samples with missing skeletons, from https://github.com/shahroudy/NTURGB-D, beside them."
    )
    file_layout = "S001C001P001R001A001.skeleton; depth in S001C001P001R001A001/MDepth-*.png"
    joint_names = KINECT_V2
    units = "metres; depth in millimetres"
    setup_count: ClassVar[int] = _LAST_SETUP_OF_60

    def list(self, path: Path) -> Listing:
        index = FileIndex(path, video_pattern=_NAME_PATTERN)
        files = index.require_numbered(
            rf"{_NAME_PATTERN}\.skeleton", "S001C001P001R001A001.skeleton"
        )
        files = {key: file for key, file in files.items() if key[0] <= self.setup_count}
        depth_directories = index.find_numbered(_NAME_PATTERN)
        expected_ids = self._get_expected_ids(files)
        validate_keys(files, expected_ids, "NTU RGB+D")
        excluded_keys = _read_excluded_keys(index) & expected_ids.keys()
        records = [
            Record(
                expected_ids[key],
                label=CLASSES[key[4] - 1],
                subject=str(key[2]),
                groups={"setup": str(key[0]), "camera": str(key[1]), "take": str(key[3])},
                skeleton_files=(file,),
                depth_files=(depth_directories[key],) if key in depth_directories else (),
            )
            for key, file in files.items()
            if key not in excluded_keys
        ]
        missing = describe_missing_counts(self.published, records, len(excluded_keys))
        missing_keys = sorted(expected_ids.keys() - files.keys() - excluded_keys)
        if missing and missing_keys:
            missing[-1] += f", such as {format_list(map(expected_ids.get, missing_keys), 3)}"
        reason = "on the authors' list of missing skeletons"
        excluded = {expected_ids[key]: reason for key in sorted(excluded_keys)}
        return Listing(records, CLASSES[: self.published["classes"]], excluded, missing)

    def _get_expected_ids(self, files: Mapping[Key, Path]) -> dict[Key, str]:
        """In a setup, each person performs its 60 actions twice in front of three cameras."""
        people = range(1, self.published["subjects"] + 1)
        keys = [
            (setup, camera, person, take, action + 60 * (setup > _LAST_SETUP_OF_60))
            for setup, person in sorted({(key[0], key[2]) for key in files if key[2] in people})
            for camera, take, action in product((1, 2, 3), (1, 2), range(1, 61))
        ]
        return {key: _ID_FORMAT.format(*key) for key in keys}

    def load(self, record: Record) -> Clip:
        clip = read_skeleton(record.skeleton_files[0])
        if not record.depth_files:
            return clip
        return attach_depth(clip, lambda: _read_depth(record.depth_files[0]))

    def protocols(self) -> Mapping[str, Protocol]:
        return {
            "cross-subject": FixedSubjects(TRAINING_SUBJECTS[:20]),
            "cross-view": SharedSubjectGroups("camera", train=(2, 3)),
        }


@dataclass
class NTURGBD120(NTURGBD60):
    """NTU RGB+D 60 with 60 further actions, by 106 subjects in all."""

    citation = (
        "Liu, Shahroudy, Perez, Wang, Duan, Kot. NTU RGB+D 120: a large-scale benchmark for 3D "
        "human activity understanding. TPAMI 2019."
    )
    published: ClassVar = {"clips": 114_480, "classes": 120, "subjects": 106}
    setup_count = 32

    def protocols(self) -> Mapping[str, Protocol]:
        return {
            "cross-subject": FixedSubjects(TRAINING_SUBJECTS),
            "cross-setup": SharedSubjectGroups("setup", train=tuple(range(2, 33, 2))),
        }


@dataclass
class SharedSubjectGroups(FixedGroups):
    """The authors' split by camera or by setup."""

    note = "Test subjects also appear in the training clips."


def read_skeleton(path: Path) -> Clip:
    """Read a `.skeleton` file. Joints that the Kinect inferred count as tracked."""
    values = follow_people(*read_ntu_bodies(path))
    tracked = values[..., 11] > 0
    return Clip(
        values[..., :3], KINECT_V2, tracked=tracked, pixels=values[..., 3:5], focal=KINECT_V2_FOCAL
    )


def _read_depth(directory: Path) -> np.ndarray:
    video = read_image_directory(directory)
    check_image_size(directory, video, _DEPTH_IMAGE_SIZE)
    return video


def _read_excluded_keys(index: FileIndex) -> set[Key]:
    """Return the clips on the authors' lists of samples with missing skeletons."""
    lists = [TextFile(file) for file in index.files if _EXCLUSION_LIST.fullmatch(file.name)]
    lines = [line.strip().lower() for text in lists for line in text.lines]
    matches = [re.fullmatch(_NAME_PATTERN, line) for line in lines]
    return {tuple(map(int, match.groups())) for match in matches if match}
