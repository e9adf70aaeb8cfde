"""HON4D: the orientations of the surface that a depth video sweeps through space and time."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bench_core import Clip, Feature
from bench_plugins.features.normals import compute_normal_histograms
from bench_plugins.literature.actor_crop import build_body_grid, crop_actor
from bench_plugins.preprocessing.boxes import Boxes
from bench_plugins.preprocessing.scaling import ModalityScaler


@dataclass
class GlobalHON4D(Feature):
    """Histograms of 4D surface normals on a grid over the whole body and the whole clip."""

    rows: Annotated[int, Field(ge=1, le=16, description="Rows of cells.")] = 4
    columns: Annotated[int, Field(ge=1, le=16, description="Columns of cells.")] = 3
    stretches: Annotated[int, Field(ge=1, le=16, description="Cells along the time axis.")] = 3
    per_pixel: Annotated[
        float, Field(gt=0, description="Spatial gradient unit, in mm per pixel.")
    ] = 20.0
    per_frame: Annotated[
        float, Field(gt=0, description="Temporal gradient unit, in mm per frame.")
    ] = 40.0
    stride: Annotated[int, Field(ge=1, le=8, description="Pixels between sampled normals.")] = 1

    needs = ("depth",)
    modality = "hon4d"
    citation = "Oreifej, Liu, CVPR 2013"

    def describe(self, clip: Clip) -> np.ndarray:
        """Return flattened (stretches, rows, columns, 120) fractions of the votes."""
        crop = crop_actor(clip)
        bounds = build_body_grid(clip, crop, self.rows, self.columns)
        boxes = Boxes(
            np.arange(clip.frames)[:, None, None], *bounds, crop.near, crop.background_depth
        )
        votes = compute_normal_histograms(
            crop.depth,
            boxes,
            per_pixel=self.per_pixel,
            per_frame=self.per_frame,
            stride=self.stride,
        )
        # Repeating each frame makes any frame count divisible by `stretches`.
        cells = votes.repeat(self.stretches, axis=0).reshape(self.stretches, clip.frames, -1)
        return cells.sum(axis=1).ravel() / (cells.sum() or 1)

    def encoder(self) -> ModalityScaler:
        return ModalityScaler()
