"""Tracks the files and environment variables that plugin code reads.

A cached descriptor, a cached trial and a logged run each store a snapshot of those inputs, and are
reused only while it is current.

Reads are attributed to the plugin source file that makes them and remembered for the life of the
process, so a value that is loaded once, at import or behind a cache, counts for every later task.
"""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from bench_core.digest import compute_digest
from bench_core.execution.hardware import GPU_VARIABLE
from bench_core.execution.workers import SINGLE_THREAD_ENVIRONMENT
from bench_core.plugins.fingerprint import CodeFingerprint, get_library_version

if TYPE_CHECKING:
    from bench_core.plugins.plugin_config import PluginConfig

#: The digest of each input, by "file:PATH" or "env:NAME".
type InputSnapshot = dict[str, str]

_HARNESS_VARIABLES = {GPU_VARIABLE, *SINGLE_THREAD_ENVIRONMENT}
_HARNESS_DIRECTORY = Path(__file__).parents[1]
_SYSTEM_DIRECTORIES = ("/proc/", "/sys/", "/dev/")
_COMPILED_SUFFIXES = (".pyc", ".nbi", ".nbc")
_LIBRARY_DIRECTORIES = ("site-packages", "dist-packages")
_MISSING = "missing"

_inputs_by_source: dict[str, InputSnapshot] = {}
_written_files: set[str] = set()
_ignored_directories: set[str] = set()
_tracking_depth = 0
_thread_state = threading.local()


@contextmanager
def track_inputs() -> Iterator[None]:
    """Record what plugin code reads inside the block."""
    global _tracking_depth
    _install_hooks()
    _tracking_depth += 1
    try:
        yield
    finally:
        _tracking_depth -= 1


@contextmanager
def suspend_tracking() -> Iterator[None]:
    """Record nothing in this thread, for the harness's own reads inside plugin code."""
    was_suspended = getattr(_thread_state, "is_suspended", False)
    _thread_state.is_suspended = True
    try:
        yield
    finally:
        _thread_state.is_suspended = was_suspended


def ignore_directory(directory: Path) -> None:
    """Do not count the files in `directory`, such as checkpoints, as inputs."""
    _ignored_directories.add(f"{directory.absolute()}{os.sep}")


def forget_inputs(source: Path) -> None:
    """Drop the recorded reads of a source file that is about to be imported again."""
    _inputs_by_source.pop(str(source), None)


def get_recorded_inputs(code: CodeFingerprint) -> InputSnapshot:
    """Return what this process has seen the code read, apart from its own sources and outputs."""
    inputs = {
        name: digest
        for source in code.files
        for name, digest in _inputs_by_source.get(str(source), {}).items()
    }
    return _drop_non_inputs(inputs, code)


def collect_inputs(plugin: "PluginConfig") -> InputSnapshot:
    """Return the inputs of a plugin that has just run in this process.

    Compiled libraries open files unobserved. So an existing file also counts if an option, an
    environment variable that was read, or a string literal in the source names it.
    """
    inputs = get_recorded_inputs(plugin.code)
    names = [str(v) for v in plugin.options.values() if isinstance(v, str | os.PathLike)]
    names += [os.environ.get(name[4:], "") for name in inputs if name.startswith("env:")]
    for source, literals in plugin.code.files.items():
        for literal in literals:
            names += [literal, f"{source.parent}{os.sep}{literal}"]
    for name in filter(os.path.isfile, names):
        inputs.setdefault(f"file:{name}", _compute_file_digest(name))
    return _drop_non_inputs(inputs, plugin.code)


def _drop_non_inputs(inputs: InputSnapshot, code: CodeFingerprint) -> InputSnapshot:
    if not inputs:
        return inputs
    # A package's __init__.py runs for whichever plugin happens to import from the package first.
    packages = {directory / "__init__.py" for file in code.files for directory in file.parents}
    excluded = _written_files | set(map(str, [*code.files, *packages]))
    return {
        name: digest
        for name, digest in inputs.items()
        if not (name.startswith("file:") and _normalize_path(name[5:]) in excluded)
    }


def merge_inputs(snapshots: Iterable[Mapping[str, str]]) -> InputSnapshot:
    """Return the union. An input that changed between two snapshots is never current again."""
    merged: InputSnapshot = {}
    for snapshot in snapshots:
        for name, digest in snapshot.items():
            merged[name] = digest if merged.get(name, digest) == digest else "changed"
    return merged


def are_inputs_current(snapshot: Mapping[str, str]) -> bool:
    """Return whether every input still has the digest that `snapshot` recorded."""
    return all(_compute_input_digest(name) == digest for name, digest in snapshot.items())


def _compute_input_digest(name: str) -> str:
    kind, _, target = name.partition(":")
    if kind == "file":
        return _compute_file_digest(target)
    return _hash_variable(target, os.environ[target]) if target in os.environ else _MISSING


@cache
def _hash_variable(name: str, value: str) -> str:
    """The value may be a password and the digest is logged, so guessing must be slow."""
    return hashlib.scrypt(os.fsencode(value), salt=os.fsencode(name), n=2**14, r=8, p=1).hex()[:32]


def _compute_file_digest(name: str) -> str:
    path = Path(name)
    with suppress(OSError, ValueError):
        if path.is_dir():
            return compute_digest(
                sorted({child.name for child in path.iterdir()} - {"__pycache__"})
            )
        if path.is_file():
            status = path.stat()
            return _hash_file(path.absolute(), status.st_size, status.st_ctime_ns)
    return _MISSING


@cache
def _hash_file(path: Path, _size: int, _changed_at: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


@cache
def _install_hooks() -> None:
    """Python has an audit event for opening a file, and none for reading a variable."""
    environment_class = type(os.environ)
    get_variable = environment_class.__getitem__

    def get_and_record_variable(self: Any, name: Any) -> Any:
        if _tracking_depth:
            _call_unobserved(_record_variable, name)
        return get_variable(self, name)

    environment_class.__getitem__ = get_and_record_variable  # type: ignore[method-assign]
    sys.addaudithook(_handle_audit_event)


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _tracking_depth:
        return
    if event == "open":
        _call_unobserved(_record_file, arguments[0], arguments[2])
    elif event in ("os.listdir", "os.scandir"):
        _call_unobserved(_record_file, arguments[0] or ".", os.O_RDONLY)
    elif event == "exec":
        _call_unobserved(_record_module, getattr(arguments[0], "co_filename", "<unknown>"))


def _call_unobserved(record: Callable[..., None], *arguments: Any) -> None:
    """Recording reads files itself, which must not be recorded."""
    if not getattr(_thread_state, "is_suspended", False):
        frame = sys._getframe(2)
        with suspend_tracking():
            record(frame, *arguments)


def _record_variable(frame: FrameType, name: Any) -> None:
    if isinstance(name, str) and name not in _HARNESS_VARIABLES:
        # A library's own settings are not the plugin's inputs.
        _record_input(_find_plugin_source(frame, crosses=("standard",)), f"env:{name}")


def _record_file(frame: FrameType, file: Any, flags: int) -> None:
    if isinstance(file, int):
        return
    name = os.fsdecode(file)
    path = _normalize_path(name)
    if flags & (os.O_WRONLY | os.O_CREAT):
        _written_files.add(path)
    elif not (
        path.startswith((*_SYSTEM_DIRECTORIES, *_ignored_directories))
        or path.endswith(_COMPILED_SUFFIXES)
        or "__pycache__" in path
    ):
        # A library that opens Python source is inspecting code, as numba does for its cache.
        crosses = ("standard",) if path.endswith(".py") else ("standard", "library")
        source = _find_plugin_source(frame, crosses)
        if source and (not _is_library_file(path) or path.startswith(str(Path(source).parent))):
            _record_input(source, f"file:{name}")


def _record_module(frame: FrameType, file: str) -> None:
    """A module that is imported by a computed name is not among the plugin's scanned sources."""
    if not file.startswith("<") and not _is_library_file(file):
        source = _find_plugin_source(frame, crosses=("standard", "import"))
        _record_input(source, f"file:{file}")


def _record_input(source: str | None, name: str) -> None:
    if source:
        _inputs_by_source.setdefault(source, {})[name] = _compute_input_digest(name)


def _normalize_path(name: str) -> str:
    return os.path.normpath(Path(name).absolute())


def _is_library_file(path: str) -> bool:
    return (
        path.startswith((str(Path(os.__file__).parent), str(_HARNESS_DIRECTORY)))
        or any(directory in path for directory in _LIBRARY_DIRECTORIES)
        or path in sys.path
    )


def _find_plugin_source(frame: FrameType | None, crosses: tuple[str, ...]) -> str | None:
    """Return the innermost plugin file on the stack, if only frames of kinds `crosses` precede."""
    while frame:
        kind = _classify_module(str(frame.f_globals.get("__name__")))
        if kind == "plugin":
            return frame.f_code.co_filename
        if kind not in crosses:
            return None
        frame = frame.f_back
    return None


@cache
def _classify_module(module: str) -> str:
    package = module.partition(".")[0]
    if module.startswith(("importlib._bootstrap", "_frozen_importlib")):
        return "import"
    if package in sys.stdlib_module_names:
        return "standard"
    with suppress(ImportError, ValueError):  # a module without a spec
        if package == "bench_core" or get_library_version(package):
            return "library"
    return "plugin"
