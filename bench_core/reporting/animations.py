"""Stick-figure animations of misclassified clips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bench_core.analysis.misclassifications import MisclassifiedClip

_SIZE = 120  # pixels, of the square that a stick figure moves in
_FRAME_COUNT = 12


@dataclass(frozen=True)
class SkeletonExcerpt:
    """The poses of one clip: `positions` has shape (people, frames, joints, 2), with y up."""

    positions: np.ndarray
    joints: Sequence[str]
    bones: Sequence[tuple[int, int]]


@dataclass(frozen=True)
class SkeletonAnimation:
    error: MisclassifiedClip
    #: An SVG path for each frame.
    frames: list[str]


def build_animations(
    errors: Sequence[MisclassifiedClip], excerpts: Mapping[str, SkeletonExcerpt]
) -> list[SkeletonAnimation]:
    """Return an animation for each of `errors` that has an excerpt under its clip id."""
    return [
        SkeletonAnimation(error, _draw_frames(excerpts[error.clip.id]))
        for error in errors
        if error.clip.id in excerpts
    ]


def _draw_frames(excerpt: SkeletonExcerpt) -> list[str]:
    """Fit the poses into the square. A skeleton without bones is drawn as dots."""
    frame_indices = np.linspace(0, excerpt.positions.shape[1] - 1, _FRAME_COUNT).round().astype(int)
    points = excerpt.positions[:, frame_indices] * [1, -1]
    low, high = points.min(axis=(0, 1, 2)), points.max(axis=(0, 1, 2))
    scale = 0.84 * _SIZE / ((high - low).max() or 1)
    pixels = np.rint((points - (low + high) / 2) * scale + _SIZE / 2).astype(int)
    segments = excerpt.bones or [(joint, joint) for joint in range(points.shape[2])]
    heads = [index for index, name in enumerate(excerpt.joints) if name == "head"]
    return [
        "".join("M{},{} {},{}".format(*pose[a], *pose[b]) for pose in poses for a, b in segments)
        + "".join("M{},{}a4,4 0 1 1 .1,0".format(*pose[head]) for pose in poses for head in heads)
        for poses in pixels.swapaxes(0, 1).tolist()
    ]
