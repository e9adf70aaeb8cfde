"""Arrays in NumPy files. Nothing is unpickled."""

import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from math import prod
from pathlib import Path
from typing import IO, cast

import numpy as np
from numpy.lib import format as npy

from bench_core import InputError, format_list, open_binary

#: The limit for an array that has to be decompressed. Others are memory-mapped.
MAX_ARRAY_BYTES = 2**32
_MIN_MAPPED_BYTES = 2**24
_ZIP_NAME_LENGTHS = struct.Struct("<26xHH")  # a member's local header, up to its name


def list_arrays(path: Path) -> list[str]:
    """Return the names of the arrays in a `.npz` file; for a `.npy` file, an empty list."""
    if path.suffix.lower() != ".npz":
        return []
    with _report_errors(path), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def read_array(path: Path, name: str, *, allows_text: bool = False) -> np.ndarray:
    """Return the array in a `.npy` file, or in a `.npz` file under `name` or as its only array."""
    kinds = "iufbU" if allows_text else "iuf"
    with _report_errors(path):
        if path.suffix.lower() != ".npz":
            with open_binary(path) as file:
                size = path.stat().st_size if isinstance(file, BufferedReader) else None
                offset = None if size is None else 0
                return _read_npy(cast("IO[bytes]", file), kinds, size, path, offset)
        with zipfile.ZipFile(path) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.filelist}
            if name not in members and len(members) != 1:
                raise ValueError(f"it holds {format_list(members)}; name the one to use {name!r}")
            member = members.get(name, archive.filelist[0])
            with archive.open(member) as stream:
                return _read_npy(stream, kinds, member.file_size, path, _find_offset(path, member))


@contextmanager
def _report_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # NumPy and zipfile raise many types for a corrupted file
        raise InputError.at(path, None, f"cannot read a NumPy array: {error}") from None


def _find_offset(path: Path, member: zipfile.ZipInfo) -> int | None:
    """Return where an uncompressed member's bytes start in the archive."""
    if member.compress_type != zipfile.ZIP_STORED:
        return None
    with path.open("rb") as file:
        file.seek(member.header_offset)
        lengths = _ZIP_NAME_LENGTHS.unpack(file.read(_ZIP_NAME_LENGTHS.size))
    return member.header_offset + _ZIP_NAME_LENGTHS.size + sum(lengths)


def _read_npy(
    file: IO[bytes], kinds: str, size: int | None, path: Path, offset: int | None
) -> np.ndarray:
    """Read `size` bytes of `.npy` data, which are at `offset` in `path` if not compressed."""
    is_version_1 = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.kind == "O":
        raise ValueError("it holds pickled Python objects; save an array of numbers")
    if dtype.kind not in kinds:
        raise ValueError(f"it holds {dtype} values, not numbers")
    byte_count = prod(shape) * dtype.itemsize
    if size is not None and byte_count > size - file.tell():
        raise ValueError(f"it is truncated: its header claims shape {shape}")
    if offset is not None and byte_count >= _MIN_MAPPED_BYTES:
        mapped = np.memmap(path, dtype, "r", offset + file.tell(), shape, "CF"[is_fortran])  # type: ignore[call-overload]
        return np.asarray(mapped)
    if byte_count > MAX_ARRAY_BYTES:
        raise ValueError(f"it exceeds the limit of {MAX_ARRAY_BYTES // 2**30} GB when decompressed")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
