"""A person performing an action: from key poses to joint positions."""

from dataclasses import dataclass

import numpy as np

from bench_plugins.datasets.joints import KINECT_V2
from bench_plugins.datasets.synthetic.actions import CONTROLS

_UP, _FORWARD = np.array([0.0, 1.0, 0.0]), np.array([0.0, 0.0, 1.0])
_ARM_BONE, _LEG_BONE = 0.27, 0.43  # metres; each limb has two equal bones
# Relative noise of each control: the hands vary much more than the feet and the trunk.
_NOISE_SCALES = np.array([[1, 1, 1], [1, 1, 1], [0.3, 0.1, 0.3], [0.3, 0.1, 0.3], [0.8, 0.15, 0.5]])


@dataclass(frozen=True)
class Person:
    size: float
    girth: float
    speed: float
    amplitude: float

    @classmethod
    def from_rng(cls, rng: np.random.Generator) -> Person:
        return cls(*rng.uniform((0.9, 0.85, 0.8, 0.85), (1.08, 1.2, 1.2, 1.12)))


def generate_controls(
    key_poses: np.ndarray,
    frame_count: int,
    style_rng: np.random.Generator,
    take_rng: np.random.Generator,
) -> np.ndarray:
    """Return (frames, controls, 3). `style_rng` is shared by a person's takes of the action."""
    key_poses = key_poses + _NOISE_SCALES * (
        style_rng.normal(0, 0.045, (len(CONTROLS), 3)) + take_rng.normal(0, 0.04, key_poses.shape)
    )
    if not key_poses[:, 1, 1].max() > 0.2 and take_rng.random() < 0.5:  # move an idle left hand
        key_poses[:, 1] += take_rng.uniform((-0.1, 0, 0), (0.15, 0.4, 0.3), (len(key_poses), 3))
    rest = _NOISE_SCALES * take_rng.normal(0, 0.02, (1, len(CONTROLS), 3))
    key_poses = np.concatenate([rest, key_poses, rest])
    key_times = np.cumsum(take_rng.uniform(0.6, 1.4, len(key_poses)))
    frame_times = np.linspace(
        key_times[0] - take_rng.uniform(0, 0.6),
        key_times[-1] + take_rng.uniform(0, 0.6),
        frame_count,
    )
    key_index = np.interp(frame_times, key_times, np.arange(len(key_poses)))
    previous = np.minimum(key_index.astype(int), len(key_poses) - 2)
    blend = (0.5 - 0.5 * np.cos(np.pi * (key_index - previous)))[:, None, None]
    return (1 - blend) * key_poses[previous] + blend * key_poses[previous + 1]


def compute_pose(controls: np.ndarray) -> np.ndarray:
    """Return (frames, 25, 3) Kinect v2 joints as (right, up, forward) metres from the floor."""
    offsets = dict(zip(CONTROLS, controls.transpose(1, 0, 2), strict=True))
    bend, crouch, lean = offsets["trunk"].T
    trunk = _normalize_vectors(np.column_stack([np.sin(lean), np.cos(bend), np.sin(bend)]))
    hips = np.outer(0.97 - np.abs(crouch), _UP) - np.outer(0.2 * np.sin(bend), _FORWARD)
    heights = {"hip_center": 0, "spine": 0.24, "shoulder_center": 0.48, "neck": 0.55, "head": 0.68}
    joints = {name: hips + height * trunk for name, height in heights.items()}
    for side, sign in (("left", -1), ("right", 1)):
        outward = np.array([sign, 0.0, 0.0])
        shoulder = hips + 0.45 * trunk + 0.18 * outward
        target = shoulder - 0.52 * _UP + 0.05 * outward + offsets[f"{side}_hand"]
        elbow, wrist = _solve_limb(
            shoulder, target, _ARM_BONE, 0.5 * outward - _UP - 0.6 * _FORWARD
        )
        forearm = _normalize_vectors(wrist - elbow)
        hip = hips + 0.09 * outward - 0.05 * _UP
        target = 0.12 * outward + 0.07 * _UP + offsets[f"{side}_foot"]
        knee, ankle = _solve_limb(hip, target, _LEG_BONE, _FORWARD)
        limbs = {
            "shoulder": shoulder,
            "elbow": elbow,
            "wrist": wrist,
            "hand": wrist + 0.07 * forearm,
            "hand_tip": wrist + 0.14 * forearm,
            "thumb": wrist + 0.06 * forearm - 0.04 * outward,
            "hip": hip,
            "knee": knee,
            "ankle": ankle,
            "foot": ankle + 0.11 * _FORWARD - 0.04 * _UP,
        }
        joints |= {f"{side}_{name}": points for name, points in limbs.items()}
    return np.stack([joints[name] for name in KINECT_V2], axis=1)


def to_camera_frame(points: np.ndarray, take_rng: np.random.Generator) -> np.ndarray:
    """Apply a random yaw and position, roughly facing a camera one metre above the floor."""
    yaw, x, z = take_rng.uniform((-0.3, -0.3, 2.6), (0.3, 0.3, 3.1))
    cos, sin = np.cos(yaw), np.sin(yaw)
    return points @ np.array([[cos, 0, sin], [0, 1, 0], [sin, 0, -cos]]) + (x, -1, z)


def _solve_limb(
    root: np.ndarray, target: np.ndarray, bone_length: float, bend_direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Two-bone inverse kinematics: return the middle joint and the end nearest `target`."""
    axis = _normalize_vectors(target - root)
    half_span = np.minimum(
        ((target - root) * axis).sum(axis=1, keepdims=True) / 2, 0.995 * bone_length
    )
    normal = _normalize_vectors(bend_direction - (axis @ bend_direction)[:, None] * axis)
    middle = root + half_span * axis + np.sqrt(bone_length**2 - half_span**2) * normal
    return middle, root + 2 * half_span * axis


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt((vectors**2).sum(axis=1, keepdims=True) + 1e-12)
