"""Local occupancy patterns: how full the space around each joint is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numba import njit
from pydantic import Field

from bench_core import Clip, Feature, Layout
from bench_plugins.preprocessing.boxes import Boxes, Cell, Grid, Reach, make_joint_boxes
from bench_plugins.preprocessing.motion_resampling import Levels, Pace, sample_frames_by_motion
from bench_plugins.preprocessing.scaling import ModalityScaler, Weight
from bench_plugins.preprocessing.timeseries import compute_fourier_pyramid

# A bin's occupancy is tanh(1) when this fraction of its cell's pixels falls in it.
_SATURATION = 0.1


@dataclass
class LOP(Feature):
    """Local occupancy patterns of the depth around each joint, through a Fourier pyramid."""

    needs = ("depth", "3d")
    modality = "lop"
    encoder_options = ("weight",)
    citation = (
        "Wang, Liu, Wu and Yuan, Mining actionlet ensemble for action recognition with depth "
        "cameras, CVPR 2012"
    )

    grid: Grid = 3
    cell: Cell = 20
    slices: Annotated[int, Field(ge=1, le=16, description="Bins along the depth axis.")] = 4
    reach: Reach = 160
    levels: Levels = 3
    pace: Pace = 0.8
    weight: Weight = 1.0
    perspective: Annotated[
        bool, Field(description="Scale `cell` with distance; if false, it is in image pixels.")
    ] = True

    def compute_occupancy(self, clip: Clip) -> np.ndarray:
        """Return (frames, joints, grid² × slices) float32, from 0 (empty) to 1 (full)."""
        boxes = make_joint_boxes(
            clip,
            np.arange(clip.frames),
            self.grid,
            self.cell,
            self.reach,
            perspective=self.perspective,
        )
        areas = (boxes.bottom - boxes.top) * (boxes.right - boxes.left)
        saturation_counts = np.maximum(areas * _SATURATION, 1, dtype=np.float32)[..., None]
        counts = count_slice_occupancy(clip.depth, boxes, self.slices)
        return np.tanh(counts / saturation_counts).reshape(clip.frames, len(clip.joints), -1)

    def describe(self, clip: Clip) -> np.ndarray:
        series = self.compute_occupancy(clip)[sample_frames_by_motion(clip, self.pace)]
        pyramid = compute_fourier_pyramid(series, self.levels, 2)
        # One value per window. Means mostly encode body shape, so only the first level keeps one.
        pyramid[..., 0, 1] = pyramid[..., 0, 0]
        return pyramid[..., 1].ravel()

    def encoder(self) -> ModalityScaler:
        return ModalityScaler(power=0.5, damping=1.0, weight=self.weight)

    def layout(self, joints: Sequence[str], columns: int) -> Layout:
        return Layout.blocks(joints, columns, self.modality)


def count_slice_occupancy(depth: np.ndarray, boxes: Boxes, slices: int) -> np.ndarray:
    """Return (..., slices) float32 counts of readings in each box's depth slices, near first."""
    table = boxes.build_table(depth)
    return _count_readings(depth, table.reshape(-1, 7), slices).reshape(*table.shape[:-1], slices)


@njit(cache=True, nogil=True)
def _count_readings(depth: np.ndarray, boxes: np.ndarray, slices: int) -> np.ndarray:
    counts = np.zeros((len(boxes), slices), dtype=np.float32)
    # A box's rows are too short for SIMD, so they are concatenated first.
    readings = np.empty(depth.shape[1] * depth.shape[2], dtype=np.uint16)
    for box in range(len(boxes)):
        frame, top, bottom, left, right, near, far = boxes[box]
        size = 0
        for r in range(top, bottom):
            row, destination = depth[frame, r, left:right], readings[size:]
            for c in range(len(row)):
                destination[c] = row[c]
            size += len(row)
        for k in range(slices):
            low = np.int32(max(near - (near - far) * k // slices, 1))
            high = np.int32(near - (near - far) * (k + 1) // slices)
            total = np.int32(0)
            for i in range(size):
                total = np.int32(total + (low <= readings[i] < high))
            counts[box, k] = total
    return counts
