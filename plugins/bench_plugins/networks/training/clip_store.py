"""Clips of different lengths as tensors on the training device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

#: A larger set of clips is read again for every chunk of batches, if training is on the CPU.
MAX_HOST_BYTES = 512 * 2**20
_MAX_GPU_MEMORY_FRACTION = 0.25
_CLIPS_PER_READ = 256


class PackedClips(NamedTuple):
    """Clips joined end to end."""

    frames: Tensor  # (frames of all clips, values) float32
    starts: Tensor  # (clips,) indices into `frames`
    lengths: Tensor  # (clips,)


def pack_clips(clips: Sequence[np.ndarray], device: torch.device) -> PackedClips:
    """Join (frames, values) arrays on a device."""
    frames = torch.from_numpy(np.concatenate(clips, dtype=np.float32)).to(device)
    lengths = torch.tensor([len(clip) for clip in clips], device=device)
    return PackedClips(frames, lengths.cumsum(0) - lengths, lengths)


class ClipStore:
    """Keeps the clips on the device if they fit, and otherwise reads them on demand.

    Parameters
    ----------
    clips : sequence of arrays of shape (frames, values)
        May load lazily. Only a few hundred clips are in host memory at a time, unless all fit.
    device : torch.device
    """

    def __init__(self, clips: Sequence[np.ndarray], device: torch.device) -> None:
        self._clips, self._device = clips, device
        self._resident = self._load_all()

    def get_clips(self, indices: Tensor) -> PackedClips:
        """Get the clips with these indices, a 1D tensor on the device."""
        if self._resident is None:
            return self._read_clips(indices.tolist())
        frames, starts, lengths = self._resident
        return PackedClips(frames, starts[indices], lengths[indices])

    def _read_clips(self, indices: Sequence[int]) -> PackedClips:
        return pack_clips([self._clips[index] for index in indices], self._device)

    def _load_all(self) -> PackedClips | None:
        available_bytes: float = MAX_HOST_BYTES
        if self._device.type == "cuda":
            available_bytes = _MAX_GPU_MEMORY_FRACTION * torch.cuda.mem_get_info(self._device)[0]
        parts = []
        for indices in torch.arange(len(self._clips)).split(_CLIPS_PER_READ):
            parts.append(self._read_clips(indices.tolist()))
            available_bytes -= parts[-1].frames.nbytes
            if available_bytes < 0:
                return None
        lengths = torch.cat([part.lengths for part in parts])
        frames = torch.cat([part.frames for part in parts])
        return PackedClips(frames, lengths.cumsum(0) - lengths, lengths)
