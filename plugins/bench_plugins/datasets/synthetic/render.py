"""Depth video of a body made of capsules, without a background."""

import numpy as np
from numba import njit

from bench_core import get_bone_indices
from bench_plugins.datasets.joints import (
    KINECT_V1_FOCAL,
    KINECT_V1_IMAGE,
    KINECT_V2,
    project_points,
)

#: The radius, in metres, of the bone that ends at each joint.
_RADII = {
    "spine": 0.13,
    "shoulder_center": 0.1,
    "neck": 0.05,
    "head": 0.05,
    "shoulder": 0.06,
    "elbow": 0.047,
    "wrist": 0.037,
    "hand": 0.035,
    "hand_tip": 0.028,
    "thumb": 0.014,
    "hip": 0.09,
    "knee": 0.072,
    "ankle": 0.052,
    "foot": 0.04,
}
_NOISE_MM, _STEP_MM = 4.0, 8

type Capsule = tuple[np.ndarray, np.ndarray, float]  # both ends over time, and the radius


def render_depth(
    points: np.ndarray, girth: float, held_object: str | None, rng: np.random.Generator
) -> np.ndarray:
    """Render (frames, 240, 320) millimetres from (frames, 25, 3) Kinect v2 joints."""
    capsules = _build_body_capsules(points, girth) + _build_object_capsules(
        points, held_object, rng.uniform(0.8, 1.2)
    )
    ends = np.array([capsule[:2] for capsule in capsules]).transpose(2, 0, 1, 3)
    screen = np.ascontiguousarray(
        np.concatenate([project_points(ends), 1000 * ends[..., 2:]], axis=3)
    )
    radii = 1000 * np.array([capsule[2] for capsule in capsules])
    video = np.zeros((len(points), *KINECT_V1_IMAGE[::-1]), np.uint16)
    _rasterize_capsules(video, screen, radii, KINECT_V1_FOCAL)
    foreground = np.flatnonzero(video != 0)
    noisy = video.flat[foreground] + _NOISE_MM * rng.standard_normal(len(foreground), np.float32)
    video.flat[foreground] = np.rint(noisy / _STEP_MM) * _STEP_MM
    return video


def _build_body_capsules(points: np.ndarray, girth: float) -> list[Capsule]:
    def get_radius(joint: int) -> float:
        return girth * _RADII[KINECT_V2[joint].removeprefix("left_").removeprefix("right_")]

    positions = dict(zip(KINECT_V2, points.transpose(1, 0, 2), strict=True))
    capsules = [(points[:, a], points[:, b], get_radius(b)) for a, b in get_bone_indices(KINECT_V2)]
    capsules.append((positions["head"], 0.7 * positions["head"] + 0.3 * positions["neck"], 0.095))
    for side in ("left", "right"):
        chest = 0.55 * positions[f"{side}_shoulder"] + 0.45 * positions["spine"]
        capsules.append((chest, positions[f"{side}_hip"], 0.085 * girth))
    return capsules


def _build_object_capsules(
    points: np.ndarray, held_object: str | None, size: float
) -> list[Capsule]:
    left, right = (points[:, KINECT_V2.index(f"{side}_hand")] for side in ("left", "right"))
    up, near = np.array([0, size, 0]), np.array([0, 0, -size])
    # A two-handed object follows the right hand until the hands are 0.3 m apart.
    span = (left - right) * np.minimum(1, 0.3 / np.linalg.norm(left - right, axis=1))[:, None]
    if held_object == "bottle":
        return [(right + 0.04 * near - 0.08 * up, right + 0.04 * near + 0.14 * up, 0.045 * size)]
    if held_object == "ball":
        return [(right + span / 2, right + span / 2, 0.12 * size)]
    if held_object == "phone":
        return [(right + 0.04 * near - 0.03 * up, right + 0.04 * near + 0.09 * up, 0.03 * size)]
    if held_object in ("book", "tablet"):
        slope = up + near / 2 if held_object == "book" else up / 2 + near
        edges = [right + height * slope for height in np.linspace(0, 0.18, 8)]
        return [(edge, edge + span, 0.02) for edge in edges]
    return []


@njit(cache=True, nogil=True)
def _rasterize_capsules(
    video: np.ndarray, screen: np.ndarray, radii: np.ndarray, focal: float
) -> None:
    """Keep each pixel's nearest capsule. `screen` is (frames, capsules, 2 ends, column row mm)."""
    frames, rows, columns = video.shape
    for t in range(frames):
        for c in range(len(radii)):
            u, v, z = screen[t, c, 0, 0], screen[t, c, 0, 1], screen[t, c, 0, 2]
            du, dv, dz = screen[t, c, 1, 0] - u, screen[t, c, 1, 1] - v, screen[t, c, 1, 2] - z
            pixel_radius = radii[c] * focal / (z + dz / 2)
            inverse_length_squared = 1 / (du * du + dv * dv + 1e-9)
            top, bottom = (
                int(v + min(dv, 0.0) - pixel_radius),
                int(v + max(dv, 0.0) + pixel_radius) + 1,
            )
            left, right = (
                int(u + min(du, 0.0) - pixel_radius),
                int(u + max(du, 0.0) + pixel_radius) + 1,
            )
            for row in range(max(top, 0), min(bottom, rows)):
                for column in range(max(left, 0), min(right, columns)):
                    fraction = min(
                        max(((column - u) * du + (row - v) * dv) * inverse_length_squared, 0.0), 1.0
                    )
                    a, b = column - u - fraction * du, row - v - fraction * dv
                    inside = 1 - (a * a + b * b) / (pixel_radius * pixel_radius)
                    if inside > 0:
                        depth = int(z + fraction * dz - radii[c] * np.sqrt(inside))
                        if video[t, row, column] == 0 or depth < video[t, row, column]:
                            video[t, row, column] = depth
