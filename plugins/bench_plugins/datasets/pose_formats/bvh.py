"""Biovision Hierarchy files: a tree of offsets, and each frame's translations and Euler angles.

The libraries for it are not used: pybvh refuses position channels below the root, which many
exporters write, and bvhio never returns from a truncated file.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench_core import PoseFormat, RawClip, check_clip_size
from bench_plugins.datasets.io.text import TextFile

_CHANNEL = re.compile(r"[xyz](position|rotation)")


@dataclass
class _Joint:
    name: str
    parent: int | None
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)
    #: The column of each channel, such as "zrotation", in the order in which they apply.
    columns: dict[str, int] = field(default_factory=dict)


class Bvh(PoseFormat):
    suffixes = (".bvh",)

    def read_clips(self, path: Path, joint_counts: Sequence[int]) -> Sequence[RawClip]:
        text = TextFile(path)
        joints, index = _parse_hierarchy(text)
        header = " ".join(text.lines[index + 1 : index + 3])
        match = re.fullmatch(r"\s*frames:\s*(\d{1,9})\s+frame\s*time:.*", header, re.IGNORECASE)
        if not match or not int(match[1]):
            raise text.build_error(index + 1, "expected 'Frames: N' with N > 0, and 'Frame Time:'")
        check_clip_size((1, int(match[1]), len(joints), 3 + 9))
        text.check_end(index + 3 + int(match[1]))
        column_count = sum(len(joint.columns) for joint in joints)
        motion = text.parse_rows(column_count, range(index + 3, len(text)))
        if not (is_finite := np.isfinite(motion).all(axis=1)).all():
            raise text.build_error(index + 3 + int(is_finite.argmin()), "a value is not finite")
        names = [joint.name for joint in joints]
        bones = [(names[joint.parent], joint.name) for joint in joints if joint.parent is not None]
        return [RawClip(_compute_positions(joints, motion)[None], "xyz", names, bones)]


def _parse_hierarchy(text: TextFile) -> tuple[list[_Joint], int]:
    """Return the joints, parents first and without end sites, and the index of "MOTION"."""
    joints: list[_Joint] = []
    open_blocks: list[int | None] = []  # None is an end site
    column_count = 0
    for index, line in enumerate(text.lines):
        keyword, *arguments = line.replace("{", " ").split() or [""]
        keyword = keyword.upper()
        current = open_blocks[-1] if open_blocks else None
        try:
            if keyword == "MOTION" and joints and not open_blocks:
                return joints, index
            if (keyword == "ROOT" and not joints) or (keyword == "JOINT" and current is not None):
                open_blocks.append(len(joints))
                joints.append(_Joint(" ".join(arguments), current))
            elif keyword == "END" and open_blocks:
                open_blocks.append(None)
            elif keyword == "}" and open_blocks:
                open_blocks.pop()
            elif keyword == "OFFSET" and open_blocks:
                x, y, z = map(float, arguments)
                if current is not None:
                    joints[current].offset = x, y, z
            elif keyword == "CHANNELS" and current is not None and not joints[current].columns:
                joints[current].columns = _parse_channels(arguments, column_count)
                column_count += len(joints[current].columns)
            elif keyword not in ("", "HIERARCHY"):
                raise ValueError
        except ValueError:
            raise text.build_error(index, f"unexpected {line.strip()[:60]!r} in BVH") from None
    raise text.build_error(len(text), "the file is truncated before 'MOTION'")


def _parse_channels(arguments: Sequence[str], first_column: int) -> dict[str, int]:
    count, *names = (argument.lower() for argument in arguments)
    columns = {name: column for column, name in enumerate(names, first_column)}
    if not int(count) == len(columns) == len(names) or not all(map(_CHANNEL.fullmatch, names)):
        raise ValueError
    return columns


def _compute_positions(joints: Sequence[_Joint], motion: np.ndarray) -> np.ndarray:
    """Return (frames, joints, 3) by forward kinematics. A position channel replaces the offset."""
    from scipy.spatial.transform import Rotation

    positions = np.empty((len(motion), len(joints), 3))
    rotations: list[np.ndarray] = []
    for index, joint in enumerate(joints):
        translation = np.tile(joint.offset, (len(motion), 1))
        angles = {}
        for channel, column in joint.columns.items():
            if channel.endswith("position"):
                translation[:, "xyz".index(channel[0])] = motion[:, column]
            else:
                angles[channel[0].upper()] = motion[:, column] % 360
        rotation = np.broadcast_to(np.eye(3), (len(motion), 3, 3))
        if angles:
            degrees = np.column_stack(list(angles.values()))
            rotation = Rotation.from_euler("".join(angles), degrees, degrees=True).as_matrix()
        if joint.parent is not None:
            parent_rotation = rotations[joint.parent]
            translation = np.matvec(parent_rotation, translation) + positions[:, joint.parent]
            rotation = parent_rotation @ rotation
        positions[:, index] = translation
        rotations.append(rotation)
    return positions
