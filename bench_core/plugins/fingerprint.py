"""Identifies a plugin's code: its source, the helpers it imports and its libraries' versions."""

import ast
import importlib.metadata
import importlib.util
import re
import sys
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import bench_core
from bench_core.api.hooks import PROJECT
from bench_core.digest import compute_bytes_digest, compute_digest

#: How the module names of one-file plugins start.
FILE_MODULE_PREFIX = "actionbench_file_"
_PROCESS_ID = uuid.uuid4().hex
_STANDARD_MODULES = sys.stdlib_module_names | {"__main__"}
_FILE_NAME = re.compile(r"[^\n\0]{1,200}\.(?!log$)[A-Za-z]\w{0,15}")


@dataclass(frozen=True)
class CodeFingerprint:
    fingerprint: str
    #: The version of each installed library that the code imports.
    versions: dict[str, str] = field(default_factory=dict)
    #: The source files, each with its string literals that look like file names.
    files: dict[Path, tuple[str, ...]] = field(default_factory=dict)

    def combine_with(self, others: Sequence[CodeFingerprint]) -> CodeFingerprint:
        """Return a fingerprint that covers this code and `others`."""
        if not others:
            return self
        parts = [self, *others]
        return CodeFingerprint(
            compute_digest([part.fingerprint for part in parts]),
            {name: version for part in parts for name, version in part.versions.items()},
            {path: literals for part in parts for path, literals in part.files.items()},
        )


@dataclass(frozen=True)
class _SourceFile:
    digest: str
    imports: Sequence[tuple[str, str]] = ()  # (module, name) pairs, from anywhere in the file
    file_names: tuple[str, ...] = ()


def compute_code_fingerprint(cls: type) -> CodeFingerprint:
    """Return the fingerprint of a class. One that exists only in memory matches no other."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    if file is None or cls.__module__ == "__main__" or "<locals>" in cls.__qualname__:
        return CodeFingerprint(uuid.uuid4().hex)
    return CodeFingerprint(cls.__qualname__).combine_with(
        [compute_module_fingerprint(cls.__module__, Path(file))]
    )


def compute_module_fingerprint(module: str, file: Path) -> CodeFingerprint:
    """Return the fingerprint of a module, without importing it."""
    code = find_sources(module, file)
    # This process may hold older code than a file edited since, so its results are not shared.
    if any(path.stat().st_mtime_ns > bench_core.IMPORTED_AT for path in code.files):
        return code.combine_with([CodeFingerprint(_PROCESS_ID)])
    return code


def find_sources(module: str, file: Path) -> CodeFingerprint:
    """Follow a module's imports through every file that is not part of an installed library."""
    sibling_path = [str(file.parent)] if module.startswith(FILE_MODULE_PREFIX) else []
    sources: dict[Path, _SourceFile] = {}
    versions: dict[str, str] = {}
    pending = [(module, file)]
    while pending:
        module, path = pending.pop()
        if path in sources:
            continue
        sources[path] = _scan_source(module, path, path.stat().st_ctime_ns)
        for imported, name in sources[path].imports:
            if imported == "bench_core":  # only the part of the harness that the plugin uses
                imported = _find_public_module(name)
            package = imported.partition(".")[0]
            # Two plugin files may have helpers of the same name, so the file's directory counts.
            specs = [PathFinder.find_spec(package, sibling_path)]
            if version := get_library_version(package):
                versions[package] = version
            else:
                specs.append(importlib.util.find_spec(package))
            pending += filter(None, (_locate_module(s, imported, name) for s in specs if s))
    return CodeFingerprint(
        compute_digest(sorted(source.digest for source in sources.values()), versions),
        versions,
        {path: source.file_names for path, source in sources.items()},
    )


def find_module_file(module: str) -> Path | None:
    """Return a module's file, without importing the module or its packages."""
    spec = importlib.util.find_spec(module.partition(".")[0]) if module[0] != "." else None
    location = spec and _locate_module(spec, module, "")
    return location[1] if location else None


@cache
def get_library_version(package: str) -> str | None:
    """Return an installed library's version; None for plugins and for code that is not one."""
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        return None
    file = Path(spec.origin)
    site_directory = file.parents[1] if spec.submodule_search_locations else file.parent
    # Import names differ from distribution names, as sklearn's does, so match the installed files.
    line = f"\n{file.relative_to(site_directory).as_posix()},"
    for distribution, record in _read_install_records(site_directory):
        if line in record and not distribution.entry_points.select(group=PROJECT):
            # A package installed from a directory or a URL can change under one version.
            is_direct = distribution.read_text("direct_url.json")
            return distribution.version + (f"+{compute_digest(record)[:8]}" if is_direct else "")
    return None


def _find_public_module(name: str) -> str:
    module = getattr(getattr(bench_core, name, None), "__module__", "")
    return module if module.startswith("bench_core.") else "bench_core.api.clip"


@cache
def _scan_source(module: str, path: Path, _changed_at: int) -> _SourceFile:
    content = path.read_bytes()
    if path.suffix != ".py":
        return _SourceFile(compute_bytes_digest(content))
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    nodes = list(ast.walk(ast.parse(content)))
    imports = [
        (imported, name)
        for imported, name in _iter_imports(nodes, package)
        if imported.partition(".")[0] not in _STANDARD_MODULES
    ]
    if module.startswith("bench_core"):
        nodes = []
    literals = (node.value for node in nodes if isinstance(node, ast.Constant))
    file_names = {text for text in literals if isinstance(text, str) and _FILE_NAME.fullmatch(text)}
    return _SourceFile(compute_bytes_digest(content), imports, tuple(sorted(file_names)))


def _iter_imports(nodes: Sequence[ast.AST], package: str) -> Iterator[tuple[str, str]]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((module, alias.name) for alias in node.names)


def _locate_module(spec: ModuleSpec, module: str, name: str) -> tuple[str, Path] | None:
    """Return the file behind `from module import name` in the top-level package `spec`."""
    for candidate in (f"{module}.{name}", module) if name else (module,):
        _, *submodules = candidate.split(".")
        if not submodules and spec.origin:
            return candidate, Path(spec.origin)
        for directory in spec.submodule_search_locations or ():
            base = Path(directory, *submodules)
            for path in (base / "__init__.py", base.with_suffix(".py")):
                if path.is_file():
                    return candidate, path
    return None


@cache
def _read_install_records(directory: Path) -> list[tuple[importlib.metadata.Distribution, str]]:
    """Return each distribution in a directory, with its list of files and their hashes."""
    distributions = importlib.metadata.distributions(path=[str(directory)])
    return [(item, f"\n{item.read_text('RECORD') or ''}") for item in distributions]
