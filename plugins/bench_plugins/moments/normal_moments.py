"""Second moments of 4D surface normals, over the body and at the hands and head."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from bench_core import Clip, Feature, Layout
from bench_plugins.features.normals import FACING_VERTICES, compute_normal_histograms
from bench_plugins.moments.compression import BlockEncoder, pack_descriptor
from bench_plugins.moments.pooling import (
    build_directions,
    compute_moment_power,
    make_isotropic_scaler,
    normalize_vectors,
)
from bench_plugins.preprocessing.boxes import Boxes, Cell, Reach, make_joint_boxes
from bench_plugins.preprocessing.scaling import ModalityScaler, Weight
from bench_plugins.preprocessing.timeseries import build_soft_windows

# Second moments square the width of a histogram, so the 75 vertices are merged into 12 bins.
_VERTEX_TO_BIN = np.maximum(FACING_VERTICES[:, :3] @ build_directions(12) - 0.5, 0)
#: The upper triangle of the moments of 12 bins in 3 × 3 cells.
_REGION_WIDTH = 108 * 109 // 2
# The box around the body, in metres: its side, and how far its centre is above the spine.
_GRID_SIDE, _GRID_OFFSET = 1.9, 0.2
_FINE_GRID = 9


@dataclass
class _NormalFeature(Feature):
    needs = ("depth", "3d")
    encoder_options = ("weight",)
    regions: ClassVar[tuple[str, ...]] = ("body",)

    frames: Annotated[int, Field(ge=1, le=256, description="Maximum number of frames read.")] = 40
    weight: Weight = 1.0
    compact: Annotated[
        bool, Field(description="Cache in float16, and compress the columns of large datasets.")
    ] = False

    @abstractmethod
    def _compute_moments(self, clip: Clip) -> np.ndarray:
        """Return the (regions × _REGION_WIDTH,) descriptor."""

    def describe(self, clip: Clip) -> np.ndarray:
        moments = self._compute_moments(clip)
        return pack_descriptor(moments) if self.compact else moments

    def encoder(self) -> BlockEncoder | ModalityScaler:
        if not self.compact:
            return make_isotropic_scaler(self.weight)
        count = len(self.regions)
        return BlockEncoder([_REGION_WIDTH] * count, [self.weight / count**0.5] * count)

    def layout(self, joints: Sequence[str], columns: int) -> Layout:
        return Layout.blocks(self.regions, columns, self.modality)

    def _sample_frames(self, clip: Clip) -> np.ndarray:
        return np.unique(np.rint(np.linspace(0, clip.frames - 1, self.frames)).astype(int))

    def _compute_histograms(self, clip: Clip, boxes: Boxes) -> np.ndarray:
        """Return (..., 12) histograms. The gradient scales keep the votes of sensor noise small."""
        options = {"per_pixel": 20, "per_frame": 50, "stride": 2}
        return (
            compute_normal_histograms(clip.depth, boxes, FACING_VERTICES, **options)
            @ _VERTEX_TO_BIN
        )


@dataclass
class BodyNormals(_NormalFeature):
    """The covariance over time of 4D surface normals in nine soft cells that cover the body."""

    modality = "body-normals"

    weight: Weight = 0.7
    before: Annotated[
        int, Field(ge=10, le=5000, description="Depth range in front of the spine, in mm.")
    ] = 1400
    behind: Annotated[
        int, Field(ge=10, le=5000, description="Depth range behind the spine, in mm.")
    ] = 500

    def _compute_moments(self, clip: Clip) -> np.ndarray:
        votes = self._compute_histograms(clip, self._build_body_grid(clip))
        windows = build_soft_windows(_FINE_GRID, 3, 0.5)
        rows = np.moveaxis(windows @ votes, 1, 2)
        series = np.sqrt(windows @ rows).reshape(len(votes), -1)
        # Centring removes the static surfaces: the person's build and the furniture.
        return normalize_vectors(compute_moment_power(series - series.mean(axis=0)), 1)

    def _build_body_grid(self, clip: Clip) -> Boxes:
        """Return a grid of fixed metric size, centred on the spine's median position."""
        distance = max(float(np.median(clip.pose(["spine"])[..., 2])), 0.4)
        column, row = np.median(clip.pose_pixels(["spine"])[:, 0], axis=0)
        edges, scale = (
            np.linspace(-_GRID_SIDE / 2, _GRID_SIDE / 2, _FINE_GRID + 1),
            clip.focal / distance,
        )
        rows = np.rint(row + scale * (edges[:, None] - _GRID_OFFSET))
        columns = np.rint(column + scale * edges)
        return Boxes(
            frame=self._sample_frames(clip)[:, None, None],
            top=rows[:-1],
            bottom=rows[1:],
            left=columns[:-1],
            right=columns[1:],
            near=round(1000 * distance) - self.before,
            far=round(1000 * distance) + self.behind,
        )


@dataclass
class HandNormals(_NormalFeature):
    """Second moments of 4D surface normals around each hand and the head, held objects included."""

    modality = "hand-normals"
    regions = ("head", "left_hand", "right_hand")

    cell: Cell = 24
    reach: Reach = 200

    def _compute_moments(self, clip: Clip) -> np.ndarray:
        names = self.regions
        joint_clip = Clip(clip.pose(names), names, pixels=clip.pose_pixels(names), focal=clip.focal)
        boxes = make_joint_boxes(joint_clip, self._sample_frames(clip), 3, self.cell, self.reach)
        cells = np.sqrt(self._compute_histograms(clip, boxes)).swapaxes(0, 1)
        series = normalize_vectors(cells.reshape(*cells.shape[:2], -1), 1)
        return normalize_vectors(compute_moment_power(series).ravel())
