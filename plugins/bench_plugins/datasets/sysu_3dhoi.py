"""SYSU 3D Human-Object Interaction."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from bench_core import Clip, Dataset, InputError, Listing, Protocol, RandomHalves, Record
from bench_plugins.datasets.file_index import (
    FileIndex,
    check_identical,
    describe_missing_clips,
    describe_missing_counts,
)
from bench_plugins.datasets.io.depth import (
    attach_depth,
    check_image_size,
    convert_with_unit_check,
    read_image_directory,
)
from bench_plugins.datasets.io.matlab import read_frames
from bench_plugins.datasets.joints import KINECT_V1, KINECT_V1_IMAGE, project_points

CLASSES = (
    *("drinking", "pouring", "calling phone", "playing phone", "wearing backpack"),
    *("packing backpack", "sitting on chair", "moving chair", "taking out wallet"),
    *("taking from wallet", "mopping", "sweeping"),
)
_PATH_PATTERN = re.compile(r"(.+)/video(\d+)/(sklworld\.mat|depth)")


@dataclass
class SYSU3DHOI(Dataset):
    """12 activities with six objects by 40 subjects."""

    depth_unit: Annotated[float, Field(gt=0, description="millimetres per depth value")] = 0.125

    citation = (
        "Hu, Zheng, Lai, Zhang. Jointly learning heterogeneous features for RGB-D activity "
        "recognition. CVPR 2015."
    )
    default_protocol = "random-halves"
    published: ClassVar = {"clips": 480, "classes": 12, "subjects": 40}
    directions = "Download it from https://www.isee-ai.cn/~hujianfang/ProjectJOULE.html."
    file_layout = "SUBJECT/video1/sklWorld.mat; depth images in SUBJECT/video1/depth"
    joint_names = KINECT_V1
    units = "metres; 0.125 mm per depth value"

    def list(self, path: Path) -> Listing:
        index = FileIndex(path, video_pattern="depth|rgb")
        skeleton_files: dict[tuple[str, int], Path] = {}
        depth_directories: dict[tuple[str, int], Path] = {}
        for file in index.files:
            if match := _PATH_PATTERN.fullmatch("/".join(file.parts[-3:]).lower()):
                if not 1 <= int(match[2]) <= len(CLASSES):
                    raise InputError.at(file, None, "SYSU 3D HOI has only video1 to video12")
                paths = depth_directories if match[3] == "depth" else skeleton_files
                check_identical(paths.setdefault((match[1], int(match[2])), file), file)
        if not skeleton_files:
            raise index.build_not_found_error("SUBJECT/video1/sklWorld.mat")
        subjects = sorted({subject for subject, _ in skeleton_files})
        if len(subjects) > self.published["subjects"]:
            problem = f"expected 40 subject directories, found {len(subjects)}"
            raise InputError.at(path, None, problem)
        ids = {key: "{}_video{}".format(*key) for key in product(subjects, range(1, 13))}
        records = [
            Record(
                ids[key],
                label=CLASSES[key[1] - 1],
                subject=key[0],
                skeleton_files=(file,),
                depth_files=(depth_directories[key],) if key in depth_directories else (),
            )
            for key, file in skeleton_files.items()
        ]
        expected_subjects = {clip_id: key[0] for key, clip_id in ids.items()}
        missing = describe_missing_counts({"subjects": self.published["subjects"]}, records)
        missing += describe_missing_clips(expected_subjects, {record.id for record in records})
        return Listing(records, CLASSES, missing=missing)

    def load(self, record: Record) -> Clip:
        points = read_frames(record.skeleton_files[0], "SW", (len(KINECT_V1), 3))
        # sklImage.mat refers to the colour image, which is offset from the depth image.
        clip = Clip(points, KINECT_V1, pixels=project_points(points))
        if not record.depth_files:
            return clip
        (directory,) = record.depth_files

        def read_depth() -> np.ndarray:
            values = _read_downsampled_video(directory)
            return convert_with_unit_check(values, self.depth_unit, clip, directory)

        return attach_depth(clip, read_depth)

    def protocols(self) -> Mapping[str, Protocol]:
        return {"random-halves": SeededHalves(count=30, seed=0)}


@dataclass
class SeededHalves(RandomHalves):
    """Seeded choices of half the subjects to train on."""

    note = "The halves are seeded, and are not the authors' 30 lists."


def _read_downsampled_video(directory: Path) -> np.ndarray:
    """Read the frames at 320×240, the size of the other Kinect v1 datasets."""
    video = read_image_directory(directory)
    width, height = KINECT_V1_IMAGE
    if video.shape[1:] == (2 * height, 2 * width):
        return video[:, ::2, ::2]
    check_image_size(directory, video, KINECT_V1_IMAGE)
    return video
