"""Faults of the depth video. They leave the skeleton's positions unchanged."""

from abc import abstractmethod
from copy import replace

import numpy as np

from bench_core import Clip, Perturbation
from bench_plugins.perturbations.projection import shift_pixels

_HOLE_PIXELS = 4
_OCCLUDER_LEAD_MILLIMETRES = 500


class _DepthPerturbation(Perturbation):
    needs = ("depth",)
    changes_skeleton = False

    def apply(self, clip: Clip, strength: float, random: np.random.Generator) -> Clip:
        if not (clip.has_depth and strength):
            return clip
        return replace(clip, depth=self._corrupt_depth(clip, strength, random))

    @abstractmethod
    def _corrupt_depth(
        self, clip: Clip, strength: float, random: np.random.Generator
    ) -> np.ndarray:
        """Return a new (frames, rows, columns) video in millimetres."""


class DepthNoise(_DepthPerturbation):
    """Gaussian noise on each reading."""

    strengths = (10, 20, 40)
    unit = "mm"

    def _corrupt_depth(
        self, clip: Clip, strength: float, random: np.random.Generator
    ) -> np.ndarray:
        depth = clip.depth.copy()
        has_reading = depth > 0
        readings = depth[has_reading]
        noisy = readings + strength * random.standard_normal(len(readings), dtype=np.float32)
        depth[has_reading] = noisy.round().clip(1, np.iinfo(np.uint16).max)
        return depth


class DepthHoles(_DepthPerturbation):
    """Random blocks of 4 × 4 pixels have no reading, anew in each frame."""

    strengths = (5, 15, 30)
    unit = "% of pixels"

    def _corrupt_depth(
        self, clip: Clip, strength: float, random: np.random.Generator
    ) -> np.ndarray:
        frames, rows, columns = clip.depth.shape
        grid = frames, -(-rows // _HOLE_PIXELS), -(-columns // _HOLE_PIXELS)
        is_kept = random.random(grid, dtype=np.float32) >= strength / 100
        is_kept = is_kept.repeat(_HOLE_PIXELS, axis=1).repeat(_HOLE_PIXELS, axis=2)
        return clip.depth * is_kept[:, :rows, :columns]


class DepthOcclusion(_DepthPerturbation):
    """A flat object half a metre before the actor covers them from the left, right or below."""

    strengths = (10, 25, 40)
    unit = "% of the body's extent"

    def _corrupt_depth(
        self, clip: Clip, strength: float, random: np.random.Generator
    ) -> np.ndarray:
        pixels = clip.pose_pixels()
        low, high = np.median(pixels.min(axis=1), axis=0), np.median(pixels.max(axis=1), axis=0)
        covered = (high - low) * strength / 100
        rows, columns = np.indices(clip.depth.shape[1:])
        regions = (
            columns < low[0] + covered[0],
            columns > high[0] - covered[0],
            rows > high[1] - covered[1],
        )
        readings = clip.depth[0][clip.depth[0] > 0]
        distance = np.median(readings) if clip.planar and readings.size else None
        distance = distance or 1000 * np.median(clip.pose()[..., 2])
        occluder = np.uint16(max(distance - _OCCLUDER_LEAD_MILLIMETRES, 1))
        is_behind = (clip.depth == 0) | (clip.depth > occluder)
        return np.where(regions[random.integers(len(regions))] & is_behind, occluder, clip.depth)


class SkeletonDrift(Perturbation):
    """The skeleton slides off the body in the image, reaching this distance in the last frame."""

    strengths = (0.05, 0.1, 0.2)
    unit = "m"
    needs = ("depth", "3d")
    changes_skeleton = False

    def apply(self, clip: Clip, strength: float, random: np.random.Generator) -> Clip:
        angle = random.uniform(0, 2 * np.pi)
        distances = strength * np.arange(1, clip.frames + 1) / clip.frames
        offsets = distances[:, None, None] * [np.cos(angle), np.sin(angle), 0]
        return replace(clip, pixels=shift_pixels(clip, offsets))
