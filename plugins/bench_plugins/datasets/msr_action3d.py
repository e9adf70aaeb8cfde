"""MSR Action3D."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from bench_core import ClassSubsets, Clip, FixedSubjects, Listing, Protocol, Record, Split
from bench_plugins.datasets.file_index import FileIndex
from bench_plugins.datasets.io.msr_formats import (
    attach_depth_file,
    find_depth_files,
    read_plain_skeleton,
)
from bench_plugins.datasets.joints import make_paired_joints, project_points, unproject_pixels
from bench_plugins.datasets.repetitions import MSR_NAME, RepetitionDataset

JOINTS = (
    *make_paired_joints("shoulder"),
    *("shoulder_center", "spine"),
    *make_paired_joints("hip"),
    "hip_center",
    *make_paired_joints("elbow", "wrist", "hand", "knee", "ankle", "foot"),
    "head",
)
ACTION_SUBSETS = {
    "AS1": (2, 3, 5, 6, 10, 13, 18, 20),
    "AS2": (1, 4, 7, 8, 9, 11, 12, 14),
    "AS3": (6, 14, 15, 16, 17, 18, 19, 20),
}
USUALLY_EXCLUDED = (
    *("a02_s03_e02", "a04_s03_e01", "a07_s04_e01", "a13_s09_e01", "a13_s09_e02"),
    *("a13_s09_e03", "a14_s03_e01", "a20_s07_e01", "a20_s07_e03", "a20_s10_e03"),
)
# This clip's world-coordinate file has 681 empty frames after the end of its depth video.
_TRUE_LENGTHS = {"a13_s09_e03": 255}
_SCREEN_UNITS_PER_METRE = 250
_OVERFLOW_THRESHOLD = 1e6


@dataclass
class MSRAction3D(RepetitionDataset):
    """20 gaming actions by 10 subjects, with skeletons and background-free depth."""

    all_clips: Annotated[bool, Field(description="use all 567 clips, not the usual 557")] = False
    depth_unit: Annotated[float, Field(gt=0, description="millimetres per depth value")] = 5.0

    title = "MSR Action3D"
    citation = "Li, Zhang, Liu. Action recognition based on a bag of 3D points. CVPRW 2010."
    default_protocol = "cross-subject"
    published: ClassVar = {"clips": 567, "classes": 20, "subjects": 10}
    directions = (
        "Download the depth maps and either form of the skeletons from "
        "https://sites.google.com/view/wanqingli/data-sets/msr-action3d and unpack any .rar file."
    )
    file_layout = "a01_s01_e01_skeleton3D.txt or _skeleton.txt; depth in _sdepth.bin or .mat"
    joint_names = JOINTS
    units = "metres; 5 mm per depth value"
    classes = (
        *("high arm wave", "horizontal arm wave", "hammer", "hand catch", "forward punch"),
        *("high throw", "draw X", "draw tick", "draw circle", "hand clap", "two hand wave"),
        *("side boxing", "bend", "forward kick", "side kick", "jogging", "tennis swing"),
        *("tennis serve", "golf swing", "pick up and throw"),
    )
    take_count = 3
    unreleased_keys = (
        *product(range(1, 7), [4], (1, 2, 3)),
        *product([15], (3, 4, 5), (1, 2, 3)),
        *((4, 3, 3), (5, 6, 3), (6, 6, 3), (7, 4, 3), (7, 7, 3), (15, 2, 3)),
    )

    def list(self, path: Path) -> Listing:
        index = FileIndex(path)
        skeleton_files = index.find_numbered(rf"{MSR_NAME}_skeleton\.txt")
        # World coordinates are not rounded to pixels, so they take precedence.
        skeleton_files |= index.find_numbered(rf"{MSR_NAME}_skeleton3d\.txt")
        if not skeleton_files:
            example = "a01_s01_e01_skeleton3D.txt or a01_s01_e01_skeleton.txt"
            raise index.build_not_found_error(example)
        reason = "not among the usual 557 clips: its skeleton is missing or badly wrong"
        excluded = {} if self.all_clips else dict.fromkeys(USUALLY_EXCLUDED, reason)
        return self.build_listing(skeleton_files, find_depth_files(index), excluded)

    def get_detail(self, clip_id: str, skeleton_file: Path) -> object:
        return skeleton_file.stem.lower().endswith("3d"), _TRUE_LENGTHS.get(clip_id)

    def load(self, record: Record) -> Clip:
        return attach_depth_file(_read_skeleton(record), record, self.depth_unit)

    def protocols(self) -> Mapping[str, Protocol]:
        odd_subjects, first_five = (1, 3, 5, 7, 9), (1, 2, 3, 4, 5)
        subsets = {
            name: [self.classes[action - 1] for action in actions]
            for name, actions in ACTION_SUBSETS.items()
        }
        return {
            "cross-subject": FixedSubjects(odd_subjects),
            "first-five": FixedSubjects(first_five),
            "first-five-long": LongTestClips(first_five),
            "action-subsets": ClassSubsets(subsets, odd_subjects),
        }


@dataclass
class LongTestClips(FixedSubjects):
    """A split by subject that does not test short clips, as in the point-cloud papers."""

    min_frames: Annotated[int, Field(ge=1, description="the shortest clip that is tested")] = 24

    note = "Short clips are not tested, as in the point-cloud papers."

    def splits(self, records: Sequence[Record]) -> list[Split]:
        (split,) = super().splits(records)
        test = [i for i in split.test if _read_skeleton(records[i]).frames >= self.min_frames]
        return [Split(split.name, split.train, test)]


def _read_skeleton(record: Record) -> Clip:
    is_in_metres, true_length = record.detail
    all_values = read_plain_skeleton(record.skeleton_files[0])
    values = all_values[:true_length]
    repairs = {}
    if surplus_count := len(all_values) - len(values):
        repairs["surplus skeleton frames dropped"] = surplus_count
    if is_in_metres:
        points, pixels = values, project_points(values)
    else:
        overflowed = np.abs(values).max(axis=2) > _OVERFLOW_THRESHOLD
        if overflowed.any():
            repairs["joints with an overflowed position untracked"] = int(overflowed.sum())
        pixels = np.where(overflowed[..., None], np.nan, values[..., :2])
        points = unproject_pixels(pixels, values[..., 2] / _SCREEN_UNITS_PER_METRE)
    return Clip(points, JOINTS, tracked=points[..., 2] > 0, pixels=pixels, repairs=repairs)
