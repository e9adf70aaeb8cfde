"""From clips to a network's input: frame sampling, augmentation, scaling and streams.

Every operation acts on many clips at once, on the training device.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from bench_plugins.networks.training.clip_store import PackedClips
from bench_plugins.networks.training.config import InputShape, TrainingConfig

#: A coordinate that hardly moves is scaled as if it had this fraction of the mean deviation.
_MIN_RELATIVE_DEVIATION = 0.25


class InputTransform(nn.Module):
    """Turns packed clips into an (N, C, T, V, M) tensor.

    The buffers `mean` and `deviation`, of shape (M, V, C), hold the "standard" scaling.
    """

    def __init__(self, config: TrainingConfig, shape: InputShape) -> None:
        super().__init__()
        self.config = config
        self.frame_shape = shape.person_count, shape.joint_count, shape.channel_count
        parents = torch.arange(shape.joint_count)
        for parent, child in shape.bones:
            parents[child] = parent
        self.register_buffer("parents", parents, persistent=False)
        self.register_buffer("mean", torch.zeros(self.frame_shape))
        self.register_buffer("deviation", torch.ones(self.frame_shape))

    def fit_scaling(self, chunks: Iterable[PackedClips]) -> None:
        """Measure the mean and deviation of each input value on training clips."""
        frame_count = 0
        sums = torch.zeros(2, *self.frame_shape, dtype=torch.float64)
        for clips in chunks:
            frames = self._compute_stream(self._sample_frames(clips, None)).flatten(0, 1)
            sums += torch.stack([frames.sum(dim=0), frames.square().sum(dim=0)]).cpu()
            frame_count += len(frames)
        mean, mean_square = sums / frame_count
        deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
        self.mean.copy_(mean)
        self.deviation.copy_(deviation.clamp(min=_MIN_RELATIVE_DEVIATION * deviation.mean() or 1))

    def forward(self, clips: PackedClips, generator: torch.Generator | None = None) -> Tensor:
        """Transform the clips, with augmentation if there is a random number `generator`."""
        x = self._sample_frames(clips, generator)  # (N, T, M, V, C) until the last line
        if generator is not None:
            x = self._augment_clips(x, generator)
        if self.config.scaling == "range":
            x = _scale_to_range(x)
        x = self._compute_stream(x)
        if self.config.scaling == "standard":
            x = (x - self.mean) / self.deviation
        return x.permute(0, 4, 1, 3, 2).contiguous()

    def _sample_frames(self, clips: PackedClips, generator: torch.Generator | None) -> Tensor:
        config, last = self.config, clips.lengths[:, None] - 1
        times = torch.linspace(0, 1, config.frames, device=last.device)
        if config.sampling == "random":
            if generator is None:
                indices = (times * last).round()
            else:
                draws = _draw_uniform(generator, len(last), config.frames)
                indices = (draws.sort(dim=1).values * (last + 1)).floor()
            frames = self._gather_frames(clips, indices.long())
        else:
            if generator is not None:
                length, offset = _draw_uniform(generator, 2, len(last), 1)
                fraction = config.min_crop + (1 - config.min_crop) * length
                times = offset * (1 - fraction) + fraction * times
            positions = times * last
            before = positions.long()
            frames = torch.lerp(
                self._gather_frames(clips, before),
                self._gather_frames(clips, before + 1),
                (positions - before).unsqueeze(-1),
            )
        return frames.unflatten(2, self.frame_shape)

    def _gather_frames(self, clips: PackedClips, indices: Tensor) -> Tensor:
        """Look up (clips, frames) indices. One that is outside its clip gets the nearest frame."""

        def clamp_indices(indices: Tensor) -> Tensor:
            return indices.clamp(min=0).minimum(clips.lengths[:, None] - 1)

        def get_frames(offset: int) -> Tensor:
            return clips.frames[clips.starts[:, None] + clamp_indices(indices + offset)]

        if not self.config.median_filter:
            return get_frames(0)
        indices = clamp_indices(indices)
        before, after = get_frames(-1), get_frames(1)
        return get_frames(0).clamp(before.minimum(after), before.maximum(after))

    def _augment_clips(self, x: Tensor, generator: torch.Generator) -> Tensor:
        config, clip_count, channel_count = self.config, len(x), x.shape[-1]
        if config.swap_people and x.shape[2] > 1:
            x = torch.where(_draw_uniform(generator, clip_count, 1, 1, 1, 1) < 0.5, x.flip(2), x)
        identity = torch.eye(channel_count, device=x.device).repeat(clip_count, 1, 1)
        shear = torch.randn(identity.shape, generator=generator, device=x.device)
        scale = 1 + config.scale_jitter * (2 * _draw_uniform(generator, clip_count, 1, 1) - 1)
        matrices = scale * (identity + config.shear * shear)
        for degrees, (first, second) in zip(config.rotation, [(1, 2), (2, 0), (0, 1)], strict=True):
            if degrees and max(first, second) < channel_count:  # 2D turns only about z
                angles = math.radians(degrees) * (2 * _draw_uniform(generator, clip_count) - 1)
                rotation = identity.clone()
                rotation[:, first, first] = rotation[:, second, second] = angles.cos()
                rotation[:, first, second] = angles.sin()
                rotation[:, second, first] = -angles.sin()
                matrices = matrices @ rotation
        return (x.flatten(1, 3) @ matrices).view(x.shape)

    def _compute_stream(self, x: Tensor) -> Tensor:
        if self.config.stream in ("bone", "bone-motion"):
            x = x - x[:, :, :, self.parents]
        if self.config.stream in ("motion", "bone-motion"):
            x = torch.diff(x, dim=1, append=x[:, -1:])
        return x


def _draw_uniform(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.rand(shape, generator=generator, device=generator.device)


def _scale_to_range(x: Tensor) -> Tensor:
    """Map each axis of each (T, M, V, C) clip to [-1, 1]; a constant axis becomes 0."""
    low, high = x.amin(dim=(1, 2, 3), keepdim=True), x.amax(dim=(1, 2, 3), keepdim=True)
    return (2 * x - low - high) / (high - low).clamp(min=1e-4)
