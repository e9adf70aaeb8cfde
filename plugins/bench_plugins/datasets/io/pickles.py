"""Pickles of arrays and plain containers. No name in a file is ever imported or called."""

import io
import pickle
import pickletools
import re
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from bench_core import InputError, read_bytes

MAX_PICKLE_BYTES = 2**31
#: An opcode of one byte can build an object of two hundred, so the size alone is no bound.
MAX_OPCODES = 20_000_000
_MEMO_OPCODES = {"PUT", "BINPUT", "LONG_BINPUT"}
_EXTENSION_OPCODES = {"EXT1", "EXT2", "EXT4"}


def read_pickle(path: Path) -> Any:
    """Return a pickle's content, which may be gzip.

    Raises
    ------
    InputError
        If it holds anything but numbers, strings, built-in containers and arrays of those, or
        exceeds the limits.
    """
    content = read_bytes(path, MAX_PICKLE_BYTES)
    try:
        _check_opcodes(content)
        return _RestrictedUnpickler(io.BytesIO(content), encoding="latin1").load()
    except Exception as error:  # a corrupted pickle raises almost any type
        raise InputError.at(path, None, f"cannot read the pickle: {error}") from None


def _check_opcodes(content: bytes) -> None:
    """Refuse lengths and memo indices that would make the unpickler allocate without bound."""
    for index, (opcode, argument, _) in enumerate(pickletools.genops(content)):
        if index >= MAX_OPCODES:
            raise ValueError(f"it exceeds the limit of {MAX_OPCODES:,} opcodes")
        is_bad_memo = opcode.name in _MEMO_OPCODES and int(argument or 0) > index + 1
        if is_bad_memo or opcode.name in _EXTENSION_OPCODES:
            raise ValueError(f"opcode {index}, {opcode.name} {argument}, is invalid")


class _Dtype:
    """Stands in for `numpy.dtype`, whose pickled state could declare pointers."""

    def __init__(self, code: str, *_flags: object) -> None:
        if not re.fullmatch(r"[biufUS][0-9]{1,4}", code):
            raise pickle.UnpicklingError(f"arrays of type {code[:20]!r} are not allowed")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])
        if self.dtype.kind in "US" and state[5] != self.dtype.itemsize:
            raise pickle.UnpicklingError("a string type has an inconsistent size")


class _Array(np.ndarray):
    """An array that accepts only a `_Dtype`, with as many bytes as its shape needs."""

    def __setstate__(self, state: Any) -> None:
        *_, shape, dtype, is_fortran, data = state
        data = _encode_latin1(data) if isinstance(data, str) else data
        if self.size or prod(shape) * _get_dtype(dtype).itemsize != len(data):
            raise pickle.UnpicklingError(f"an array of shape {shape} has {len(data)} bytes")
        super().__setstate__((1, shape, dtype.dtype, is_fortran, data))


def _get_dtype(dtype: object) -> np.dtype:
    if not isinstance(dtype, _Dtype):
        raise pickle.UnpicklingError("an array has no valid type")
    return dtype.dtype


def _make_empty_array(*_arguments: object) -> _Array:
    return _Array(0)


def _make_array(data: bytes, dtype: _Dtype, shape: Any, order: Any, axes: Any = None) -> _Array:
    array = np.frombuffer(data, _get_dtype(dtype))
    array = array.reshape(shape).transpose(axes) if axes else array.reshape(shape, order=order)
    return array.view(_Array)


def _make_scalar(dtype: _Dtype, data: bytes | str) -> object:
    data = _encode_latin1(data) if isinstance(data, str) else data
    return np.frombuffer(data, _get_dtype(dtype)).item()


def _encode_latin1(text: str = "", _encoding: object = None) -> bytes:
    """Protocol 2 writes bytes as a call that encodes a string."""
    return str.encode(text, "latin1")


_CONSTRUCTORS = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": None,  # only ever an argument of _reconstruct
    "numpy.core.multiarray._reconstruct": _make_empty_array,
    "numpy.core.multiarray.scalar": _make_scalar,
    "numpy.core.numeric._frombuffer": _make_array,
    "_codecs.encode": _encode_latin1,
    "builtins.bytes": _encode_latin1,
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    "collections.OrderedDict": dict,
}


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}".replace("._core.", ".core.").replace("__builtin__", "builtins")
        if key not in _CONSTRUCTORS:
            raise pickle.UnpicklingError(
                f"it refers to {key[:80]}; only arrays and plain containers are read"
            )
        constructor: Any = _CONSTRUCTORS[key]
        # A new function each time, because a pickle can set attributes on what it is given.
        return lambda *arguments: constructor(*arguments)
