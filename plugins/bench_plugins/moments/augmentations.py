"""Augmentations of the training clips: the mirror image, and a prefix."""

import math
from copy import replace
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from bench_core import Augmentation, Clip, mirror_joint_name


@dataclass
class Mirror(Augmentation):
    """The clip's mirror image, so that an action is recognised with either hand."""

    def apply(self, clip: Clip) -> Clip:
        order = [
            clip.joints.index(
                mirror_joint_name(joint) if mirror_joint_name(joint) in clip.joints else joint
            )
            for joint in clip.joints
        ]
        positions = clip.positions[:, :, order] * [-1, 1, 1]
        pixels = None
        if clip.pixels is not None:
            pixels = clip.pixels[:, :, order]
            pixels[..., 0] = (clip.depth.shape[2] - 1 if clip.has_depth else 0) - pixels[..., 0]
        return replace(
            clip,
            positions=positions,
            tracked=clip.tracked[:, :, order],
            pixels=pixels,
            depth=(lambda: clip.depth[:, :, ::-1]) if clip.has_depth else None,
        )


@dataclass
class Prefix(Augmentation):
    """The first part of the clip, so that an action is recognised before it ends."""

    progress: Annotated[float, Field(gt=0, lt=1, description="Fraction of frames kept.")] = 0.5

    def apply(self, clip: Clip) -> Clip:
        # Rounding first keeps 0.28 × 25 from rounding up to 8 frames.
        return clip.cut(max(1, math.ceil(round(self.progress * clip.frames, 6))))
