"""Locks that keep a cache directory from being pruned while any process reads it.

Each reader holds a numbered lock file until it exits, so a killed process leaves no stale lease.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

_leases_by_entry: dict[Path, BaseFileLock] = {}


@contextmanager
def lock_entry(entry: Path) -> Iterator[None]:
    """Lock `entry` exclusively to build it, then lease it for the life of this process."""
    with _make_lock(entry, "lock"):
        yield
        for number in count():
            if entry in _leases_by_entry:
                break
            if _try_acquire(lease := _make_lock(entry, f"lease-{number}")):
                _leases_by_entry[entry] = lease


@contextmanager
def lock_if_unused(entry: Path) -> Iterator[bool]:
    """Yield whether no process builds or leases `entry`. If so, none can until the block ends."""
    lock = _make_lock(entry, "lock")
    try:
        yield _try_acquire(lock) and not _is_leased(entry)
    finally:
        lock.release()


def _is_leased(entry: Path) -> bool:
    for path in entry.parent.glob(f"{entry.name}.lease-*"):
        if not _try_acquire(lease := FileLock(path)):
            return True
        lease.release()
    return False


def _make_lock(entry: Path, suffix: str) -> BaseFileLock:
    return FileLock(entry.with_name(f"{entry.name}.{suffix}"), thread_local=False)


def _try_acquire(lock: BaseFileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
