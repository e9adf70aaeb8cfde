"""Arrays in MATLAB files."""

import struct
import zlib
from io import BytesIO
from math import prod
from pathlib import Path

import numpy as np

from bench_core import InputError

_MAX_INFLATED_BYTES = 2**32
_HEADER_BYTES = 128
_LITTLE_ENDIAN_V5 = b"\0\1IM"
_TAG = struct.Struct("<2I")  # an element's type and its size in bytes
_COMPRESSED_TYPE = 15


def read_frames(
    path: Path, variable: str, frame_shape: tuple[int, int] | None = None
) -> np.ndarray:
    """Read a (rows, columns, frames) variable as a (frames, rows, columns) view.

    Raises
    ------
    InputError
        If the variable is not numeric, or its (rows, columns) differ from `frame_shape`.
    """
    (array,) = read_variables(path, variable)
    if array.ndim == 2:  # MATLAB drops a last axis of length 1
        array = array[..., None]
    is_valid = array.ndim == 3 and array.size > 0 and frame_shape in (None, array.shape[:2])
    if not is_valid or array.dtype.kind not in "iuf":
        expected = " × ".join(map(str, frame_shape or ("rows", "columns")))
        problem = f"{variable!r} is {array.dtype} {array.shape}, not {expected} × frames of numbers"
        raise InputError.at(path, None, problem)
    return array.transpose(2, 0, 1)


def read_variables(path: Path, *names: str) -> list[np.ndarray]:
    """Read the named variables. Raise InputError if one is missing or the file is corrupted."""
    from scipy.io import loadmat, whosmat

    try:
        file = BytesIO(content := _inflate_variables(path.read_bytes()))
        shapes = {name: shape for name, shape, _ in whosmat(file)}
        if missing := [name for name in names if name not in shapes]:
            problem = f"it has no variable {missing[0]!r}, only {list(shapes)}"
        elif any(prod(shapes[name]) > len(content) for name in names):
            problem = "its header claims more values than the file holds"
        else:
            variables = loadmat(file, variable_names=names)
            return [np.asarray(variables[name]) for name in names]
    except NotImplementedError:
        problem = "MATLAB's v7.3 format is not supported; save it again with -v7"
    except OverflowError:
        problem = f"its variables exceed the limit of {_MAX_INFLATED_BYTES // 2**30} GB"
    except Exception as error:  # SciPy raises many exception types for corrupted files
        problem = f"the MATLAB file is truncated or corrupted ({error})"
    raise InputError.at(path, None, problem)


def _inflate_variables(content: bytes) -> bytes:
    """Return the equivalent uncompressed file, having verified each variable's checksum.

    SciPy parses a variable before it reaches the checksum, and corrupted data can crash it.
    """
    if not content[:_HEADER_BYTES].endswith(_LITTLE_ENDIAN_V5):
        return content
    parts, offset, total_bytes = [content[:_HEADER_BYTES]], _HEADER_BYTES, 0
    while offset + _TAG.size <= len(content):
        element_type, size = _TAG.unpack_from(content, offset)
        element = content[offset : offset + _TAG.size + size]
        offset += len(element)
        if element_type == _COMPRESSED_TYPE:
            inflater = zlib.decompressobj()
            tag = inflater.decompress(element[_TAG.size :], _TAG.size)
            _, inflated_size = _TAG.unpack(tag)
            if (total_bytes := total_bytes + inflated_size) > _MAX_INFLATED_BYTES:
                raise OverflowError
            parts.append(tag)
            element = inflater.decompress(inflater.unconsumed_tail, inflated_size + 1)
            if len(element) != inflated_size:  # not `eof`: MATLAB omits some checksums
                raise zlib.error("a variable's size differs from its header")
        parts.append(element)
    return b"".join(parts)
