"""Joint angle similarities, and HOG²: gradient histograms of gradient histograms over time."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numba import njit
from pydantic import Field

from bench_core import Clip, Feature
from bench_plugins.literature.actor_crop import ActorCrop, build_body_grid, crop_actor
from bench_plugins.literature.common import scale_to_unit_norm
from bench_plugins.preprocessing.boxes import Boxes, make_joint_boxes
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.scaling import ModalityScaler, Weight
from bench_plugins.preprocessing.skeleton import normalize_pose, require_bones
from bench_plugins.preprocessing.timeseries import resample_series

CITATION = "Ohn-Bar, Trivedi, CVPR Workshops 2013"
#: Clips are resampled to this length, so that temporal gradients do not depend on duration.
_FRAME_COUNT = 32

Cells = Annotated[int, Field(ge=1, le=16, description="Half-overlapping cells along each side.")]
Bands = Annotated[int, Field(ge=1, le=128, description="Second-stage cells along the value axis.")]


@dataclass
class JAS(SkeletonFeature):
    """Cosine distances between all pairs of the bones' angle series, and each one's extremes."""

    weight: Weight = 0.55

    encoder_options = ("weight",)
    citation = CITATION

    def describe_person(self, clip: Clip) -> np.ndarray:
        endpoints = resample_series(normalize_pose(clip).pose, _FRAME_COUNT)[
            :, require_bones(clip, 2)
        ]
        # A bone's angles with the body's three axes, which unlike an azimuth never wrap round.
        angles = np.arccos(
            scale_to_unit_norm(endpoints[:, :, 1] - endpoints[:, :, 0]).clip(-1, 1)
        ).reshape(_FRAME_COUNT, -1)
        series = scale_to_unit_norm(angles.astype(np.float64), axis=0)
        distances = 1 - (series.T @ series)[np.triu_indices(angles.shape[1], 1)]
        extremes = np.concatenate([angles.max(axis=0), angles.min(axis=0)])
        return np.concatenate(
            [scale_to_unit_norm(distances.round(9)), scale_to_unit_norm(extremes)], dtype=np.float32
        )

    def make_person_encoder(self) -> ModalityScaler:
        return ModalityScaler(weight=self.weight)


@dataclass
class _HOG2(Feature):
    """The HOG of the image whose rows are a region's HOGs in successive frames."""

    cells: Cells = 3
    bands: Bands = 35
    stretches: Annotated[int, Field(ge=1, le=16, description="Second-stage cells in time.")] = 3
    bins: Annotated[int, Field(ge=2, le=36, description="Orientations in a full circle.")] = 8
    weight: Weight = 1.0

    needs = ("depth",)
    encoder_options = ("weight",)
    citation = CITATION

    @abstractmethod
    def _build_tiles(self, clip: Clip, crop: ActorCrop) -> Boxes:
        """Return (frames, regions, cells + 1, cells + 1) boxes in the crop."""

    def describe(self, clip: Clip) -> np.ndarray:
        crop = crop_actor(clip)
        video = np.where(crop.depth > 0, crop.depth, np.float32(crop.background_depth))
        frame_histograms = compute_overlapping_hog(video, self._build_tiles(clip, crop), self.bins)
        frame_histograms = scale_to_unit_norm(
            frame_histograms.reshape(*frame_histograms.shape[:2], -1)
        )
        images = resample_series(frame_histograms, _FRAME_COUNT).swapaxes(0, 1)
        rows = np.linspace(0, _FRAME_COUNT, self.stretches + 2, dtype=int)[:, None]
        columns = np.linspace(0, images.shape[2], self.bands + 2, dtype=int)
        image_indices = np.arange(len(images))[:, None, None]
        tiles = Boxes(image_indices, rows[:-1], rows[1:], columns[:-1], columns[1:], 0, 0)
        return scale_to_unit_norm(compute_overlapping_hog(images, tiles, self.bins).ravel())

    def encoder(self) -> ModalityScaler:
        return ModalityScaler(weight=self.weight)


@dataclass
class JointHOG2(_HOG2):
    """HOG² of a depth patch around each joint."""

    patch: Annotated[float, Field(gt=0, le=500, description="Patch side, in pixels at 2.5 m.")] = (
        48.0
    )

    modality = "joint-hog2"

    def _build_tiles(self, clip: Clip, crop: ActorCrop) -> Boxes:
        tile_count = self.cells + 1
        boxes = make_joint_boxes(
            clip, np.arange(clip.frames), tile_count, self.patch / tile_count, 0
        )
        rows = boxes.top - crop.top, boxes.bottom - crop.top
        columns = boxes.left - crop.left, boxes.right - crop.left
        return Boxes(boxes.frame, *rows, *columns, 0, 0)


@dataclass
class BodyHOG2(_HOG2):
    """HOG² of the depth of the whole body."""

    cells: Cells = 5
    bands: Bands = 24
    weight: Weight = 0.7

    modality = "body-hog2"

    def _build_tiles(self, clip: Clip, crop: ActorCrop) -> Boxes:
        bounds = build_body_grid(clip, crop, self.cells + 1, self.cells + 1)
        return Boxes(np.arange(clip.frames)[:, None, None, None], *bounds, 0, 0)


def compute_overlapping_hog(images: np.ndarray, tiles: Boxes, bins: int) -> np.ndarray:
    """Compute histograms of signed gradient orientations in cells of 2 × 2 tiles.

    scikit-image's HOG has no signed orientations, no overlapping cells and no moving boxes.

    Parameters
    ----------
    images : ndarray of shape (images, height, width)
    tiles : Boxes of shape (..., rows, columns)
    bins : int

    Returns
    -------
    ndarray of shape (..., rows - 1, columns - 1, bins), float32
    """
    table = tiles.build_table(images, margin=1)
    votes = _accumulate_orientations(
        np.array(images, dtype=np.float32, order="C"), table.reshape(-1, 7), bins
    )
    votes = votes.reshape(*table.shape[:-1], bins)
    votes = votes[..., 1:, :, :] + votes[..., :-1, :, :]
    return votes[..., 1:, :] + votes[..., :-1, :]


@njit(cache=True, nogil=True, error_model="numpy")
def _accumulate_orientations(images: np.ndarray, boxes: np.ndarray, bins: int) -> np.ndarray:
    """Sum each box's gradient magnitudes by nearest orientation. `boxes` is sorted by image."""
    _, height, width = images.shape
    votes = np.zeros((len(boxes), bins), dtype=np.float32)
    lengths = np.zeros((height, width), dtype=np.float32)
    directions = np.zeros((height, width), dtype=np.uint8)
    current_frame = -1
    for box in range(len(boxes)):
        frame, top, bottom, left, right, _, _ = boxes[box]
        if frame != current_frame:
            current_frame = frame
            for row in range(1, height - 1):
                for column in range(1, width - 1):
                    dx = images[frame, row, column + 1] - images[frame, row, column - 1]
                    dy = images[frame, row + 1, column] - images[frame, row - 1, column]
                    lengths[row, column] = np.sqrt(dx * dx + dy * dy)
                    if lengths[row, column] > 0:
                        turns = np.arctan2(dy, dx) / (2 * np.pi) + 1
                        directions[row, column] = int(turns * bins + 0.5) % bins
        for row in range(top, bottom):
            for column in range(left, right):
                if lengths[row, column] > 0:
                    votes[box, directions[row, column]] += lengths[row, column]
    return votes
