"""Reads an even sample of a dataset's clips, from which its convention is settled."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bench_core import RawClip
from bench_plugins.datasets.manifest.candidates import Declaration
from bench_plugins.datasets.manifest.convention import Convention
from bench_plugins.datasets.manifest.conversion import get_frame_numbers, select_frames
from bench_plugins.datasets.manifest.entries import MAX_SAMPLES, Entry, sample_evenly
from bench_plugins.datasets.manifest.joint_selection import find_numbered
from bench_plugins.datasets.manifest.pinning import Pinned, resolve_convention
from bench_plugins.datasets.manifest.sources import (
    Source,
    name_file_in_errors,
    read_recordings,
    read_shared_file,
)

_MAX_SAMPLED_FRAMES = 32


class SourceReader:
    """Parses sources for one listing, and keeps the first few, which are also the sample."""

    def __init__(self, joint_counts: tuple[int, ...]) -> None:
        self._joint_counts = joint_counts
        self._recordings: dict[object, Sequence[RawClip]] = {}

    def read_source(self, source: Source) -> Sequence[RawClip]:
        if recordings := self._recordings.get(source.files):
            return recordings
        arguments = source.pose_format, source.files
        if source.frame_numbers:
            recordings = read_recordings(*arguments, source.frame_numbers, self._joint_counts)
        else:
            recordings = read_shared_file(*arguments, self._joint_counts)
        if len(self._recordings) < MAX_SAMPLES:
            self._recordings[source.files] = recordings
        return recordings


def resolve_from_samples(
    entries: Sequence[Entry], reader: SourceReader, declaration: Declaration, pinned: Pinned | None
) -> Convention:
    """Return the convention of the clips in `entries`. An error names a file that shows it."""
    pairs = [(entry, _read_sample(entry, reader)) for entry in sample_evenly(entries)]
    pairs = [pair for pair in pairs if pair[1].values.size] or pairs
    # A file with other joints than most is left out here, and named when it is loaded.
    keys = [len(find_numbered(raw.joints)) or raw.values.shape[2] for _, raw in pairs]
    ((commonest, _),) = Counter(keys).most_common(1)
    pairs = [pair for pair, key in zip(pairs, keys, strict=True) if key == commonest]
    source = pairs[0][0].source
    with name_file_in_errors(source.files[0].parent if source.frame_numbers else source.files[0]):
        return resolve_convention([raw for _, raw in pairs if raw.values.size], declaration, pinned)


def _read_sample(entry: Entry, reader: SourceReader) -> RawClip:
    """Return some of the clip's frames in which somebody is present."""
    raw = reader.read_source(entry.source)[entry.index or 0]
    numbers = get_frame_numbers(raw)
    is_in_clip = (numbers >= (entry.start or -np.inf)) & (numbers <= (entry.end or np.inf))
    is_in_clip = is_in_clip if is_in_clip.any() else ~is_in_clip  # load reports a bad range
    frames = np.array(
        sample_evenly(np.flatnonzero(is_in_clip).tolist(), 8 * _MAX_SAMPLED_FRAMES), int
    )
    with np.errstate(invalid="ignore"):
        frames = frames[(np.abs(raw.values[:, frames]) > 0).any(axis=(0, 2, 3))]
    return select_frames(raw, np.array(sample_evenly(frames.tolist(), _MAX_SAMPLED_FRAMES), int))
