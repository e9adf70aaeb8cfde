"""Measures and prunes the cache. Runs and their artifacts are stored elsewhere."""

import shutil
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from bench_core.storage.atomic import PARTIAL_SUFFIX
from bench_core.storage.leases import lock_if_unused
from bench_core.storage.workspace import Workspace

_FILE_ENTRIES, _DIRECTORY_ENTRIES = "??/*", "*/"
#: The pattern of each section's entries. Nothing else is touched, because the workspace may be a
#: directory with an unrelated `cache` in it.
SECTIONS = {
    "descriptors": _FILE_ENTRIES,
    "outcomes": _FILE_ENTRIES,
    "surveys": _FILE_ENTRIES,
    "files": _FILE_ENTRIES,
    "metadata": _FILE_ENTRIES,
    "unpacked": _DIRECTORY_ENTRIES,
    "checkpoints": _DIRECTORY_ENTRIES,
    "progress": _DIRECTORY_ENTRIES,
}
#: Running studies write to these sections, so an entry is kept for a day after its last write.
_WORKING_SECTIONS = ("checkpoints", "progress")
_SECONDS_PER_DAY = 86_400


@dataclass
class Usage:
    entry_count: int = 0
    byte_count: int = 0

    def add_entry(self, byte_count: int) -> None:
        self.entry_count += 1
        self.byte_count += byte_count


def measure_usage(workspace: Workspace) -> dict[str, Usage]:
    """Return the size of each section of the cache."""
    usage_by_section = {section: Usage() for section in SECTIONS}
    for section, entry in _iter_entries(workspace):
        with suppress(FileNotFoundError):
            usage_by_section[section].add_entry(_stat_entry(entry)[0])
    return usage_by_section


def prune_cache(workspace: Workspace, older_than_days: float = 0) -> tuple[Usage, Usage]:
    """Remove the entries last written more than `older_than_days` ago, unless they are in use.

    A running study recomputes the entries that it loses.

    Returns
    -------
    removed, in_use : Usage
        `in_use` counts the entries that were old enough, but that a study may still need.
    """
    removed, in_use, start_time = Usage(), Usage(), time.time()
    for section, entry in _iter_entries(workspace):
        with suppress(FileNotFoundError):
            byte_count, modified_time = _stat_entry(entry)
            age_days = (start_time - modified_time) / _SECONDS_PER_DAY
            if age_days < older_than_days:
                continue
            is_working = section in _WORKING_SECTIONS or entry.suffix == PARTIAL_SUFFIX
            is_idle = age_days >= 1 or not is_working
            with lock_if_unused(entry) if section == "unpacked" else nullcontext(is_idle) as unused:
                if unused:
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
                (removed if unused else in_use).add_entry(byte_count)
    return removed, in_use


def _iter_entries(workspace: Workspace) -> Iterator[tuple[str, Path]]:
    for section, pattern in SECTIONS.items():
        for entry in list((workspace.cache / section).glob(pattern)):
            if not entry.is_symlink():
                yield section, entry


def _stat_entry(entry: Path) -> tuple[int, float]:
    """Return the size in bytes and the latest modification time of a file or a directory tree."""
    stats = {path: path.lstat() for path in [entry, *entry.rglob("*")]}
    byte_count = sum(stat.st_size for path, stat in stats.items() if path.is_file())
    return byte_count, max(stat.st_mtime for stat in stats.values())
