"""Converts displacements in metres to a clip's own coordinates and to pixels."""

import numpy as np

from bench_core import Clip

#: The diagonal of a standing person's bounding box, which sets the scale of a 2D skeleton.
_BODY_DIAGONAL_METRES = 1.8
_MIN_DISTANCE_METRES = 0.4


def estimate_units_per_metre(clip: Clip) -> float:
    """Return 1 for a 3D skeleton. A 2D one has no known unit, so its body sets the scale."""
    if not clip.planar:
        return 1.0
    diagonals = np.linalg.norm(np.ptp(clip.pose(), axis=1), axis=1)
    return float(np.median(diagonals)) / _BODY_DIAGONAL_METRES


def get_image_axes(clip: Clip) -> np.ndarray:
    """Return the signs of (column, row) along (x, y). Some sensors mirror the image."""
    if clip.pixels is None or not clip.tracked.any():
        return np.array([1.0, -1.0])
    points, pixels = clip.pose()[..., :2], clip.pose_pixels()
    offsets = points - points.mean(axis=1, keepdims=True)
    return np.where((offsets * pixels).sum(axis=(0, 1)) < 0, -1.0, 1.0)


def shift_pixels(clip: Clip, offsets: np.ndarray) -> np.ndarray | None:
    """Return `clip.pixels` after the joints move by (..., 3) `offsets`, in the clip's unit."""
    if clip.pixels is None:
        return None
    distances = np.maximum(clip.positions[..., 2:], _MIN_DISTANCE_METRES)
    pixels_per_unit = 1.0 if clip.planar else clip.focal / distances
    return clip.pixels + offsets[..., :2] * get_image_axes(clip) * pixels_per_unit
