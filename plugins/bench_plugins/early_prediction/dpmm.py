"""Depth patch motion maps: what changes around each joint, seen from the front, side and top."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numba import njit
from pydantic import Field

from bench_core import Clip, Feature, Layout
from bench_plugins.early_prediction.prefix import CITATION, JOINTS, is_pose_prefix
from bench_plugins.preprocessing.scaling import ModalityScaler
from bench_plugins.preprocessing.timeseries import compute_fourier_pyramid

#: A cube is sampled this many times along each edge, so a line of a side view is one uint32.
SAMPLES = 32
#: The front view's gray levels between the near face of the cube and the far one.
GRAY_LEVELS = 256


@dataclass
class DPMM(Feature):
    """Frame differences in a cube around each joint, on three views, averaged over time.

    Both frames of a difference are cropped at the same location, so a static background cancels.
    """

    size: Annotated[float, Field(ge=50, le=3000, description="the cube's edge in mm")] = 480.0
    cells: Annotated[Literal[2, 4, 8, 16], Field(description="a map's side after downsampling")] = 4
    signed: Annotated[
        bool, Field(description="keep signed differences beside the paper's absolute ones")
    ] = True
    levels: Annotated[
        int, Field(ge=1, le=4, description="of the temporal pyramid; the paper has 1")
    ] = 2
    weight: Annotated[
        float, Field(gt=0, description="the length of an encoded row; PRJO's is 1")
    ] = 0.6

    needs = ("depth", "3d")
    modality = "dpmm"
    encoder_options = ("weight",)
    citation = CITATION

    def describe(self, clip: Clip) -> np.ndarray:
        return self._pool_changes(self.compute_changes(clip))

    def describe_prefixes(self, clip: Clip, lengths: Sequence[int]) -> list[np.ndarray]:
        changes = self.compute_changes(clip)
        return [
            self._pool_changes(changes[:length])
            if is_pose_prefix(clip, length)
            else self.describe(clip.cut(length))
            for length in lengths
        ]

    def follow(self) -> Callable[[Clip], np.ndarray]:
        previous_cubes = np.empty((0, len(JOINTS), 4), dtype=np.float32)
        previous_changes = self._allocate_changes(0)

        def describe(window: Clip) -> np.ndarray:
            nonlocal previous_cubes, previous_changes
            cubes, changes = self.locate_cubes(window), self._allocate_changes(window.frames)
            stale = np.ones(window.frames, dtype=bool)
            if 2 < window.frames <= len(previous_cubes) + 1:
                # An older frame's cubes can move too, when a gap is filled or the actor changes.
                overlap = window.frames - 2
                changes[1:-1] = previous_changes[-overlap:]
                stale[1:-1] = (cubes[1:-1] != previous_cubes[-overlap:]).any(axis=(1, 2))
            _compare_frames(window.depth, cubes, stale, self.size, changes)
            previous_cubes, previous_changes = cubes, changes
            return self._pool_changes(changes)

        return describe

    def locate_cubes(self, clip: Clip) -> np.ndarray:
        """Return (frames, joints, 4): column, row, pixels per sample and mm; 0 with no actor."""
        cubes = np.empty((clip.frames, len(JOINTS), 4), dtype=np.float32)
        cubes[..., :2] = clip.pose_pixels(JOINTS)
        cubes[..., 3] = clip.pose(JOINTS)[..., 2] * 1000
        cubes[..., 2] = self.size / SAMPLES * clip.focal / np.maximum(cubes[..., 3], 1)
        cubes[~clip.tracked[clip.actor].any(axis=1)] = 0
        return cubes

    def compute_changes(self, clip: Clip) -> np.ndarray:
        """Return (frames, joints, absolute and signed, 3 views, cells, cells) differences."""
        changes, frame_mask = self._allocate_changes(clip.frames), np.ones(clip.frames, dtype=bool)
        _compare_frames(clip.depth, self.locate_cubes(clip), frame_mask, self.size, changes)
        return changes

    def encoder(self) -> ModalityScaler:
        # Standardising columns would magnify the noise at the edges of a static body.
        return ModalityScaler(power=0.75, damping=100, weight=self.weight)

    def layout(self, joints: Sequence[str], columns: int) -> Layout:
        return Layout.blocks(JOINTS, columns, self.modality)

    def _allocate_changes(self, frame_count: int) -> np.ndarray:
        shape = (frame_count, len(JOINTS), 1 + self.signed, 3, self.cells, self.cells)
        return np.zeros(shape, dtype=np.float32)

    def _pool_changes(self, changes: np.ndarray) -> np.ndarray:
        return compute_fourier_pyramid(changes, self.levels, coefficients=1).ravel()


@njit(cache=True, nogil=True)
def _compare_frames(
    depth: np.ndarray, cubes: np.ndarray, frame_mask: np.ndarray, size: float, changes: np.ndarray
) -> None:
    """Set `changes` where `frame_mask` is true, except for the first frame."""
    lines = np.empty((2, SAMPLES), dtype=np.uint32)
    inside = np.empty((2, SAMPLES), dtype=np.uint16)
    patch = np.empty((SAMPLES, SAMPLES), dtype=np.uint16)
    fronts = np.empty((2, SAMPLES, SAMPLES), dtype=np.int32)
    bitmasks = np.empty((2, 2, SAMPLES), dtype=np.uint32)
    sums = np.empty((2, SAMPLES), dtype=np.int32)
    scale = np.float32(GRAY_LEVELS / size)
    for frame in range(1, len(depth)):
        if not frame_mask[frame]:
            continue
        for joint in range(cubes.shape[1]):
            cube, out = cubes[frame, joint], changes[frame, joint]
            out.fill(0)
            if cube[3] <= 0:
                continue
            _sample_lines(cube[1], cube[2], depth.shape[1], lines[0], inside[0])
            _sample_lines(cube[0], cube[2], depth.shape[2], lines[1], inside[1])
            for current in range(2):
                _extract_patch(depth[frame - 1 + current], lines, inside, patch)
                _project_patch(
                    patch, cube[3] - np.float32(size / 2), scale, fronts[current], bitmasks[current]
                )
            _add_front(fronts, sums, out)
            _add_side_and_top(bitmasks, out)


@njit(cache=True, nogil=True)
def _sample_lines(
    center: float, spacing: float, limit: int, lines: np.ndarray, inside: np.ndarray
) -> None:
    """Set each sample's nearest row or column, and whether it is inside the image."""
    for i in range(SAMPLES):
        line = np.floor(center + (i - (SAMPLES - 1) / 2) * spacing + 0.5)
        inside[i] = 0 <= line < limit
        lines[i] = line if inside[i] else 0


@njit(cache=True, nogil=True)
def _extract_patch(
    image: np.ndarray, lines: np.ndarray, inside: np.ndarray, patch: np.ndarray
) -> None:
    for i in range(SAMPLES):
        for k in range(SAMPLES):
            patch[i, k] = image[lines[0, i], lines[1, k]]
    if inside[0, 0] and inside[0, -1] and inside[1, 0] and inside[1, -1]:
        return
    for i in range(SAMPLES):
        for k in range(SAMPLES):
            patch[i, k] *= inside[0, i] * inside[1, k]


@njit(cache=True, nogil=True)
def _project_patch(
    patch: np.ndarray, near: float, scale: float, front: np.ndarray, bitmasks: np.ndarray
) -> None:
    """Set the front view's gray levels, and a bitmask of depth steps per row and column."""
    f, u = np.float32, np.uint32
    bitmasks.fill(0)
    for i in range(SAMPLES):
        side = u(0)
        for k in range(patch.shape[1]):
            depth = (f(patch[i, k]) - near) * scale if patch[i, k] else f(GRAY_LEVELS)
            gray = np.int32(min(max(depth, f(0)), f(GRAY_LEVELS)))
            front[i, k] = GRAY_LEVELS - gray
            within = u((depth >= 0) & (depth < GRAY_LEVELS))
            bit = u(within << (u(gray) // u(GRAY_LEVELS // SAMPLES) & u(SAMPLES - 1)))
            side = u(side | bit)
            bitmasks[1, k] |= bit
        bitmasks[0, i] = side


@njit(cache=True, nogil=True)
def _add_front(fronts: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    cells = out.shape[-1]
    block = SAMPLES // cells
    for row in range(cells):
        sums.fill(0)
        for i in range(row * block, (row + 1) * block):
            for k in range(fronts.shape[2]):
                change = np.int32(fronts[1, i, k] - fronts[0, i, k])
                sums[0, k] += abs(change)
                sums[1, k] += change
        for channel in range(len(out)):
            for column in range(cells):
                total = 0
                for k in range(column * block, (column + 1) * block):
                    total += sums[channel, k]
                out[channel, 0, row, column] = total / GRAY_LEVELS


@njit(cache=True, nogil=True)
def _add_side_and_top(bitmasks: np.ndarray, out: np.ndarray) -> None:
    """Count the bits that were set or cleared. Maps are (image row or column, depth step)."""
    cells = out.shape[-1]
    block = SAMPLES // cells
    for view in range(2):
        for line in range(cells):
            for step in range(cells):
                mask = ((1 << block) - 1) << (step * block)
                set_count = cleared_count = 0
                for i in range(line * block, (line + 1) * block):
                    before, current = bitmasks[0, view, i] & mask, bitmasks[1, view, i] & mask
                    set_count += _count_bits(current & ~before)
                    cleared_count += _count_bits(before & ~current)
                out[0, 1 + view, line, step] = set_count + cleared_count
                if len(out) > 1:
                    out[1, 1 + view, line, step] = set_count - cleared_count


@njit(cache=True, nogil=True)
def _count_bits(bitmask: int) -> int:
    count = 0
    while bitmask:  # compiles to one instruction
        bitmask &= bitmask - 1
        count += 1
    return count
