"""Faults of timing. The depth video, if there is one, follows the skeleton."""

from copy import replace

import numpy as np

from bench_core import MAX_FRAMES, Clip, Perturbation


class FrameDrop(Perturbation):
    """Random frames are lost: nobody is tracked in them, and the last depth image is repeated."""

    strengths = (20, 40, 60)
    unit = "% of frames"

    def apply(self, clip: Clip, strength: float, random: np.random.Generator) -> Clip:
        draws = random.random(clip.frames)
        is_kept = (draws >= strength / 100) | (draws == draws.max())
        frames = np.where(is_kept, np.arange(clip.frames), is_kept.argmax())
        repeated = _select_frames(clip, np.maximum.accumulate(frames))
        return replace(repeated, tracked=repeated.tracked & is_kept[:, None])


class LowFrameRate(Perturbation):
    """Only every second, third or sixth frame is new: 15, 10 and 5 frames a second from 30."""

    strengths = (1, 2, 5)
    unit = "frames repeated"

    def apply(self, clip: Clip, strength: float, random: np.random.Generator) -> Clip:
        stride = int(strength) + 1
        return _select_frames(clip, np.arange(clip.frames) // stride * stride)


class Speed(Perturbation):
    """The action is faster or slower, by less than would turn a slow class into a fast one."""

    strengths = (10, 20, 35)
    unit = "%"

    def apply(self, clip: Clip, strength: float, random: np.random.Generator) -> Clip:
        factor = (1 + strength / 100) ** random.choice([-1, 1])
        frame_count = int(np.clip(round(clip.frames * factor), 1, MAX_FRAMES))
        return _select_frames(clip, np.linspace(0, clip.frames - 1, frame_count).round())


class LooseBoundaries(Perturbation):
    """Each end of the clip moves inwards, or outwards over a held pose, by up to this much."""

    strengths = (10, 20, 30)
    unit = "% of frames"

    def apply(self, clip: Clip, strength: float, random: np.random.Generator) -> Clip:
        start, end = (random.uniform(-1, 1, 2) * clip.frames * strength / 100).astype(int)
        frames = np.arange(start, clip.frames + end)[:MAX_FRAMES]
        return _select_frames(clip, frames.clip(0, clip.frames - 1))


def _select_frames(clip: Clip, frames: np.ndarray) -> Clip:
    indices = frames.astype(int)
    return replace(
        clip,
        positions=clip.positions[:, indices],
        tracked=clip.tracked[:, indices],
        pixels=None if clip.pixels is None else clip.pixels[:, indices],
        depth=(lambda: clip.depth[indices]) if clip.has_depth else None,
    )
