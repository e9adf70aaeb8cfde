"""Numeric text files, parsed by NumPy, with errors that name the line."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench_core import MAX_FRAMES, InputError, decode_text, read_bytes


class TextFile:
    """The non-blank lines of a file. An `index` counts those; an error gives the true line number.

    Fields are separated by whitespace, and also by `delimiter` if one is given.
    """

    def __init__(self, path: Path, delimiter: str = "") -> None:
        self.path = path
        text = read_text(path)
        self._all_lines = (text.replace(delimiter, " ") if delimiter else text).split("\n")
        self.lines = list(filter(str.strip, self._all_lines))
        if not self.lines:
            raise InputError.at(path, None, "the file is empty")

    def __len__(self) -> int:
        return len(self.lines)

    def build_error(self, index: int, problem: str) -> InputError:
        """Build an error that names the file and the line number of `lines[index]`."""
        numbers = [number for number, line in enumerate(self._all_lines, 1) if line.strip()]
        return InputError.at(self.path, numbers[min(index, len(numbers) - 1)], problem)

    def parse_fields(self, index: int, field_count: int) -> list[str]:
        """Split a line that must have `field_count` fields."""
        if index >= len(self.lines):
            raise self.build_error(index, "the file is truncated")
        fields = self.lines[index].split()
        if len(fields) != field_count:
            raise self.build_error(index, f"expected {field_count} values, found {len(fields)}")
        return fields

    def parse_counts(self, index: int, field_count: int = 1) -> list[int]:
        """Parse a line of `field_count` non-negative integers."""
        fields = self.parse_fields(index, field_count)
        if not all(field.isdecimal() and len(field) < 10 for field in fields):
            raise self.build_error(index, f"expected a count, found {' '.join(fields)[:40]!r}")
        return [int(field) for field in fields]

    def check_frame_count(self, frame_count: int) -> None:
        """Validate a header's frame count, given that each frame takes at least one line."""
        max_frames = min(len(self.lines) - 1, MAX_FRAMES)
        if frame_count > max_frames:
            problem = f"the header claims {frame_count:,} frames, but at most {max_frames:,} fit"
            raise self.build_error(0, problem)

    def check_end(self, index: int) -> None:
        """Check that the file has exactly `index` lines, as its header implies."""
        if index > len(self.lines):
            raise self.build_error(index, "the file is truncated")
        if index < len(self.lines):
            raise self.build_error(index, "unexpected data after the frames that the header counts")

    def parse_rows(self, column_count: int, indices: Sequence[int] | None = None) -> np.ndarray:
        """Return the (lines, column_count) numbers of the lines at `indices`, by default all."""
        indices = range(len(self.lines)) if indices is None else indices
        if not indices:
            return np.empty((0, column_count))
        numbers = parse_numbers([self.lines[index] for index in indices], column_count)
        if numbers is not None:
            return numbers
        index = next(i for i in indices if parse_numbers([self.lines[i]], column_count) is None)
        fields = self.parse_fields(index, column_count)
        invalid = next((field for field in fields if parse_numbers([field], 1) is None), "")
        raise self.build_error(index, f"{invalid[:40]!r} is not a number")


def read_text(path: Path) -> str:
    """Read a text file, gzipped or not, with "\\n" line ends. Raise InputError on failure."""
    return decode_text(read_bytes(path), path)


def parse_numbers(lines: Sequence[str], column_count: int) -> np.ndarray | None:
    """Return the (lines, column_count) numbers in `lines`, or None if they are anything else."""
    try:
        numbers = np.loadtxt(lines, comments=None, ndmin=2)
    except ValueError:
        return None
    return numbers if numbers.shape == (len(lines), column_count) else None
