"""UTD-MHAD."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from bench_core import Clip, FixedSubjects, Listing, Protocol, Record
from bench_plugins.datasets.file_index import FileIndex
from bench_plugins.datasets.io.depth import convert_to_millimetres
from bench_plugins.datasets.io.matlab import read_frames
from bench_plugins.datasets.joints import KINECT_LIMBS, KINECT_V1_IMAGE, project_points
from bench_plugins.datasets.repetitions import RepetitionDataset

JOINTS = ("head", "shoulder_center", "spine", "hip_center", *KINECT_LIMBS)
_NAME_PATTERN = r"a(\d+)_s(\d+)_t(\d+)"
_BASE_URL = "https://personal.utdallas.edu/~kehtar/UTD-MAD/"


@dataclass
class UTDMHAD(RepetitionDataset):
    """27 gestures, sports and exercises by 8 subjects, with skeletons and background-free depth."""

    depth_lag: Annotated[
        int, Field(ge=0, description="frames by which the depth trails the skeleton")
    ] = 2

    title = "UTD-MHAD"
    citation = (
        "Chen, Jafari, Kehtarnavaz. UTD-MHAD: a multimodal dataset for human action recognition "
        "utilizing a depth camera and a wearable inertial sensor. ICIP 2015."
    )
    default_protocol = "cross-subject"
    published: ClassVar = {"clips": 861, "classes": 27, "subjects": 8}
    downloads: ClassVar = {f"{_BASE_URL}Skeleton.zip": None, f"{_BASE_URL}Depth.zip": None}
    directions = f"Download Skeleton.zip and Depth.zip from {_BASE_URL}."
    file_layout = "a1_s1_t1_skeleton.mat; depth in a1_s1_t1_depth.mat"
    joint_names = JOINTS
    units = "metres; depth in millimetres"
    classes = (
        *("swipe left", "swipe right", "wave", "clap", "throw", "arm cross", "basketball shoot"),
        *("draw X", "circle clockwise", "circle anticlockwise", "draw triangle", "bowling"),
        *("boxing", "baseball swing", "tennis swing", "arm curl", "tennis serve", "push", "knock"),
        *("catch", "pick up and throw", "jog", "walk", "sit to stand", "stand to sit", "lunge"),
        "squat",
    )
    take_count = 4
    id_format = "a{}_s{}_t{}"
    unreleased_keys = ((8, 1, 4), (23, 6, 4), (27, 8, 4))

    def list(self, path: Path) -> Listing:
        index = FileIndex(path)
        skeleton_files = index.require_numbered(
            rf"{_NAME_PATTERN}_skeleton\.mat", "a1_s1_t1_skeleton.mat"
        )
        return self.build_listing(
            skeleton_files, index.find_numbered(rf"{_NAME_PATTERN}_depth\.mat")
        )

    def load(self, record: Record) -> Clip:
        points = read_frames(record.skeleton_files[0], "d_skel", (len(JOINTS), 3))
        depth = (lambda: self._read_depth(record.depth_files[0])) if record.depth_files else None
        return Clip(points, JOINTS, pixels=project_points(points), depth=depth)

    def _read_depth(self, file: Path) -> np.ndarray:
        video = read_frames(file, "d_depth", KINECT_V1_IMAGE[::-1])
        aligned = np.empty(video.shape, video.dtype)
        shifted_count = max(len(video) - self.depth_lag, 0)
        aligned[:shifted_count], aligned[shifted_count:] = video[self.depth_lag :], video[-1]
        return convert_to_millimetres(aligned, 1)

    def protocols(self) -> Mapping[str, Protocol]:
        return {"cross-subject": FixedSubjects((1, 3, 5, 7))}
