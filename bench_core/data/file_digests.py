"""Digests of data files, cached until a file's size or timestamps change."""

import hashlib
import time
from collections.abc import Iterable
from pathlib import Path

from bench_core.digest import compute_digest
from bench_core.errors import InputError
from bench_core.storage.cache import Cache

#: Timestamps are coarse, so a newer file could change again and keep its timestamp.
MIN_CACHEABLE_AGE_NS = 2_000_000_000


def compute_file_digests(
    paths: Iterable[Path], cache: Cache, ignore_cache: bool = False
) -> dict[Path, str]:
    """Return the digest of each file's content, or of the contents of a directory's files.

    `ignore_cache` reads every file again. An unreadable file raises InputError.
    """
    distinct_paths = sorted(set(paths), key=str)
    key = compute_digest([str(path) for path in distinct_paths])
    old_digests = cache.get_metadata(key) or {}
    new_digests, digests = {}, {}
    for path in distinct_paths:
        try:
            files = sorted(f for f in path.rglob("*") if f.is_file()) if path.is_dir() else [path]
            stats = [file.stat() for file in files]
            stamp = compute_digest(
                str(path), [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]
            )
            cached_digest = None if ignore_cache else old_digests.get(stamp)
            digests[path] = cached_digest or compute_digest([_hash_file(file) for file in files])
        except OSError as error:
            raise InputError.at(path, None, f"cannot be read: {error.strerror}") from None
        if all(time.time_ns() - stat.st_ctime_ns > MIN_CACHEABLE_AGE_NS for stat in stats):
            new_digests[stamp] = digests[path]
    if new_digests != old_digests:
        cache.put(key, new_digests)
    return digests


def _hash_file(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
