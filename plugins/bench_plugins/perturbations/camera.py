"""A camera that stands elsewhere."""

from copy import replace

import numpy as np

from bench_core import Clip, Perturbation
from bench_plugins.perturbations.projection import get_image_axes

_MIN_DISTANCE_METRES = 0.1
_NO_READING = np.iinfo(np.uint16).max


class CameraAngle(Perturbation):
    """The scene turns left or right about a vertical axis through the actor.

    The depth is reprojected, so surfaces that the camera did not see have no reading.
    """

    strengths = (15, 30, 60)
    unit = "degrees"
    needs = ("3d",)

    def apply(self, clip: Clip, strength: float, random: np.random.Generator) -> Clip:
        angle = np.radians(strength) * random.choice([-1, 1])
        if not angle:
            return clip
        center_x, _, center_z = clip.pose().mean(axis=(0, 1))
        x, y, z = np.moveaxis(clip.positions, -1, 0)
        new_x, new_z = _rotate_points(x - center_x, z - center_z, angle)
        positions = np.stack([new_x + center_x, y, new_z + center_z], axis=-1)
        if not clip.has_depth or clip.pixels is None:
            return replace(clip, positions=positions, pixels=None)
        principal_point = np.array(clip.depth.shape[:0:-1]) / 2
        column_offset = clip.pose_pixels()[..., 0].mean() - principal_point[0]
        image_center = column_offset * center_z / clip.focal, center_z
        image_angle = angle * get_image_axes(clip)[0]

        def reproject_points(
            pixels: np.ndarray, distances: np.ndarray
        ) -> tuple[np.ndarray, np.ndarray]:
            points = (pixels - principal_point) * distances[..., None] / clip.focal
            offsets = points[..., 0] - image_center[0], distances - image_center[1]
            lateral, forward = _rotate_points(*offsets, image_angle)
            points[..., 0] = lateral + image_center[0]
            distances = np.maximum(forward + image_center[1], _MIN_DISTANCE_METRES)
            return points * clip.focal / distances[..., None] + principal_point, distances

        frames, rows, columns = np.nonzero(clip.depth)
        readings = clip.depth[frames, rows, columns] / 1000
        pixels, distances = reproject_points(np.column_stack([columns, rows]), readings)
        depth = _render_points(clip.depth.shape, frames, pixels, distances)
        return replace(
            clip, positions=positions, pixels=reproject_points(clip.pixels, z)[0], depth=depth
        )


def _rotate_points(x: np.ndarray, z: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
    cosine, sine = np.cos(angle), np.sin(angle)
    return cosine * x + sine * z, cosine * z - sine * x


def _render_points(
    shape: tuple[int, ...], frames: np.ndarray, pixels: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """Keep the nearest point in each pixel. Each covers two columns, so that no cracks open."""
    depth = np.full(shape, _NO_READING, dtype=np.uint16)
    rows = pixels[:, 1].round().astype(int)
    millimetres = np.minimum(distances * 1000, _NO_READING).round().astype(np.uint16)
    for round_column in (np.floor, np.ceil):
        columns = round_column(pixels[:, 0]).astype(int)
        is_visible = (rows >= 0) & (rows < shape[1]) & (columns >= 0) & (columns < shape[2])
        indices = ((frames * shape[1] + rows) * shape[2] + columns)[is_visible]
        np.minimum.at(depth.reshape(-1), indices, millimetres[is_visible])
    depth[depth == _NO_READING] = 0
    return depth
