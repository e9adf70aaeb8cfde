"""Options that name code, as "file.py:Name" or "package.module:Name"."""

import importlib
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, get_args

from bench_core.errors import InputError
from bench_core.plugins.file_modules import import_file, make_module_name
from bench_core.plugins.fingerprint import (
    CodeFingerprint,
    compute_code_fingerprint,
    compute_module_fingerprint,
    find_module_file,
)
from bench_core.plugins.options import get_option_hints

_REFERENCE_PATTERN = re.compile(r"(?P<source>.+\.py|[\w.]+):(?P<name>[^\W\d]\w*)")
_MARKER = object()

#: The annotation of an option that names a class, as "file.py:Name" relative to the registry file
#: or as "package.module:Name". Its source becomes part of the cache key; `load_reference` loads it.
CodeReference = Annotated[str, _MARKER]

# The directory of each reference that a registry or a call in this process has named.
_trusted_references: dict[str, Path] = {}


class ResolvedReference(str):
    """A reference's text, with the location that it was resolved to."""

    module: str
    file: Path
    fingerprint: str


def trust_references(content: Any, directory: Path) -> None:
    """Let `load_reference` load every reference among the values of a registry's `content`."""
    if isinstance(content, str) and _REFERENCE_PATTERN.fullmatch(content):
        _trusted_references[content] = directory
    elif isinstance(content, list | dict):
        for item in content.values() if isinstance(content, dict) else content:
            trust_references(item, directory)


def load_reference(reference: str | type) -> Any:
    """Import and return what an option of type `CodeReference` names.

    Parameters
    ----------
    reference : str or class
        The option's value. A class is returned unchanged.

    Raises
    ------
    InputError
        If it cannot be imported, or if no registry or call has named it. A model file alone
        therefore never chooses what code runs.
    """
    if not isinstance(reference, str):
        return reference
    if not isinstance(reference, ResolvedReference):
        _require_trusted(reference)
        reference, _ = _resolve_reference(reference, _trusted_references[reference])
    source, _, name = reference.rpartition(":")
    if not source.endswith(".py"):
        module = importlib.import_module(source)
    elif getattr(sys.modules.get(reference.module), "__fingerprint__", "") == reference.fingerprint:
        module = sys.modules[reference.module]
    else:
        module = import_file(reference.file)
        vars(module)["__fingerprint__"] = reference.fingerprint
    if not hasattr(module, name):
        raise InputError(f"{reference.file} defines no {name!r}")
    return getattr(module, name)


def resolve_references(
    cls: type, options: Mapping[str, Any], directory: Path | None
) -> dict[str, tuple[Any, CodeFingerprint]]:
    """Return the resolved value and the fingerprint of each reference option. Nothing is run."""
    resolved: dict[str, tuple[Any, CodeFingerprint]] = {}
    for name, hint in get_option_hints(cls).items():
        value = options.get(name)
        if isinstance(value, ResolvedReference):
            resolved[name] = value, compute_module_fingerprint(value.module, value.file)
        elif isinstance(value, str) and value and _has_marker(hint):
            resolved[name] = _resolve_reference(value, directory)
        elif isinstance(value, type) and _has_marker(hint):
            resolved[name] = value, compute_code_fingerprint(value)
    return resolved


def check_stored_references(cls: type, options: Mapping[str, Any]) -> None:
    """Raise `InputError` if options from a model file name code that no registry or call does."""
    for name, hint in get_option_hints(cls).items():
        if isinstance(value := options.get(name), str) and value and _has_marker(hint):
            _require_trusted(value)


def _require_trusted(reference: str) -> None:
    if reference not in _trusted_references:
        raise InputError(f"no loaded registry names {reference!r}; give it with --registry")


def _has_marker(hint: Any) -> bool:
    return hint is _MARKER or any(map(_has_marker, get_args(hint)))


def _resolve_reference(
    text: str, directory: Path | None
) -> tuple[ResolvedReference, CodeFingerprint]:
    if not (match := _REFERENCE_PATTERN.fullmatch(text)):
        raise InputError(f'expected "file.py:Name" or "package.module:Name", got {text!r}')
    source = match["source"]
    if directory is None:  # the command line, a Python call or a stored configuration
        is_local = Path(source).is_file()
        directory = Path.cwd() if is_local else _trusted_references.get(text, Path.cwd())
    if source.endswith(".py"):
        file: Path | None = (directory / Path(source).expanduser()).resolve()
        module = make_module_name(Path(str(file)))
    else:
        file, module = find_module_file(source), source
    if file is None or not file.is_file():
        raise InputError(f"there is no {f'file {file}' if file else f'module {source}'}")
    try:
        code = compute_module_fingerprint(module, file)
    except SyntaxError as error:
        raise InputError.at(file, error.lineno, f"SyntaxError: {error.msg}") from None
    content = file.read_bytes()
    if not re.search(rb"\b%s\b|import \*" % re.escape(match["name"].encode()), content):
        raise InputError(f"{file} defines no {match['name']!r}")
    reference = ResolvedReference(text)
    reference.module, reference.file, reference.fingerprint = module, file, code.fingerprint
    _trusted_references[text] = directory
    return reference, code
