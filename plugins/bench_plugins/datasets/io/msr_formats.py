"""The file formats that the MSR datasets and datasets derived from them share."""

from pathlib import Path

import numpy as np

from bench_core import MAX_PEOPLE, Clip, Record, follow_people
from bench_plugins.datasets.file_index import FileIndex, Key
from bench_plugins.datasets.io.depth import (
    attach_depth,
    check_image_size,
    convert_with_unit_check,
    read_msr_video,
)
from bench_plugins.datasets.io.matlab import read_frames
from bench_plugins.datasets.io.text import TextFile
from bench_plugins.datasets.joints import KINECT_V1, KINECT_V1_IMAGE
from bench_plugins.datasets.repetitions import MSR_NAME

_JOINT_COUNT = 20


def find_depth_files(index: FileIndex) -> dict[Key, Path]:
    """Return each clip's depth file, preferring the official `.bin` to the `.mat`."""
    files: dict[Key, Path] = {}
    for suffix in (r"depth\.mat", r"sdepth\.mat", r"sdepth\.bin", r"depth\.bin"):
        files |= index.find_numbered(f"{MSR_NAME}_{suffix}")
    return files


def read_depth(path: Path) -> np.ndarray:
    """Read (frames, rows, columns) values in the file's own unit."""
    return read_frames(path, "depth") if path.suffix.lower() == ".mat" else read_msr_video(path)


def attach_depth_file(skeleton: Clip, record: Record, unit: float) -> Clip:
    """Return `skeleton` with the record's depth file, if any, whose values are `unit` mm each."""
    if not record.depth_files:
        return skeleton
    (file,) = record.depth_files

    def read_millimetres() -> np.ndarray:
        values = read_depth(file)
        check_image_size(file, values, KINECT_V1_IMAGE)
        return convert_with_unit_check(values, unit, skeleton, file)

    return attach_depth(skeleton, read_millimetres)


def read_plain_skeleton(path: Path) -> np.ndarray:
    """Read (frames, 20, 3) values from Action3D's rows of three coordinates and a confidence.

    The confidence is ignored: 0 marks a joint that the Kinect inferred, and those are usable.
    """
    text = TextFile(path)
    rows = text.parse_rows(4)
    if remainder := len(rows) % _JOINT_COUNT:
        problem = f"the file is truncated: its last frame has {remainder} of 20 joints"
        raise text.build_error(len(rows), problem)
    return rows.reshape(-1, _JOINT_COUNT, 4)[..., :3]


def read_counted_skeleton(path: Path) -> Clip:
    """Read DailyActivity3D's format: per frame a row count, then a world and a screen row each."""
    text = TextFile(path)
    frame_count, joint_count = text.parse_counts(0, 2)
    if joint_count != _JOINT_COUNT:
        raise text.build_error(0, f"expected {_JOINT_COUNT} joints, found {joint_count}")
    text.check_frame_count(frame_count)
    index, body_counts = 1, []
    joint_lines: list[int] = []
    for _ in range(frame_count):
        (row_count,) = text.parse_counts(index)
        body_count, remainder = divmod(row_count, 2 * _JOINT_COUNT)
        if remainder or body_count > MAX_PEOPLE:
            problem = f"expected 40 rows for each of up to {MAX_PEOPLE} people, found {row_count}"
            raise text.build_error(index, problem)
        body_counts.append(body_count)
        joint_lines += range(index + 1, index + 1 + row_count)
        index += 1 + row_count
    text.check_end(index)
    bodies = text.parse_rows(4, joint_lines).reshape(-1, _JOINT_COUNT, 8)
    values = follow_people(bodies, body_counts)
    return Clip(values[..., :3], KINECT_V1, pixels=values[..., 4:6] * KINECT_V1_IMAGE)
