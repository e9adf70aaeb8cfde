"""Histograms of 4D surface normals (Oreifej and Liu, CVPR 2013)."""

from itertools import combinations, permutations, product
from typing import Any

import numpy as np
from numba import int64, njit, uint64

from bench_plugins.preprocessing.boxes import Boxes

# Sample counts are padded to a multiple of this, so SIMD loops have no scalar remainder.
_SIMD_WIDTH = 16
_GOLDEN = (1 + 5**0.5) / 2
#: The cosine of 36°, the angle between neighbouring vertices. A normal votes only for nearer ones.
NEIGHBOUR_COSINE = np.float32(_GOLDEN / 2)


def _build_600_cell() -> np.ndarray:
    orders = list(permutations(range(4)))
    even = [order for order in orders if sum(a > b for a, b in combinations(order, 2)) % 2 == 0]
    seeds = [(1, 0, 0, 0), (0.5, 0.5, 0.5, 0.5), (_GOLDEN / 2, 0.5, 0.5 / _GOLDEN, 0)]
    vertices = {
        tuple(sign * seed[axis] for sign, axis in zip(signs, order, strict=True))
        for seed, order, signs in product(seeds, even, product((1, -1), repeat=4))
    }
    return np.array(sorted(vertices), dtype=np.float32)


#: The 120 vertices of the 600-cell, as (column, row, time, depth) unit vectors.
VERTICES = _build_600_cell()
#: The 75 that do not point away from the camera, as no visible surface does.
FACING_VERTICES = VERTICES[VERTICES[:, 3] <= 0]


def compute_normal_histograms(
    depth: np.ndarray,
    boxes: Boxes,
    vertices: np.ndarray = VERTICES,
    *,
    per_pixel: float = 10,
    per_frame: float = 10,
    stride: int = 1,
) -> np.ndarray:
    """Sum the votes of the 4D surface normals in each box.

    The normal (∂z/∂column, ∂z/∂row, ∂z/∂t, −1) gives each vertex max(0, cosine − cos 36°). Depth is
    clamped to the box and a missing reading counts as far, so a background behind the box gives the
    same votes as a removed one.

    Parameters
    ----------
    depth : uint16 ndarray of shape (frames, rows, columns), in mm
    boxes : Boxes
    vertices : ndarray of shape (vertices, 4)
    per_pixel, per_frame : float
        The depth change in mm that is a slope of 1, by central differences.
    stride : int
        The distance between sampled rows and columns.

    Returns
    -------
    float32 ndarray of shape (*shape of boxes, vertices)
    """
    table = boxes.build_table(depth, margin=1)
    axes = np.ascontiguousarray(vertices, dtype=np.float32)
    scales = np.float32(0.5 / per_pixel), np.float32(0.5 / per_frame)
    votes = _accumulate_histograms(depth, table.reshape(-1, 7), axes, *scales, stride)
    return votes.reshape(*table.shape[:-1], len(axes))


@njit(cache=True, nogil=True)
def _accumulate_histograms(
    depth: np.ndarray,
    boxes: np.ndarray,
    vertices: np.ndarray,
    space_scale: float,
    time_scale: float,
    stride: int,
) -> np.ndarray:
    # Each stage fills contiguous rows, so that the next one vectorizes.
    capacity = depth.shape[1] * depth.shape[2] + _SIMD_WIDTH
    readings = np.zeros((7, capacity), dtype=np.uint16)
    normals = np.empty((4, capacity), dtype=np.float32)
    votes = np.zeros((len(boxes), len(vertices)), dtype=np.float32)
    for box in range(len(boxes)):
        count = _gather_readings(depth, boxes[box], stride, readings)
        near, far = np.float32(boxes[box, 5]), np.float32(boxes[box, 6])
        if _compute_normals(readings, count, near, far, space_scale, time_scale, normals):
            _accumulate_votes(normals, count, vertices, votes[box])
    return votes


@njit(cache=True, nogil=True)
def _gather_readings(depth: np.ndarray, box: np.ndarray, stride: int, readings: np.ndarray) -> int:
    """Copy each sample and its six neighbours; return their number, with zero padding."""
    frame, top, bottom, left, right = box[0], box[1], box[2], box[3], box[4]
    before, after = uint64(max(frame - 1, 0)), uint64(min(frame + 1, len(depth) - 1))
    t, i, one = uint64(frame), uint64(0), uint64(1)  # unsigned indices skip the test for negatives
    for row in range(top, bottom, stride):
        for column in range(left, right, stride):
            r, c = uint64(row), uint64(column)
            readings[0, i] = depth[t, r, c]
            readings[1, i], readings[2, i] = depth[t, r, c - one], depth[t, r, c + one]
            readings[3, i], readings[4, i] = depth[t, r - one, c], depth[t, r + one, c]
            readings[5, i], readings[6, i] = depth[before, r, c], depth[after, r, c]
            i += one
    count = int64(i)
    padded = (count + _SIMD_WIDTH - 1) // _SIMD_WIDTH * _SIMD_WIDTH
    for k in range(7):
        for padding_index in range(count, padded):
            readings[k, uint64(padding_index)] = 0
    return padded


@njit(cache=True, nogil=True, fastmath=True)
def _clamp_reading(reading: int, near: float, far: float) -> float:
    value: Any = np.float32(reading)
    return far if reading == 0 else min(max(value, near), far)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compute_normals(
    readings: np.ndarray,
    count: int,
    near: float,
    far: float,
    space_scale: float,
    time_scale: float,
    normals: np.ndarray,
) -> bool:
    """Write unit normals, and zeros for empty space. Return whether any normal is nonzero."""
    has_surface = False
    for i in range(count):
        x = _clamp_reading(readings[2, i], near, far) - _clamp_reading(readings[1, i], near, far)
        y = _clamp_reading(readings[4, i], near, far) - _clamp_reading(readings[3, i], near, far)
        t = _clamp_reading(readings[6, i], near, far) - _clamp_reading(readings[5, i], near, far)
        surface = (x != 0) | (y != 0) | (t != 0) | (_clamp_reading(readings[0, i], near, far) < far)
        x, y, t = x * space_scale, y * space_scale, t * time_scale
        scale = np.float32(surface) / np.sqrt(x * x + y * y + t * t + np.float32(1))
        normals[0, i], normals[1, i], normals[2, i] = x * scale, y * scale, t * scale
        normals[3, i] = -scale
        has_surface |= surface
    return has_surface


@njit(cache=True, nogil=True, fastmath=True)
def _accumulate_votes(
    normals: np.ndarray, count: int, vertices: np.ndarray, votes: np.ndarray
) -> None:
    for v in range(len(vertices)):
        x, y, t, z = vertices[v, 0], vertices[v, 1], vertices[v, 2], vertices[v, 3]
        total = np.float32(0)
        for i in range(count):
            cosine = x * normals[0, i] + y * normals[1, i] + t * normals[2, i] + z * normals[3, i]
            total += max(cosine - NEIGHBOUR_COSINE, np.float32(0))
        votes[v] = total
