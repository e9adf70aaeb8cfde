"""Crop a depth video to the actor, for features of the whole body."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import find_objects

from bench_core import Clip
from bench_plugins.preprocessing.boxes import make_joint_boxes
from bench_plugins.preprocessing.skeleton import estimate_body_size

# The margin around the outermost joints, as `make_joint_boxes` arguments. It is about half a
# metre, because trackers lose the limbs that move fastest.
_CELL_PIXELS = 120
_REACH_MM = 500
# The extent of `build_body_grid`, in metres from the spine of a typical adult.
_GRID_ABOVE, _GRID_BELOW, _GRID_HALF_WIDTH = 0.9, 0.7, 0.75


type GridBounds = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class ActorCrop(NamedTuple):
    """A crop that contains the actor in every frame."""

    #: (frames, rows, columns) uint16 mm, at least 3 × 3 pixels; 0 outside the actor.
    depth: np.ndarray
    #: The crop's first row and column in the video.
    top: int
    left: int
    #: The range of the readings that were kept, in mm.
    near: int
    far: int

    @property
    def background_depth(self) -> int:
        """A depth in mm for empty pixels, 200 mm behind the farthest part of the body."""
        return self.far + 200


def crop_actor(clip: Clip) -> ActorCrop:
    """Crop to the depth readings near the skeleton's path, which removes the background."""
    boxes = make_joint_boxes(clip, np.arange(clip.frames), 1, _CELL_PIXELS, _REACH_MM)
    table = boxes.build_table(clip.depth).reshape(-1, 7)
    _, top, _, left, _, near, _ = table.min(axis=0).tolist()
    _, _, bottom, _, right, _, far = table.max(axis=0).tolist()
    depth = clip.depth[:, top:bottom, left:right]
    depth = depth * ((depth >= max(near, 1)) & (depth <= max(far, 0)))
    farthest = depth.max(axis=0)
    if not farthest.any():
        return ActorCrop(np.zeros((clip.frames, 3, 3), dtype=np.uint16), 0, 0, 0, 1)
    rows, columns = find_bounding_box(farthest)
    # An empty border gives the silhouette its outer edge.
    depth = np.pad(depth[:, rows, columns], [(0, 0), (1, 1), (1, 1)])
    nearest = int((depth - 1).min()) + 1  # unsigned, so that 0 wraps round to the largest value
    depth.flags.writeable = False
    return ActorCrop(
        depth, top + rows.start - 1, left + columns.start - 1, nearest, int(depth.max())
    )


def build_body_grid(clip: Clip, crop: ActorCrop, row_count: int, column_count: int) -> GridBounds:
    """Return the top, bottom, left and right bounds of a static grid on the body, in crop pixels.

    The skeleton sets the grid's position and size, so a cell covers the same part of any body. The
    outer cells extend to the edge of the crop. The bounds broadcast to (row_count, column_count).
    """
    column, row = np.median(clip.pose_pixels(["spine"])[:, 0], axis=0)
    distance = max(float(np.median(clip.pose(["spine"])[:, 0, 2])), 0.4)
    scale = estimate_body_size(clip) * clip.focal / distance
    row_edges = np.rint(
        row - crop.top + scale * np.linspace(-_GRID_ABOVE, _GRID_BELOW, row_count + 1)
    )
    column_edges = np.rint(
        column
        - crop.left
        + scale * np.linspace(-_GRID_HALF_WIDTH, _GRID_HALF_WIDTH, column_count + 1)
    )
    row_edges[0] = column_edges[0] = 0
    row_edges[-1], column_edges[-1] = crop.depth.shape[1:]
    return row_edges[:-1, None], row_edges[1:, None], column_edges[:-1], column_edges[1:]


def find_bounding_box(image: np.ndarray) -> tuple[slice, slice]:
    """Return the row and column slices that bound the non-zero pixels, or a whole blank image."""
    return (find_objects((image > 0).view(np.uint8)) or [np.s_[:, :]])[0]
