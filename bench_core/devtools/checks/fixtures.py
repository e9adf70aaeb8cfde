"""Synthetic clips for the checks: a stick figure that waves one limb in front of a wall."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from bench_core.api.clip import KINECT_FOCAL, Clip
from bench_core.api.dataset import Dataset, Listing, Record
from bench_core.api.protocol import FixedSubjects, Protocol
from bench_core.api.skeleton import get_bone_indices, mirror_joint_name

# The rest pose: (x, y) in metres from the hip centre.
_LEFT_REST_POSE = {
    "left_shoulder": (-0.18, 0.40),
    "left_elbow": (-0.26, 0.15),
    "left_wrist": (-0.30, -0.08),
    "left_hand": (-0.31, -0.15),
    "left_hand_tip": (-0.32, -0.22),
    "left_thumb": (-0.27, -0.16),
    "left_hip": (-0.09, -0.06),
    "left_knee": (-0.11, -0.50),
    "left_ankle": (-0.12, -0.86),
    "left_foot": (-0.15, -0.92),
}
_REST_POSE = {
    "hip_center": (0.0, 0.0),
    "spine": (0.0, 0.15),
    "shoulder_center": (0.0, 0.42),
    "neck": (0.0, 0.50),
    "head": (0.0, 0.62),
    **_LEFT_REST_POSE,
    **{mirror_joint_name(name): (-x, y) for name, (x, y) in _LEFT_REST_POSE.items()},
}
# The name suffixes of the joints that a skeleton omits, by its joint count.
_OMITTED_SUFFIXES = {
    25: (),
    20: ("neck", "tip", "thumb"),
    15: ("center", "hand", "foot", "tip", "thumb"),
}
_MOVING_JOINTS = ("left_hand", "right_hand", "right_foot")
_IMAGE_HEIGHT, _IMAGE_WIDTH = 240, 320
_WALL_DEPTH_MM = 3600
_LIMB_RADIUS_PIXELS = 6
_POINTS_PER_BONE = 6


class SampleDataset(Dataset):
    """Six subjects perform three actions, once for each of two cameras."""

    default_protocol = "cross-subject"
    reads_files = False

    def __init__(self, joint_count: int = 20) -> None:
        self.joint_count = joint_count

    def list(self, path: Path) -> Listing:
        combinations = product("12", "123456", _MOVING_JOINTS)
        return Listing(
            [
                Record(str(index), label, subject, {"camera": camera}, detail=index)
                for index, (camera, subject, label) in enumerate(combinations)
            ]
        )

    def load(self, record: Record) -> Clip:
        rng = np.random.default_rng(record.detail)
        joints = list_sample_joints(self.joint_count)
        rest_pose = np.array([(*_REST_POSE[name], 2.6) for name in joints])
        distances = np.linalg.norm(rest_pose[:, :2] - _REST_POSE[record.label], axis=1)
        angles = np.linspace(0, np.pi, 12 + record.detail % 5)
        offsets = np.column_stack([np.sin(2 * angles) / 10, *np.outer([0.5, -0.3], np.sin(angles))])
        positions = rest_pose + np.exp(-4 * distances)[:, None] * offsets[:, None]
        positions += 0.01 * rng.standard_normal(positions.shape)
        normalized = positions[..., :2] / positions[..., 2:]
        pixels = (_IMAGE_WIDTH / 2, _IMAGE_HEIGHT / 2) + normalized * (KINECT_FOCAL, -KINECT_FOCAL)
        points = np.concatenate([pixels, 1000 * positions[..., 2:]], axis=2)
        bones = get_bone_indices(joints)
        return Clip(positions, joints, pixels=pixels, depth=lambda: _render_depth(points, bones))

    def protocols(self) -> Mapping[str, Protocol]:
        return {"cross-subject": FixedSubjects((1, 2, 3))}


def list_sample_joints(joint_count: int) -> list[str]:
    """Return the joint names of the skeleton with 15, 20 or 25 joints."""
    return [name for name in _REST_POSE if not name.endswith(_OMITTED_SUFFIXES[joint_count])]


def make_sample_clips(clip_count: int, joint_count: int = 20) -> list[Clip]:
    dataset = SampleDataset(joint_count)
    return [dataset.load(record) for record in dataset.list(Path()).records[:clip_count]]


def copy_frames(clip: Clip, frames: slice = slice(None), untracked: Any = slice(0)) -> Clip:
    """Copy `frames` of a one-person clip. `untracked` indexes its (frames, joints) mask."""
    tracked = clip.tracked[0].copy()
    tracked[untracked] = False
    assert clip.pixels is not None
    return Clip(
        clip.positions[0, frames],
        clip.joints,
        tracked=tracked[frames],
        pixels=clip.pixels[0, frames],
        depth=(lambda: clip.depth[frames]) if clip.has_depth else None,
    )


def add_tracking_gaps(clip: Clip) -> Clip:
    """Return the clip with its first frame and two later frames untracked."""
    return copy_frames(clip, untracked=[0, 6, 7])


def add_bystander(clip: Clip) -> Clip:
    """Return the clip with a motionless second person in the first slot."""
    assert clip.pixels is not None

    def prepend_person(points: np.ndarray) -> np.ndarray:
        return np.concatenate([np.broadcast_to(points[:, :1], points.shape), points])

    positions, pixels = prepend_person(clip.positions), prepend_person(clip.pixels)
    return Clip(positions, clip.joints, pixels=pixels, depth=lambda: clip.depth)


def project_to_2d(clip: Clip) -> Clip:
    return Clip(clip.positions[..., :2], clip.joints, pixels=clip.pixels, depth=lambda: clip.depth)


def _render_depth(points: np.ndarray, bones: list[tuple[int, int]]) -> np.ndarray:
    """Render depth video from (frames, joints, 3) values: column, row and millimetres."""
    frame_count, radius = len(points), _LIMB_RADIUS_PIXELS
    video = np.full((frame_count, _IMAGE_HEIGHT, _IMAGE_WIDTH), _WALL_DEPTH_MM, dtype=np.uint16)
    parents, children = np.transpose(bones)
    samples = np.linspace(points[:, parents], points[:, children], _POINTS_PER_BONE, axis=1)
    samples_by_frame = samples.reshape(frame_count, -1, 3).astype(int).tolist()
    for image, frame_samples in zip(video, samples_by_frame, strict=True):
        for column, row, depth in frame_samples:
            top, left = max(row - radius, 0), max(column - radius, 0)
            image[top : row + radius, left : column + radius] = depth
    return video
