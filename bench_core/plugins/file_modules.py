"""Imports single Python files that a registry names, with the helper modules beside them."""

import importlib.util
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from bench_core.digest import compute_digest
from bench_core.plugins.fingerprint import FILE_MODULE_PREFIX, find_sources
from bench_core.plugins.inputs import forget_inputs, track_inputs


def make_module_name(file: Path) -> str:
    """Return a module name that is unique to the file's path."""
    return FILE_MODULE_PREFIX + compute_digest(str(file))[:12]


def import_file(file: Path) -> ModuleType:
    """Import a file and the helpers beside it, reloading any that were imported before."""
    directory = str(file.parent)
    sys.path[:] = [directory, *(entry for entry in sys.path if entry != directory)]
    importlib.invalidate_caches()
    name = make_module_name(file)
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ImportError(f"a plugin file's name must end in .py, got {file.name!r}")
    # The import reports a syntax error better, and a read-only directory has no stale bytecode.
    with suppress(SyntaxError, OSError):
        _unload_modules(name, file)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with track_inputs():
        spec.loader.exec_module(module)
    return module


def import_files(files: Iterable[Path]) -> None:
    """Import, in a worker, the plugin files that its parent has imported."""
    for file in files:
        import_file(file)


def _unload_modules(name: str, file: Path) -> None:
    """Drop the loaded modules and the bytecode of a file and of the helpers beside it."""
    resident_modules = _get_resident_modules()
    packages = {
        path: path.relative_to(file.parent).parts[0].removesuffix(".py")
        for path in find_sources(name, file).files
        if path.is_relative_to(file.parent)
    }
    for module in set(sys.modules) - resident_modules:
        package = module.partition(".")[0]
        if package in packages.values() and package not in resident_modules:
            del sys.modules[module]
    for path, package in packages.items():
        if path == file or package not in resident_modules:
            forget_inputs(path)
            # Bytecode is dated to the second, so it would hide an edit made within one.
            Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)


@cache
def _get_resident_modules() -> frozenset[str]:
    """Modules loaded before the first plugin file, such as the harness, are never unloaded."""
    return frozenset(sys.modules)
