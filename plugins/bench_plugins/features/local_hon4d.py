"""Histograms of 4D normals around each joint, coded on a codebook and pooled over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from sklearn.pipeline import Pipeline, make_pipeline

from bench_core import Clip, Feature, Layout
from bench_plugins.features.llc import PooledLLC
from bench_plugins.features.normals import FACING_VERTICES, compute_normal_histograms
from bench_plugins.preprocessing.boxes import Cell, Grid, Reach, make_joint_boxes
from bench_plugins.preprocessing.motion_resampling import Levels, Pace, sample_frames_by_motion
from bench_plugins.preprocessing.scaling import ModalityScaler, Weight

_SAMPLES_PER_SIDE = 8
_NORM_EPSILON = 1e-3


@dataclass
class LocalHON4D(Feature):
    """Histograms of 4D surface normals around each joint, LLC-coded and max-pooled over time."""

    needs = ("depth", "3d")
    modality = "hon4d"
    encoder_options = ("words", "neighbours", "levels", "weight")
    citation = (
        "Oreifej and Liu, HON4D: histogram of oriented 4D normals for activity recognition from "
        "depth sequences, CVPR 2013"
    )

    grid: Grid = 2
    cell: Cell = 36
    reach: Reach = 200
    frames: Annotated[
        int | None, Field(ge=1, le=1000, description="Frames sampled per clip; null for all.")
    ] = 32
    pace: Pace = 0.8
    centring: Annotated[
        float, Field(ge=0, le=1, description="The fraction of the mean histogram to subtract.")
    ] = 0.7
    words: Annotated[int, Field(ge=1, le=1000, description="Codewords per joint.")] = 100
    neighbours: Annotated[int, Field(ge=1, le=50, description="Codewords per frame.")] = 5
    levels: Levels = 3
    weight: Weight = 1.0

    @property
    def stride(self) -> int:
        """Pixels between the normals that vote."""
        return max(1, round(self.cell / _SAMPLES_PER_SIDE))

    def describe(self, clip: Clip) -> np.ndarray:
        """Return (frames, joints, grid² × 75) int8 histograms, each joint's with norm 127."""
        frames, repeats = np.unique(
            sample_frames_by_motion(clip, self.pace, self.frames), return_inverse=True
        )
        boxes = make_joint_boxes(clip, frames, self.grid, self.cell, self.reach)
        cells = np.sqrt(
            compute_normal_histograms(clip.depth, boxes, FACING_VERTICES, stride=self.stride)
        )
        # Normalize each cell; the added 1 keeps nearly empty cells small.
        cells /= _compute_norms(cells) + 1
        values = cells.reshape(len(frames), len(clip.joints), -1)[repeats]
        values /= _compute_norms(values) + _NORM_EPSILON
        # The temporal mean mostly encodes body shape. A part is kept, as it shows a held object.
        values -= self.centring * values.mean(axis=0)
        values *= 127 / (_compute_norms(values) + _NORM_EPSILON)
        return np.rint(values).astype(np.int8)

    def encoder(self) -> Pipeline:
        return make_pipeline(
            PooledLLC(self.words, self.neighbours, self.levels),
            ModalityScaler(power=1, damping=10, weight=self.weight),
        )

    def layout(self, joints: Sequence[str], columns: int) -> Layout:
        return Layout.blocks(joints, columns, self.modality)


def _compute_norms(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))[..., None]
