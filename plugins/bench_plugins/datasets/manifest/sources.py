"""A file or a sequence of frame files, and the recordings that it holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from bench_core import MAX_FRAMES, InputError, PoseFormat, RawClip, Row

FRAME_FILE = re.compile(r"(?P<prefix>.*?)(?P<number>\d{1,18})(?P<suffix>\D*)")
_MIN_CACHED_BYTES = 2**16
#: File names that cover less than this fraction of their range are times, not frame numbers.
_MIN_FRAME_DENSITY = 0.02


@dataclass(frozen=True)
class Source:
    """What a manifest row or a directory layout says about a file, before it is parsed."""

    name: str
    pose_format: PoseFormat
    files: tuple[Path, ...]
    #: If the files are frames, their numbers.
    frame_numbers: tuple[int, ...] = ()
    label: str = ""
    subject: str = ""
    groups: Mapping[str, str] = field(default_factory=dict)
    depth_files: tuple[Path, ...] = ()
    start: int | None = None
    end: int | None = None
    row: Row | None = None

    def make_error(self, problem: str) -> InputError:
        if self.row:
            return self.row.make_error(problem)
        return InputError.at(self.files[0], None, problem)


@contextmanager
def name_file_in_errors(path: Path) -> Iterator[None]:
    """Prefix `path` to an `InputError` that does not start with a file in its directory."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((str(path), f"{path.parent}/")):
            raise
        raise InputError.at(path, None, str(error)) from None


def read_recordings(
    pose_format: PoseFormat,
    files: Sequence[Path],
    frame_numbers: Sequence[int],
    joint_counts: tuple[int, ...],
) -> Sequence[RawClip]:
    """Parse the first of `files`, or all of them if they are frames with `frame_numbers`."""
    if frame_numbers:
        return [_join_frames(pose_format, files, frame_numbers, joint_counts)]
    with name_file_in_errors(files[0]):
        return pose_format.read_clips(files[0], joint_counts)


def read_shared_file(
    pose_format: PoseFormat, files: Sequence[Path], joint_counts: tuple[int, ...]
) -> Sequence[RawClip]:
    """Parse a file that several clips come from, once for all of them."""
    try:
        stats = [file.stat() for file in files]
    except OSError as error:
        raise InputError.at(error.filename, None, str(error.strerror)) from None
    if stats[0].st_size < _MIN_CACHED_BYTES:
        return read_recordings(pose_format, files, (), joint_counts)
    stamp = pose_format.code_fingerprint, *((stat.st_size, stat.st_ctime_ns) for stat in stats)
    return _read_cached(type(pose_format), files[0], joint_counts, stamp)


@lru_cache(maxsize=4)
def _read_cached(
    format_class: type[PoseFormat], path: Path, joint_counts: tuple[int, ...], _stamp: object
) -> Sequence[RawClip]:
    return read_recordings(format_class(), [path], (), joint_counts)


def number_frame_files(files: Sequence[Path]) -> tuple[tuple[Path, ...], tuple[int, ...]]:
    """Sort frame files by the last number in their names, and return them with those numbers."""
    by_number: dict[int, Path] = {}
    for file in files:
        if not (match := FRAME_FILE.fullmatch(file.name)):
            raise InputError.at(file, None, "the name of a frame's file needs its number")
        if (first := by_number.setdefault(int(match["number"]), file)) != file:
            raise InputError.at(file, None, f"{first.name} has the same frame number")
    numbers = sorted(by_number)
    if len(numbers) > MAX_FRAMES:
        problem = f"{len(numbers):,} frames exceed the limit of {MAX_FRAMES:,} for a recording"
        raise InputError.at(files[0].parent, None, problem)
    steps = np.diff(numbers)
    is_clock = len(steps) and len(steps) < _MIN_FRAME_DENSITY * steps.sum() / np.gcd.reduce(steps)
    is_clock = is_clock or (len(steps) > 2 and np.median(steps) > 4 * np.gcd.reduce(steps))
    return tuple(map(by_number.__getitem__, numbers)), tuple(
        range(len(numbers)) if is_clock else numbers
    )


def _join_frames(
    pose_format: PoseFormat,
    files: Sequence[Path],
    frame_numbers: Sequence[int],
    joint_counts: tuple[int, ...],
) -> RawClip:
    frames = []
    for file in files:
        recordings = read_recordings(pose_format, [file], (), joint_counts)
        if len(recordings) != 1:
            raise InputError.at(file, None, f"expected a frame, got {len(recordings)} clips")
        frames.append(recordings[0])
    first = next((frame for frame in frames if frame.values.size), frames[0])
    shape = first.values.shape[2:]
    bodies, numbers = [], []
    track_ids: list[str] = []
    for file, number, frame in zip(files, frame_numbers, frames, strict=True):
        values = frame.values if frame.values.size else np.full((1, 1, *shape), np.nan)
        if values.shape[2:] != shape or (frame.values.size and frame.joints != first.joints):
            if np.nan_to_num(values).any():
                problem = f"its joints {values.shape[2:]} are not those of the other frames {shape}"
                raise InputError.at(file, None, problem)
            values = np.full((1, 1, *shape), np.nan)
        count = values.shape[0] * values.shape[1]
        bodies.append(values.reshape(count, *shape))
        numbers += [number] * count
        ids = [] if frame.track_ids is None else frame.track_ids.ravel().tolist()
        track_ids += ids if len(ids) == count else [""] * count
    with name_file_in_errors(files[0].parent):
        joined = RawClip.from_detections(np.concatenate(bodies), numbers, track_ids)
    return replace(
        first,
        values=joined.values,
        track_ids=joined.track_ids,
        frame_numbers=joined.frame_numbers,
        frame_labels=(),
    )
