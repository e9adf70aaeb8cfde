"""Finds a dataset's sources, and builds its listing with a protocol that suits it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bench_core import InputError, Listing, PoseFormat, Record, read_table_lines
from bench_plugins.datasets.file_index import FileIndex
from bench_plugins.datasets.manifest.directories import find_sources
from bench_plugins.datasets.manifest.entries import Entry
from bench_plugins.datasets.manifest.manifest_table import (
    find_manifest,
    is_manifest_header,
    read_manifest,
)
from bench_plugins.datasets.manifest.path_labels import (
    apply_layout,
    find_subjects_in_names,
    infer_layout,
)
from bench_plugins.datasets.manifest.protocols import get_subset
from bench_plugins.datasets.manifest.sources import Source
from bench_plugins.datasets.pose_formats.dispatch import require_format
from bench_plugins.datasets.pose_formats.table_columns import is_pose_header
from bench_plugins.datasets.pose_formats.tables import PoseTable

logger = logging.getLogger("bench_core.plugins.manifest")

_MAX_LEFT_OUT_SUBJECTS = 20


class ClipDetail(NamedTuple):
    """The `detail` of a record: everything but its files that `load` needs."""

    pose_format: PoseFormat
    frame_numbers: tuple[int, ...]
    recording_index: int | None
    start: int | None
    end: int | None
    #: From `Convention.to_json`.
    convention: str


def list_sources(
    path: Path,
    plugin_formats: Sequence[PoseFormat],
    joint_counts: tuple[int, ...],
    layout: str | None,
    labelled: bool,
) -> list[Source]:
    """Return the sources under `path`: a manifest, a pose file, or a directory of either."""
    index = FileIndex(path)
    if manifest := find_manifest(index):
        return read_manifest(manifest, plugin_formats, labelled)
    if not path.is_dir():
        pose_format = require_format(path, plugin_formats)
        if isinstance(pose_format, PoseTable) and _is_manifest(path, labelled):
            return read_manifest(path, plugin_formats, labelled)
        return [Source(path.name, pose_format, (path, *pose_format.find_companion_files(path)))]
    sources = find_sources(index, plugin_formats, joint_counts)
    if not labelled:
        return sources
    return apply_layout(sources, layout) if layout else infer_layout(path, sources)


def _is_manifest(path: Path, labelled: bool) -> bool:
    is_manifest = False

    def is_header(names: Sequence[str]) -> bool:
        nonlocal is_manifest
        is_manifest = is_manifest_header(names)
        return is_manifest or is_pose_header(names)

    try:
        read_table_lines(path, is_header, headerless=True)
    except InputError:
        return labelled  # the manifest reader then says which column is missing
    return is_manifest


def build_listing(entries: Sequence[Entry], convention: str, labelled: bool) -> Listing:
    records = [
        Record(
            entry.name,
            entry.label,
            entry.subject,
            entry.groups,
            entry.source.files,
            entry.source.depth_files,
            ClipDetail(
                entry.source.pose_format,
                entry.source.frame_numbers,
                *(entry.index, entry.start, entry.end, convention),
            ),
        )
        for entry in entries
    ]
    if not labelled:
        return Listing(records)
    _check_labels(entries)
    has_split = {"train"} < {get_subset(record) for record in records} - {None}
    if all(entry.subject for entry in entries):
        if all(entry.source.row and entry.index is None for entry in entries):
            return Listing(records)
        return Listing(records, default_protocol=_choose_protocol(records, has_split))
    if subjects := find_subjects_in_names([entry.name for entry in entries]):
        logger.info(f"Found {len(set(subjects))} subjects in the clips' names.")
        records = [
            replace(r, subject=subject) for r, subject in zip(records, subjects, strict=True)
        ]
        return Listing(records, default_protocol=_choose_protocol(records, has_split))
    return _list_without_subjects(entries, records, has_split)


def _check_labels(entries: Sequence[Entry]) -> None:
    has_subjects = any(entry.subject for entry in entries)
    for entry in entries:
        if not entry.label:
            raise entry.source.make_error(
                f"the clip {entry.name!r} has no class; add a 'label' column, put each class in a "
                "directory, or describe the file names, as in --set dataset.layout=CLASS_*"
            )
        if has_subjects and not entry.subject:
            raise entry.source.make_error(f"the clip {entry.name!r} has no subject, but others do")


def _choose_protocol(records: Sequence[Record], has_split: bool) -> str:
    if has_split:
        return "predefined-split"
    subject_count = len({record.subject for record in records})
    return "subject-k-fold" if subject_count > _MAX_LEFT_OUT_SUBJECTS else ""


def _list_without_subjects(
    entries: Sequence[Entry], records: Sequence[Record], has_split: bool
) -> Listing:
    """Make each recording a subject, named after its first clip, so that it is never divided."""
    names: dict[str, str] = {}
    records = [
        replace(record, subject=names.setdefault(entry.recording, entry.name))
        for entry, record in zip(entries, records, strict=True)
    ]
    subsets: dict[str, str | None] = {}
    for entry, record in zip(entries, records, strict=True):
        if has_split and subsets.setdefault(record.subject, get_subset(record)) != get_subset(
            record
        ):
            logger.warning(f"{entry.source.files[0]} has clips on both sides of the split")
            break
    return Listing(
        records,
        subject_unit="clip" if len(names) == len(records) else "recording",
        default_protocol="predefined-split" if has_split else "recording-folds",
    )
