"""Reads descriptors from the cache, on access."""

from collections.abc import Sequence
from typing import overload

import numpy as np

from bench_core.errors import CorruptCacheError
from bench_core.plugins.inputs import suspend_tracking
from bench_core.storage.cache import Cache

#: How many bytes of descriptors a worker keeps in memory between splits.
MAX_CACHED_BYTES = 800_000_000


class DescriptorReader:
    """Reads descriptors by key, and keeps the first `max_cached_bytes` of them in memory."""

    def __init__(self, cache: Cache, max_cached_bytes: int = MAX_CACHED_BYTES) -> None:
        self._cache = cache
        self._arrays_by_key: dict[str, np.ndarray] = {}
        self._free_bytes = max_cached_bytes

    def get(self, key: str) -> np.ndarray:
        array = self._arrays_by_key.get(key)
        if array is None:
            with suspend_tracking():  # an encoder or a learner may be the caller
                array = self._cache.get_array(key)
            if array is None:
                raise CorruptCacheError(f"cache entry {key} is corrupted or missing")
            # Every split scans them all, so evicting the oldest would never give a hit.
            if array.nbytes <= self._free_bytes:
                self._arrays_by_key[key] = array
                self._free_bytes -= array.nbytes
        return array


class LazyDescriptors(Sequence[np.ndarray]):
    """Descriptors that load on access, so that an encoder need not hold them all."""

    def __init__(self, reader: DescriptorReader, keys: Sequence[str]) -> None:
        self._reader = reader
        self._keys = keys

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...

    @overload
    def __getitem__(self, index: slice) -> LazyDescriptors: ...

    def __getitem__(self, index: int | slice) -> np.ndarray | LazyDescriptors:
        if isinstance(index, slice):
            return LazyDescriptors(self._reader, self._keys[index])
        return self._reader.get(self._keys[index])

    def select_rows(self, indices: np.ndarray) -> LazyDescriptors:
        return LazyDescriptors(self._reader, [self._keys[index] for index in indices])
