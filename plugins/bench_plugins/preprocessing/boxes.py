"""Boxes in a depth video: the regions over which depth features accumulate their histograms."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from bench_core import Clip

Grid = Annotated[int, Field(ge=1, le=8, description="Cells along each side of a joint's box.")]
Cell = Annotated[
    float, Field(ge=1, le=200, description="Side of a cell, in pixels of a Kinect v1 at 2.5 m.")
]
Reach = Annotated[
    int, Field(ge=10, le=5000, description="Depth range on each side of the joint, in mm.")
]

_MM_PER_PIXEL = 8.75
# Below any depth camera's range. The lower bound keeps the box of an untracked joint finite.
_MIN_DISTANCE_MM = 400


class Boxes(NamedTuple):
    """Integer arrays that broadcast to one shape, with one element for each box.

    Rows and columns are half-open ranges and may leave the image; `near` and `far` are in mm.
    """

    frame: np.ndarray | int
    top: np.ndarray | int
    bottom: np.ndarray | int
    left: np.ndarray | int
    right: np.ndarray | int
    near: np.ndarray | int
    far: np.ndarray | int

    def build_table(self, depth: np.ndarray, margin: int = 0) -> np.ndarray:
        """Stack the fields and clip them to the video, so that kernels need no bounds checks.

        Parameters
        ----------
        depth : ndarray of shape (frames, rows, columns)
        margin : int
            Pixels to exclude at each edge of the image.

        Returns
        -------
        ndarray of shape (..., 7), int32
        """
        frame_count, height, width = depth.shape
        table = np.empty((*np.broadcast(*self).shape, 7), dtype=np.int32)
        row_range, column_range = (margin, height - margin), (margin, width - margin)
        depth_range = (-(2**17), 2**17)
        limits = [(0, frame_count - 1), *[row_range] * 2, *[column_range] * 2, *[depth_range] * 2]
        for index, (field, (low, high)) in enumerate(zip(self, limits, strict=True)):
            table[..., index] = np.clip(field, low, high)
        return table


def make_joint_boxes(
    clip: Clip, frames: np.ndarray, grid: int, cell: float, reach: int, *, perspective: bool = True
) -> Boxes:
    """Build a grid of boxes centred on each of the actor's joints.

    Parameters
    ----------
    clip : Clip
    frames : ndarray of shape (frames,)
        Frame indices.
    grid : int
        Boxes along each side of the grid.
    cell : float
        Side of a box, in pixels of a Kinect v1 at 2.5 m. It is scaled by the joint's distance and
        the camera's focal length, so a box has the same metric size in every recording.
    reach : int
        Depth range on each side of the joint, in mm.
    perspective : bool
        If false, `cell` is in pixels of this image at any distance.

    Returns
    -------
    Boxes of shape (frames, joints, grid, grid)
    """
    distance = np.rint(clip.pose()[frames, :, 2, None, None] * 1000)
    side = cell * _MM_PER_PIXEL * clip.focal / np.maximum(distance, _MIN_DISTANCE_MM)
    if not perspective:
        side = np.full_like(side, cell)
    column, row = np.moveaxis(clip.pose_pixels()[frames, ..., None, None], 2, 0)
    edges = np.arange(grid + 1) - grid / 2
    rows, columns = np.rint(row + side * edges[:, None]), np.rint(column + side * edges)
    return Boxes(
        frame=frames[:, None, None, None],
        top=rows[..., :-1, :],
        bottom=rows[..., 1:, :],
        left=columns[..., :-1],
        right=columns[..., 1:],
        near=distance - reach,
        far=distance + reach,
    )
