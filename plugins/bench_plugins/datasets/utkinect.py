"""UTKinect-Action3D: long recordings, cut into clips by a file of labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from bench_core import (
    Clip,
    Dataset,
    FixedSubjects,
    InputError,
    LeaveOneClipOut,
    Listing,
    Protocol,
    Record,
    format_unknown_name,
)
from bench_plugins.datasets.file_index import (
    FileIndex,
    Key,
    describe_missing_clips,
    validate_keys,
)
from bench_plugins.datasets.io.depth import (
    attach_depth,
    check_image_size,
    convert_with_unit_check,
    read_opencv_image,
    read_sequence,
)
from bench_plugins.datasets.io.text import TextFile
from bench_plugins.datasets.joints import KINECT_V1, KINECT_V1_IMAGE, project_points

#: Class names by their spelling in the label file, in lower case.
CLASSES = {
    "walk": "walk",
    "sitdown": "sit down",
    "standup": "stand up",
    "pickup": "pick up",
    "carry": "carry",
    "throw": "throw",
    "push": "push",
    "pull": "pull",
    "wavehands": "wave hands",
    "claphands": "clap hands",
}
_RECORDINGS = tuple(product(range(1, 11), (1, 2)))
_NAME_PATTERN = r"s(\d{1,9})_e(\d{1,9})"
_BASE_URL = "https://cvrc.ece.utexas.edu/KinectDatasets/"


@dataclass
class UTKinect(Dataset):
    """10 indoor actions by 10 subjects, seen from varied directions."""

    depth_unit: Annotated[float, Field(gt=0, description="millimetres per depth value")] = 0.125

    citation = (
        "Xia, Chen, Aggarwal. View invariant human action recognition using histograms of 3D "
        "joints. CVPRW 2012."
    )
    default_protocol = "cross-subject"
    published: ClassVar = {"clips": 200, "classes": 10, "subjects": 10}
    downloads: ClassVar = {
        _BASE_URL + name: None for name in ("actionLabel.txt", "joints.zip", "depth.zip")
    }
    directions = f"Download actionLabel.txt, joints.zip and depth.zip from {_BASE_URL}."
    file_layout = "joints_s01_e01.txt, cut by actionLabel.txt; depth in s01_e01/depthImg*.xml"
    joint_names = KINECT_V1
    units = "metres; 0.125 mm per depth value"

    def list(self, path: Path) -> Listing:
        index = FileIndex(path)
        joint_files = index.require_numbered(rf"joints_{_NAME_PATTERN}\.txt", "joints_s01_e01.txt")
        validate_keys(joint_files, _RECORDINGS, "UTKinect")
        spans = read_labels(index.require_numbered(r"actionlabel\.txt", "actionLabel.txt")[()])
        images: dict[Key, dict[int, Path]] = defaultdict(dict)
        for key, file in index.find_numbered(rf"{_NAME_PATTERN}/depthimg(\d+)\.xml").items():
            images[key[:2]][key[2]] = file
        records, excluded, expected_subjects = [], {}, {}
        for key, (action, label) in product(_RECORDINGS, CLASSES.items()):
            subject, take = key
            clip_id, span = f"s{subject:02}_e{take:02}_{action}", spans.get((key, action))
            if span == ():
                excluded[clip_id] = "the label file gives no frames for it"
                continue
            expected_subjects[clip_id] = str(subject)
            if span and key in joint_files:
                frames = {n: file for n, file in images[key].items() if span[0] <= n <= span[1]}
                files = (joint_files[key],), tuple(frames.values())
                groups, detail = {"take": str(take)}, (*span, tuple(frames))
                records.append(Record(clip_id, label, str(subject), groups, *files, detail))
        missing = describe_missing_clips(expected_subjects, {record.id for record in records})
        return Listing(records, tuple(CLASSES.values()), excluded, missing)

    def load(self, record: Record) -> Clip:
        first, last, depth_numbers = record.detail
        numbers, points, repeat_count = read_joints(record.skeleton_files[0], first, last)
        repairs = Counter({"rows with a repeated frame number dropped": repeat_count})
        skeleton = Clip(points, KINECT_V1, pixels=project_points(points), repairs=+repairs)
        if not record.depth_files:
            return skeleton

        def read_depth() -> np.ndarray:
            latest = np.maximum(np.searchsorted(depth_numbers, numbers, side="right") - 1, 0)
            if missing_count := np.isin(numbers, depth_numbers, invert=True).sum():
                clip.repairs["missing depth frames repeated"] = int(missing_count)
            files = [record.depth_files[index] for index in latest]
            values = read_sequence(files, read_opencv_image)
            check_image_size(files[0], values, KINECT_V1_IMAGE)
            return convert_with_unit_check(values, self.depth_unit, skeleton, files[0].parent)

        clip = attach_depth(skeleton, read_depth)
        return clip

    def protocols(self) -> Mapping[str, Protocol]:
        return {
            "cross-subject": FixedSubjects((1, 3, 5, 7, 9)),
            "leave-one-clip-out": LeaveOneClipOut(),
        }


def read_labels(path: Path) -> dict[tuple[Key, str], tuple[int, ...]]:
    """Read (first frame, last frame) by recording and action, with () where the file says NaN."""
    text = TextFile(path)
    spans: dict[tuple[Key, str], tuple[int, ...]] = {}
    recording = None
    for index, line in enumerate(line.strip().lower() for line in text.lines):
        if heading := re.fullmatch(_NAME_PATTERN, line):
            recording = tuple(map(int, heading.groups()))
            continue
        entry = re.fullmatch(r"(\w+)\s*:\s*(?:(\d{1,9})\s+(\d{1,9})|nan\s+nan)", line)
        if not entry or recording is None:
            raise text.build_error(
                index, "expected a line like 's01_e01', then like 'walk: 252 390'"
            )
        action, span = entry[1], (int(entry[2]), int(entry[3])) if entry[2] else ()
        if action not in CLASSES:
            raise text.build_error(index, format_unknown_name("action", action, CLASSES))
        if span and span[0] > span[1]:
            raise text.build_error(index, "the action ends before it starts")
        if spans.setdefault((recording, action), span) != span:
            raise text.build_error(index, f"the recording already has other frames for {action!r}")
    return spans


def read_joints(path: Path, first: int, last: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Read a span's frame numbers, its (frames, 20, 3) metres and its count of repeated rows."""
    text = TextFile(path)
    rows = text.parse_rows(1 + 3 * len(KINECT_V1))
    if not rows[:, 0].max() >= last:
        raise text.build_error(
            len(rows), f"the file is truncated: its labels continue to frame {last}"
        )
    rows = rows[(rows[:, 0] >= first) & (rows[:, 0] <= last)]
    if not len(rows):
        raise InputError.at(path, None, f"it has none of the labelled frames {first}–{last}")
    numbers, first_indices = np.unique(rows[:, 0], return_index=True)
    return (
        numbers,
        rows[first_indices, 1:].reshape(-1, len(KINECT_V1), 3),
        len(rows) - len(first_indices),
    )
