"""Option values as JSON, for stored configurations and cache keys."""

import json
from pathlib import PurePath
from typing import Any

import numpy as np

from bench_core.digest import compute_bytes_digest

#: A larger array is stored as its shape and the digest of its content.
MAX_INLINE_ARRAY_SIZE = 10_000
#: How the JSON form of a value starts if the value cannot be rebuilt from it.
PLACEHOLDER_PREFIX = "<in memory: "


def to_json_values(values: Any) -> Any:
    """Return `values` as JSON holds them, with a placeholder for each opaque object."""

    def convert_or_describe(value: Any) -> Any:
        try:
            return _convert_value(value)
        except TypeError:
            return f"{PLACEHOLDER_PREFIX}{value!r:.200}>"

    return json.loads(json.dumps(values, default=convert_or_describe))


def has_opaque_value(values: Any) -> bool:
    """Return whether `values` hold an object, such as a function, that JSON does not identify."""
    try:
        json.dumps(values, default=_convert_value)
    except TypeError:
        return True
    return False


def _convert_value(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, range):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if not isinstance(value, np.ndarray):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    if value.size <= MAX_INLINE_ARRAY_SIZE or value.dtype.hasobject:
        return value.tolist()
    digest = compute_bytes_digest(value.tobytes())
    return f"{PLACEHOLDER_PREFIX}{value.dtype} array of shape {value.shape}, digest {digest}>"
