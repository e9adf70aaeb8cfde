"""Locates a dataset's files in any directory layout, and describes the missing ones."""

import filecmp
import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from bench_core import InputError, Record, format_list, walk_files

#: The numbers in a file name, such as (action, subject, take).
type Key = tuple[int, ...]


class FileIndex:
    """Every non-hidden file under `path`, recursively and through symbolic links.

    A directory whose name matches `video_pattern` holds one clip's frames and counts as one file.
    """

    def __init__(self, path: Path, video_pattern: str | None = None) -> None:
        self.path = path
        self.files = list(walk_files(path, video_pattern)) if path.is_dir() else [path]

    def find_numbered(self, pattern: str) -> dict[Key, Path]:
        """Return the files whose path ends in `pattern`, keyed by the numbers that it captures.

        Matching ignores letter case. Two files with the same key must be identical.
        """
        expression = re.compile(f"(?:^|/){pattern}$", re.IGNORECASE)
        level_count = pattern.count("/") + 1
        files_by_key: dict[Key, Path] = {}
        for file in self.files:
            if match := expression.search("/".join(file.parts[-level_count:])):
                key = tuple(map(int, match.groups()))
                check_identical(files_by_key.setdefault(key, file), file)
        return dict(sorted(files_by_key.items()))

    def require_numbered(self, pattern: str, example: str) -> dict[Key, Path]:
        """Return `find_numbered(pattern)`, or raise an InputError that cites `example`."""
        files_by_key = self.find_numbered(pattern)
        if not files_by_key:
            raise self.build_not_found_error(example)
        return files_by_key

    def build_not_found_error(self, example: str) -> InputError:
        """Build the error for a directory that has no file like `example`."""
        contents = format_list((file.name for file in self.files), 3) or "no files"
        return InputError.at(self.path, None, f"found no file like {example}; it holds {contents}")


def check_identical(first: Path, second: Path) -> None:
    """Raise InputError if two files for the same clip differ in content."""
    if first != second and not filecmp.cmp(first, second, shallow=False):
        raise InputError(
            f"{first} and {second} are two versions of the same file; "
            "give --data a directory that contains only one"
        )


def validate_keys(files: Mapping[Key, Path], valid_keys: Collection[Key], dataset: str) -> None:
    """Raise InputError for a key outside `valid_keys`. Several datasets share a naming scheme."""
    for key, file in files.items():
        if key not in valid_keys:
            raise InputError.at(file, None, f"{dataset} has no such clip; is this another dataset?")


def describe_missing_clips(
    expected_subjects: Mapping[str, str], present_ids: Collection[str]
) -> list[str]:
    """Return `Listing.missing`, given the subject of every clip id in a complete copy."""
    missing_ids = [clip_id for clip_id in expected_subjects if clip_id not in present_ids]
    expected_counts = Counter(expected_subjects.values())
    missing_counts = Counter(expected_subjects[clip_id] for clip_id in missing_ids)
    missing_subjects = [
        subject for subject, count in missing_counts.items() if count == expected_counts[subject]
    ]
    other_ids = [i for i in missing_ids if expected_subjects[i] not in missing_subjects]
    descriptions = []
    if missing_subjects:
        descriptions.append(f"every clip of subject {format_list(missing_subjects, 10)}")
    if other_ids:
        descriptions.append(
            f"{len(other_ids)} of {len(expected_subjects)} clips ({format_list(other_ids)})"
        )
    return descriptions


def describe_missing_counts(
    published: Mapping[str, int], records: Collection[Record], excluded_count: int = 0
) -> list[str]:
    """Return `Listing.missing` for a dataset of which only the `published` sizes are known."""
    counts = {
        "subjects": len({record.subject for record in records}),
        "clips": len(records) + excluded_count,
    }
    return [
        f"{published[kind] - count:,} of {published[kind]:,} {kind}"
        for kind, count in counts.items()
        if count < published.get(kind, 0)
    ]
