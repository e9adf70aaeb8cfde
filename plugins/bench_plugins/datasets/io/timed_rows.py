"""Random access by time into a large text file of numbers, without reading all of it."""

import mmap
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from math import inf
from pathlib import Path

import numpy as np

from bench_core import InputError
from bench_plugins.datasets.io.text import TextFile, parse_numbers

_FIRST_FIELD = re.compile(rb"[^\s,]+")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class TimedRows:
    """A memory-mapped file with one row of numbers per line, sorted by the first column, a time.

    Fields are separated by whitespace or commas. Rows are addressed by byte offset.
    """

    def __init__(self, path: Path, content: mmap.mmap, column_count: int) -> None:
        self._path, self._content, self._column_count = path, content, column_count
        self._start = len(_BYTE_ORDER_MARK) if content[:3] == _BYTE_ORDER_MARK else 0
        self._newline = b"\n" if content.find(b"\n") >= 0 else b"\r"
        self.first_time = self._get_time(self._start)
        if self.first_time == inf:
            raise self._build_error()
        self.last_time = self._get_time(next(self._iter_offsets_before(len(content))))

    def find_nearest(self, time: float) -> int:
        """Return the offset of the row whose time is nearest to `time`, by binary search."""
        offsets = range(len(self._content))
        offset = self._find_row(bisect_left(offsets, time, self._start, key=self._get_time))
        candidates = [*islice(self._iter_offsets_before(offset), 1), offset]
        return min(candidates, key=lambda candidate: abs(self._get_time(candidate) - time))

    def read_window(self, offset: int, before_count: int, after_count: int) -> np.ndarray:
        """Return up to `before_count` rows before `offset` and `after_count` rows from it on."""
        from bench_plugins.datasets.io.decimals import parse_decimal_rows

        start = min(islice(self._iter_offsets_before(offset), before_count), default=offset)
        for _ in range(after_count):
            offset = self._find_row(offset + 1)
        content = self._content[start:offset]
        rows = parse_decimal_rows(content, self._column_count)
        if rows is None:
            rows = self._parse_general(content)
        if (np.diff(rows[:, 0]) < 0).any():
            raise self._build_error()
        return rows

    def read_row(self, offset: int) -> np.ndarray:
        """Return the row at `offset`. Unlike `read_window`, this does not import Numba."""
        return self._parse_general(self._content[offset : self._find_row(offset + 1)])[0]

    def _parse_general(self, content: bytes) -> np.ndarray:
        lines = content.decode("ascii", "replace").replace(",", " ").splitlines()
        rows = parse_numbers(list(filter(str.strip, lines)), self._column_count)
        if rows is None:
            raise self._build_error()
        return rows

    def _find_row(self, offset: int) -> int:
        """Return the offset of the first row that starts at or after `offset`, or the file size."""
        if offset > self._start:
            offset = self._content.find(self._newline, offset - 1) + 1 or len(self._content)
        field = _FIRST_FIELD.search(self._content, offset)
        if field is None:
            return len(self._content)
        return max(self._content.rfind(self._newline, offset, field.start()) + 1, offset)

    def _iter_offsets_before(self, offset: int) -> Iterator[int]:
        while offset > self._start:
            end = offset
            offset = max(self._content.rfind(self._newline, 0, end - 1) + 1, self._start)
            if _FIRST_FIELD.search(self._content, offset, end):
                yield offset

    def _get_time(self, offset: int) -> float:
        field = _FIRST_FIELD.search(self._content, self._find_row(offset))
        try:
            return float(field[0]) if field else inf
        except ValueError:
            raise self._build_error() from None

    def _build_error(self) -> InputError:
        """Parse the whole file to locate the fault. A malformed row raises its own error."""
        text = TextFile(self._path, delimiter=",")
        times = text.parse_rows(self._column_count)[:, 0]
        index = int(np.argmin(np.diff(times, prepend=-inf) >= 0))
        return text.build_error(index, f"times must be finite and increasing, got {times[index]}")


@contextmanager
def open_timed_rows(path: Path, column_count: int) -> Iterator[TimedRows]:
    """Memory-map `path`, each of whose rows must have `column_count` numbers."""
    try:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise InputError.at(path, None, str(error.strerror)) from None
    except ValueError:
        raise InputError.at(path, None, "the file is empty") from None
    with content:
        yield TimedRows(path, content, column_count)
