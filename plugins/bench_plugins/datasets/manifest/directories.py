"""Finds the recordings in a directory that has no manifest."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from bench_core import InputError, PoseFormat, format_list
from bench_plugins.datasets.file_index import FileIndex
from bench_plugins.datasets.manifest.sources import (
    FRAME_FILE,
    Source,
    number_frame_files,
    read_recordings,
)
from bench_plugins.datasets.pose_formats.dispatch import (
    UNSUPPORTED_POSE_FILES,
    find_format,
    make_no_poses_error,
)

logger = logging.getLogger("bench_core.plugins.manifest")

# Documentation, DeepLabCut's by-products, and streams that ST-GCN's successors derive from joints.
_AUXILIARY_FILE = re.compile(
    r"(readme|licen[sc]e|requirements|citation).*|.*_(meta|full|assemblies)\.pickle"
    r"|.*data(_joint|_bone)?_(bone|motion)\.npy",
    re.IGNORECASE,
)
_WHOLE_DATASET_SUFFIX = ".ts"


def find_sources(
    index: FileIndex, plugin_formats: Sequence[PoseFormat], joint_counts: tuple[int, ...]
) -> list[Source]:
    """Return a source, named by its relative path, for each file and each sequence of frames."""
    formats = {
        file: pose_format
        for file in index.files
        if not _AUXILIARY_FILE.fullmatch(file.name)
        and (pose_format := find_format(file, plugin_formats))
    }
    # The UEA archive also ships each dataset as .arff and .txt.
    formats = {f: v for f, v in formats.items() if f.suffix == _WHOLE_DATASET_SUFFIX} or formats
    if not formats:
        raise make_no_poses_error(index, "manifest.csv")
    companions = {file: tuple(f.find_companion_files(file)) for file, f in formats.items()}
    label_files = {file for files in companions.values() for file in files}
    sequences: dict[tuple[object, ...], list[Path]] = defaultdict(list)
    for file in formats:
        if file not in label_files:
            match = FRAME_FILE.fullmatch(file.name)
            sequences[file.parent, match.group("prefix", "suffix") if match else file.name].append(
                file
            )
    _report_skipped(index, formats)
    sources, frame_groups = [], []
    for group in _group_by_directory(sequences):
        if _are_frames(group[0], formats[group[0][0]], joint_counts):
            frame_groups.append(group)
            continue
        for file in chain.from_iterable(group):
            name = file.relative_to(index.path).as_posix()
            sources.append(Source(name, formats[file], (file, *companions[file])))
    _check_one_file_per_clip(sources)
    shares_directories = any(len(group) > 1 for group in frame_groups)
    for files in chain.from_iterable(frame_groups):
        name = _name_sequence(index.path, files[0], shares_directories)
        sources.append(Source(name, formats[files[0]], *number_frame_files(files)))
    return sorted(sources, key=lambda source: source.name)


def _group_by_directory(
    sequences: dict[tuple[object, ...], list[Path]],
) -> Iterator[list[list[Path]]]:
    """Yield the sequences of each directory and suffix, the longest first."""
    groups = defaultdict(list)
    for files in sequences.values():
        groups[files[0].parent, files[0].suffix.lower()].append(files)
    for group in groups.values():
        yield sorted(group, key=len, reverse=True)


def _are_frames(
    files: Sequence[Path], pose_format: PoseFormat, joint_counts: tuple[int, ...]
) -> bool:
    if len(files) < 2:
        return False
    for file in (files[0], files[-1]):
        recordings = read_recordings(pose_format, [file], (), joint_counts)
        if len(recordings) != 1 or recordings[0].values.shape[1] != 1:
            return False
    return True


def _name_sequence(root: Path, first_file: Path, shares_directories: bool) -> str:
    """Name frames after their directory, and after their prefix if a directory has several."""
    path = first_file.parent.relative_to(root)
    if shares_directories:
        match = FRAME_FILE.fullmatch(first_file.name)
        path /= (match["prefix"].strip(" _-.") if match else "") or first_file.stem
    return path.as_posix() if path.parts else root.name


def _report_skipped(index: FileIndex, formats: dict[Path, PoseFormat]) -> None:
    """Name the pose files in an unsupported format that are not copies of a supported one."""
    stems = {file.with_suffix("") for file in formats}
    skipped = [
        file.relative_to(index.path)
        for file in index.files
        if file.suffix.lower() in UNSUPPORTED_POSE_FILES and file.with_suffix("") not in stems
    ]
    if skipped and not any(file.suffix == _WHOLE_DATASET_SUFFIX for file in formats):
        logger.warning(f"skipped files in an unsupported format: {format_list(skipped, 3)}")


def _check_one_file_per_clip(sources: Sequence[Source]) -> None:
    """Refuse a.csv beside a.npy: one recording in two formats could both train and be tested."""
    files_by_stem: dict[Path, Path] = {}
    for file in (source.files[0] for source in sources if not source.frame_numbers):
        stem = file.with_name(file.name.removesuffix(".gz")).with_suffix("")
        if (first := files_by_stem.setdefault(stem, file)) != file:
            problem = f"{first.name} looks like the same clip; keep one, or write a manifest"
            raise InputError.at(file, None, problem)
