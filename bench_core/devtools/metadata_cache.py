"""Caches the metadata of all plugins, so that `list` and `show` need not import them.

An entry's key covers the interpreter, the module search path, the working directory and the
environment. The entry is valid while the status of every file and directory that was imported or
read in building it is unchanged. Installing a distribution changes its site directory.
"""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import bench_core
from bench_core.devtools.plugin_info import KINDS, PluginInfo
from bench_core.digest import compute_digest
from bench_core.errors import InputError, format_unknown_name
from bench_core.storage.cache import Cache
from bench_core.storage.workspace import Workspace

_SHELL_STATE_VARIABLES = {"_", "OLDPWD", "SHLVL"}
_TIMESTAMP_RESOLUTION_NS = 1_000_000_000  # of the coarsest common file systems

#: A file's times, size and inode; a digest of a directory's entries; or None if there is neither.
type _Status = list[int] | str | None

_active_recordings: list[dict[str, _Status]] = []


@dataclass(frozen=True)
class PluginIndex:
    """The metadata of everything in a registry, in the order of `KINDS` and then by name."""

    infos: list[PluginInfo]
    #: The error of each module that failed to load, by its origin.
    load_errors: dict[str, str]

    def find_by_name(self, name: str, kind: str | None = None) -> list[PluginInfo]:
        """Return everything called `name`: a method often has the name of its learner."""
        candidates = [info for info in self.infos if kind in (None, info.kind)]
        if matches := [info for info in candidates if info.name == name]:
            return matches
        choices = {info.name for info in candidates}
        raise InputError(format_unknown_name(kind or "name", name, choices))


def load_plugin_index(registry_file: Path | None) -> PluginIndex:
    """Return the index for `load_registry(registry_file)`, from the cache if it is current."""
    environment = {k: v for k, v in os.environ.items() if k not in _SHELL_STATE_VARIABLES}
    key = compute_digest(sys.executable, sys.path, str(Path.cwd()), str(registry_file), environment)
    with suppress(OSError, InputError):  # the workspace is optional here
        entry = _open_cache().get_metadata(key)
        if entry and all(_read_status(path) == status for path, status in entry["files"].items()):
            return PluginIndex([PluginInfo(**info) for info in entry["infos"]], {})
    with _record_statuses() as statuses:
        for path in ["registry.yaml", *sys.path]:
            _record_status(path or ".")
        index = _build_index(registry_file)
        for module in list(sys.modules.values()):
            if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
                _record_status(file)
    if _is_cacheable(index, statuses):
        with suppress(OSError, InputError):
            _open_cache().put(key, {"files": statuses, "infos": list(map(asdict, index.infos))})
    return index


def _open_cache() -> Cache:
    return Cache(Workspace.from_path().cache).get_section("metadata")


def _build_index(registry_file: Path | None) -> PluginIndex:
    from bench_core.config import load_registry
    from bench_core.devtools.metadata import list_plugin_info

    registry = load_registry(registry_file)
    infos = [info for kind in KINDS for info in list_plugin_info(registry, kind)]
    return PluginIndex(infos, registry.plugins.load_errors)


def _is_cacheable(index: PluginIndex, statuses: dict[str, _Status]) -> bool:
    """An error may be transient, and a file that changed recently may differ from what was read."""
    cutoff = bench_core.IMPORTED_AT - _TIMESTAMP_RESOLUTION_NS
    return not (
        index.load_errors
        or any(info.problem and not info.missing_extra for info in index.infos)
        or any(status[0] > cutoff for status in statuses.values() if isinstance(status, list))
    )


def _read_status(path: str) -> _Status:
    """Unlike the modification time, the change time cannot be set back."""
    try:
        status = os.stat(path)  # noqa: PTH116  (there are thousands, and Path is slower)
        if stat.S_ISDIR(status.st_mode):
            return compute_digest(sorted({*os.listdir(path)} - {"__pycache__"}))  # noqa: PTH208
    except OSError, ValueError:
        return None
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino]


@contextmanager
def _record_statuses() -> Iterator[dict[str, _Status]]:
    """Yield a dict that receives the status of each path that the block reads or lists."""
    _install_audit_hook()
    _active_recordings.append({})
    try:
        yield _active_recordings[-1]
    finally:
        _active_recordings.pop()


def _record_status(path: str) -> None:
    statuses = _active_recordings[-1]
    if path not in statuses:
        statuses[path] = None  # listing a directory raises an audit event for the same path
        statuses[path] = _read_status(path)


@cache
def _install_audit_hook() -> None:
    def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
        if not _active_recordings or event not in ("open", "os.listdir", "os.scandir"):
            return
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT)
        if not (is_write or isinstance(arguments[0], int)):
            path = os.fsdecode(arguments[0] or ".")
            if "__pycache__" not in path and not path.startswith(("/proc/", "/sys/", "/dev/")):
                _record_status(path)

    sys.addaudithook(handle_event)
