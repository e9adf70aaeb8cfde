"""The actor's depth readings as 3D points in body-centred coordinates."""

from typing import NamedTuple

import numpy as np

from bench_core import Clip
from bench_plugins.literature.actor_crop import crop_actor
from bench_plugins.preprocessing.skeleton import estimate_body_size


class PointClouds(NamedTuple):
    """The points of all frames, sorted by frame."""

    #: (points, 3) float32, in metres on a body of typical size, from the clip's median point.
    points: np.ndarray
    #: (points,) the frame of each point.
    frames: np.ndarray
    #: (points, 2) the row and column of each point, among the sampled pixels.
    pixels: np.ndarray

    def find_frame_starts(self, frame_count: int) -> np.ndarray:
        """Return the (frame_count + 1,) index of each frame's first point, then the point count."""
        return np.searchsorted(self.frames, np.arange(frame_count + 1))


def extract_point_clouds(clip: Clip, spacing: float) -> PointClouds:
    """Unproject the actor's pixels, sampled about `spacing` metres apart. There may be no points.

    The skeleton sets only the crop and the scale. The origin comes from the points, so a skeleton
    that has drifted from the silhouette does not move it.
    """
    crop, size = crop_actor(clip), estimate_body_size(clip)
    distance = max(float(np.median(clip.pose()[..., 2])), 0.4)
    stride = max(round(spacing * size * clip.focal / distance), 1)
    depth = crop.depth[:, ::stride, ::stride]
    frames, rows, columns = np.nonzero(depth)
    z = depth[frames, rows, columns] / 1000
    height, width = clip.depth.shape[1:]
    x = (crop.left + stride * columns - width / 2) * z / clip.focal
    y = (height / 2 - crop.top - stride * rows) * z / clip.focal
    points = np.column_stack([x, y, z])
    if len(points):
        points -= np.median(points[:: 1 + len(points) // 5000], axis=0)
    return PointClouds((points / size).astype(np.float32), frames, np.column_stack([rows, columns]))
