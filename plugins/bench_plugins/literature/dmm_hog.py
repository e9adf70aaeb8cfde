"""DMM-HOG: depth motion maps of the front, side and top views."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bench_core import Clip, Feature
from bench_plugins.literature.actor_crop import ActorCrop, crop_actor, find_bounding_box
from bench_plugins.literature.common import scale_to_unit_norm


@dataclass
class DMMHOG(Feature):
    """Histograms of oriented gradients of three depth motion maps, each cropped to its motion."""

    threshold: Annotated[
        float, Field(ge=0, description="Minimum change of depth that is motion, in mm.")
    ] = 150.0
    step: Annotated[
        int, Field(ge=1, description="Depth per pixel of the side and top views, in mm.")
    ] = 15
    rows: Annotated[int, Field(ge=2, le=64, description="Rows of HOG cells in a map.")] = 23
    columns: Annotated[int, Field(ge=2, le=64, description="Columns of HOG cells in a map.")] = 10
    bins: Annotated[int, Field(ge=2, le=36, description="Orientations in a half circle.")] = 8

    needs = ("depth",)
    modality = "dmm-hog"
    citation = "Yang, Zhang, Tian, ACM Multimedia 2012"

    def describe(self, clip: Clip) -> np.ndarray:
        from skimage.feature import hog
        from skimage.transform import resize

        histograms = []
        for counts in compute_motion_maps(crop_actor(clip), self.threshold, self.step):
            image = counts[find_bounding_box(counts)] / max(counts.max(), 1)
            image = resize(image, (8 * self.rows, 8 * self.columns), anti_aliasing=True)
            histograms.append(hog(image, self.bins, (8, 8), (2, 2), "L2-Hys"))
        return scale_to_unit_norm(np.concatenate(histograms)).astype(np.float32)


def compute_motion_maps(crop: ActorCrop, threshold: float, step: int) -> list[np.ndarray]:
    """Count the frames in which each pixel changes, in three views.

    Parameters
    ----------
    crop : ActorCrop
    threshold : float
        Minimum change of depth in the front view, in mm.
    step : int
        Thickness of a depth layer, in mm.

    Returns
    -------
    list of ndarray
        The front (rows, columns), side (rows, layers) and top (layers, columns) maps.
    """
    frame_count, height, width = crop.depth.shape
    layer_count = (crop.far - crop.near) // step + 1
    side = np.zeros((frame_count, height, layer_count), dtype=bool)
    top = np.zeros((frame_count, layer_count, width), dtype=bool)
    frame, row, column = np.nonzero(crop.depth)
    layer = (crop.depth[frame, row, column].astype(np.int32) - crop.near) // step
    side[frame, row, layer] = top[frame, layer, column] = True
    front = np.abs(np.diff(crop.depth.astype(np.int32), axis=0)) > threshold
    return [changes.sum(axis=0) for changes in (front, np.diff(side, axis=0), np.diff(top, axis=0))]
