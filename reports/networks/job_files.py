"""The files that carry a training to a GPU machine. Only NumPy is needed to read them."""

import bz2
import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench_plugins.networks.training.config import InputShape, TrainingConfig, TrainingData

#: Coordinates are rounded to this many metres, which makes the files a sixth of the size.
RESOLUTION = 0.001


def name_clips(clips: Sequence[np.ndarray]) -> str:
    """Return a file name that depends on the content of the (frames, values) arrays."""
    digest = hashlib.sha256()
    for array in _encode_clips(clips).values():
        digest.update(array.tobytes())
    return f"{digest.hexdigest()[:16]}.npz.bz2"


def write_clips(directory: Path, clips: Sequence[np.ndarray]) -> str:
    """Write the clips unless they are there already, and return the file's name."""
    path = directory / name_clips(clips)
    if not path.exists():
        buffer = io.BytesIO()
        np.savez(buffer, **_encode_clips(clips))
        path.write_bytes(bz2.compress(buffer.getvalue()))
    return path.name


def _encode_clips(clips: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    frames = np.rint(np.concatenate(clips) / RESOLUTION).astype(np.int32)
    differences = np.diff(frames, axis=0, prepend=np.zeros_like(frames[:1])).T
    dtype = np.int16 if np.abs(differences).max() < 2**15 else np.int32
    lengths = np.array([len(clip) for clip in clips])
    return {"differences": differences.astype(dtype, order="C"), "lengths": lengths}


@cache
def read_clips(path: Path) -> list[np.ndarray]:
    arrays = np.load(io.BytesIO(bz2.decompress(path.read_bytes())))
    frames = (arrays["differences"].cumsum(axis=1).T * RESOLUTION).astype(np.float32, order="C")
    return np.split(frames, arrays["lengths"].cumsum()[:-1])


def iter_trials(
    path: Path,
) -> Iterator[tuple[dict[str, Any], TrainingConfig, TrainingData, list[np.ndarray]]]:
    """Yield each trial of a job file, with its config, its training data and all clips."""
    job = json.loads(path.read_text())
    clips = read_clips(path.parent / job["clips"])
    for trial in job["trials"]:
        labels = np.array(trial["labels"])
        train_clips = [clips[index] for index in trial["train"]]
        shape = InputShape(**trial["shape"])
        data = TrainingData(train_clips, labels, shape, np.arange(len(labels)))
        yield trial, TrainingConfig(**trial["config"]), data, clips
