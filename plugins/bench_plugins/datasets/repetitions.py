"""Datasets in which every subject repeats every action, with one file per take."""

from collections.abc import Collection, Mapping
from itertools import product
from pathlib import Path
from typing import ClassVar

from bench_core import Dataset, Listing, Record
from bench_plugins.datasets.file_index import Key, describe_missing_clips, validate_keys

MSR_NAME = r"a(\d+)_s(\d+)_e(\d+)"


class RepetitionDataset(Dataset):
    """A dataset whose clips are keyed by 1-based (action, subject, take)."""

    title: ClassVar[str]
    classes: ClassVar[tuple[str, ...]]
    take_count: ClassVar[int]
    id_format: ClassVar[str] = "a{:02}_s{:02}_e{:02}"
    #: Takes that are missing even from a complete copy.
    unreleased_keys: ClassVar[Collection[Key]] = ()

    def build_listing(
        self,
        skeleton_files: Mapping[Key, Path],
        depth_files: Mapping[Key, Path],
        excluded: Mapping[str, str] | None = None,
    ) -> Listing:
        """Build the listing from the files found, without the clip ids in `excluded`."""
        excluded = excluded or {}
        sizes = len(self.classes), self.published["subjects"], self.take_count
        keys = product(*(range(1, size + 1) for size in sizes))
        ids = {key: self.id_format.format(*key) for key in keys if key not in self.unreleased_keys}
        validate_keys(skeleton_files, ids, self.title)
        ids = {key: clip_id for key, clip_id in ids.items() if clip_id not in excluded}
        records = [
            Record(
                clip_id,
                label=self.classes[key[0] - 1],
                subject=str(key[1]),
                groups={"take": str(key[2])},
                skeleton_files=(skeleton_files[key],),
                depth_files=(depth_files[key],) if key in depth_files else (),
                detail=self.get_detail(clip_id, skeleton_files[key]),
            )
            for key, clip_id in ids.items()
            if key in skeleton_files
        ]
        expected_subjects = {clip_id: str(key[1]) for key, clip_id in ids.items()}
        missing = describe_missing_clips(expected_subjects, {record.id for record in records})
        return Listing(records, self.classes, excluded, missing)

    def get_detail(self, clip_id: str, skeleton_file: Path) -> object:
        """Return `Record.detail`: what `load` needs besides the content of the clip's files."""
        return None
