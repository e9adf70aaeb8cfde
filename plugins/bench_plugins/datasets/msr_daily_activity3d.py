"""MSR DailyActivity3D, and 3D Action Pairs, which was recorded in its formats."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from bench_core import Clip, FixedSubjects, Listing, Protocol, Record
from bench_plugins.datasets.file_index import FileIndex
from bench_plugins.datasets.io.msr_formats import (
    attach_depth_file,
    find_depth_files,
    read_counted_skeleton,
)
from bench_plugins.datasets.joints import KINECT_V1
from bench_plugins.datasets.repetitions import MSR_NAME, RepetitionDataset


@dataclass
class MSRDailyActivity3D(RepetitionDataset):
    """16 living-room activities by 10 subjects, each done sitting and standing."""

    depth_unit: Annotated[float, Field(gt=0, description="millimetres per depth value")] = 1.0

    title = "MSR DailyActivity3D"
    citation = (
        "Wang, Liu, Wu, Yuan. Mining actionlet ensemble for action recognition with depth cameras. "
        "CVPR 2012."
    )
    default_protocol = "first-five"
    published: ClassVar = {"clips": 320, "classes": 16, "subjects": 10}
    directions = (
        "Download every part from "
        "https://sites.google.com/view/wanqingli/data-sets/msr-dailyactivity3d."
    )
    file_layout = "a01_s01_e01_skeleton.txt; depth in _depth.bin or _sdepth.mat"
    joint_names = KINECT_V1
    units = "metres; depth in millimetres"
    classes: ClassVar[tuple[str, ...]] = (
        *("drink", "eat", "read book", "call cellphone", "write on paper", "use laptop"),
        *("use vacuum cleaner", "cheer up", "sit still", "toss paper", "play game"),
        *("lie down on sofa", "walk", "play guitar", "stand up", "sit down"),
    )
    take_count = 2

    def list(self, path: Path) -> Listing:
        index = FileIndex(path)
        skeleton_files = index.require_numbered(
            rf"{MSR_NAME}_skeleton\.txt", "a01_s01_e01_skeleton.txt"
        )
        return self.build_listing(skeleton_files, find_depth_files(index))

    def load(self, record: Record) -> Clip:
        skeleton = read_counted_skeleton(record.skeleton_files[0])
        return attach_depth_file(skeleton, record, self.depth_unit)

    def protocols(self) -> Mapping[str, Protocol]:
        return {
            "first-five": FixedSubjects((1, 2, 3, 4, 5)),
            "cross-subject": FixedSubjects((1, 3, 5, 7, 9)),
        }


@dataclass
class ActionPairs(MSRDailyActivity3D):
    """Six pairs of actions that share their poses and differ in order, by 10 subjects."""

    title = "3D Action Pairs"
    citation = (
        "Oreifej, Liu. HON4D: histogram of oriented 4D normals for activity recognition from "
        "depth sequences. CVPR 2013."
    )
    default_protocol = "last-five"
    published: ClassVar = {"clips": 360, "classes": 12, "subjects": 10}
    directions = "Download the depth and skeletons from http://www.cs.ucf.edu/~oreifej/HON4D.html."
    classes = (
        *("pick up box", "put down box", "lift box", "place box", "push chair", "pull chair"),
        *("wear hat", "take off hat", "put on backpack", "take off backpack", "stick poster"),
        "remove poster",
    )
    take_count = 3

    def protocols(self) -> Mapping[str, Protocol]:
        return {
            "last-five": FixedSubjects((6, 7, 8, 9, 10)),
            "cross-subject": FixedSubjects((1, 3, 5, 7, 9)),
        }
