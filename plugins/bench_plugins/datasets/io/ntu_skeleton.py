"""NTU RGB+D's `.skeleton` format."""

from pathlib import Path

import numpy as np

from bench_core import MAX_PEOPLE
from bench_plugins.datasets.io.text import TextFile
from bench_plugins.datasets.joints import KINECT_V2


def read_ntu_bodies(path: Path) -> tuple[np.ndarray, list[int], list[str]]:
    """Read a file that has per frame a body count, and per body two header lines and 25 joints.

    Returns
    -------
    bodies : ndarray of shape (bodies, 25, 12)
        In file order. Per joint: x, y and z in metres; depth column and row; colour column and
        row; a quaternion; and the state, 0 for untracked, 1 for inferred and 2 for tracked.
    body_counts : list of int
        The number of bodies in each frame.
    body_ids : list of str
        The tracker's id for each body.
    """
    text, joint_count = TextFile(path), len(KINECT_V2)
    (frame_count,) = text.parse_counts(0)
    text.check_frame_count(frame_count)
    index, body_counts, body_ids = 1, [], []
    joint_lines: list[int] = []
    for _ in range(frame_count):
        (body_count,) = text.parse_counts(index)
        if body_count > MAX_PEOPLE:
            problem = f"expected at most {MAX_PEOPLE} bodies, found {body_count}"
            raise text.build_error(index, problem)
        body_counts.append(body_count)
        index += 1
        for _ in range(body_count):
            body_ids.append(text.parse_fields(index, 10)[0])
            if (counts := text.parse_counts(index + 1)) != [joint_count]:
                problem = f"expected {joint_count} joints, found {counts[0]}"
                raise text.build_error(index + 1, problem)
            joint_lines += range(index + 2, index + 2 + joint_count)
            index += 2 + joint_count
    text.check_end(index)
    return text.parse_rows(12, joint_lines).reshape(-1, joint_count, 12), body_counts, body_ids
