"""Reads YAML within stated limits, and records the line of every key."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import yaml

from bench_core.errors import InputError, MissingExtraError
from bench_core.plugins.validation import KeyedError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # after aliases are expanded
MAX_DEPTH = 30

type Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class YamlLocation:
    """A position in a YAML file. The default has no file, as for the command line."""

    file: Path | None = None
    lines: dict[Keys, int] = field(default_factory=dict)
    keys: Keys = ()

    @property
    def directory(self) -> Path | None:
        """What paths in the file are relative to."""
        return self.file and self.file.parent.absolute()

    def get_child(self, *keys: str | int) -> YamlLocation:
        return replace(self, keys=self.keys + keys)

    def make_error(self, problem: str) -> InputError:
        """Return an error with the file, the key path and the line of its longest known prefix."""
        if self.file is None:
            return InputError(problem)
        prefixes = (self.keys[:length] for length in range(len(self.keys), 0, -1))
        line = next((self.lines[keys] for keys in prefixes if keys in self.lines), None)
        path = ".".join(map(str, self.keys))
        return InputError.at(self.file, line, f"{path}: {problem}".lstrip(": "))

    @contextmanager
    def annotate_errors(self) -> Iterator[None]:
        """Prefix this location to any `InputError` from the block."""
        try:
            yield
        except MissingExtraError:
            raise
        except InputError as error:
            keys = error.keys if isinstance(error, KeyedError) else ()
            raise self.get_child(*keys).make_error(str(error)) from None


class _Loader(yaml.SafeLoader):
    """YAML 1.2 scalars. PyYAML's own rules read 1e-4 as text, 010 as 8 and `no` as false."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def read_yaml(file: Path) -> tuple[Any, YamlLocation]:
    """Return the file's content and the location of its root."""
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError.at(file, None, f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError.at(file, None, f"is over the limit of {MAX_BYTES:,} bytes")
    return _parse_yaml(content, file)


def parse_value(text: str) -> Any:
    """Parse a value as typed on the command line, such as 0.1, true or [1, 3]."""
    return _parse_yaml(text, Path(repr(text)))[0]


def _parse_yaml(content: bytes | str, file: Path) -> tuple[Any, YamlLocation]:
    location = YamlLocation(file, {})
    try:
        loader = _Loader(content)
        root = loader.get_single_node()
        if root is None:
            return None, location
        _index_lines(root, location)
        return loader.construct_document(root), location
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError.at(file, line, f"is not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise InputError.at(file, None, f"is not UTF-8 text: {error}".splitlines()[0]) from None
    except RecursionError:
        raise InputError.at(file, None, f"nests deeper than {MAX_DEPTH} levels") from None


def _index_lines(root: yaml.Node, location: YamlLocation) -> None:
    """Record each key's line. This walks through aliases, so the limits are checked here."""
    pending: list[tuple[yaml.Node, Keys]] = [(root, ())]
    while pending:
        node, keys = pending.pop()
        if len(keys) > MAX_DEPTH:
            raise location.make_error(f"nests deeper than {MAX_DEPTH} levels")
        if len(location.lines) > MAX_VALUES:
            raise location.make_error(f"expands to more than {MAX_VALUES:,} values")
        for key, key_node, child in _iter_children(node):
            line = key_node.start_mark.line + 1
            if (*keys, key) in location.lines:
                first_line = location.lines[*keys, key]
                raise InputError.at(location.file, line, f"{key!r} is already on line {first_line}")
            location.lines[*keys, key] = line
            pending.append((child, (*keys, key)))


def _iter_children(node: yaml.Node) -> Iterator[tuple[str | int, yaml.Node, yaml.Node]]:
    if isinstance(node, yaml.SequenceNode):
        yield from ((i, child, child) for i, child in enumerate(node.value))
    elif isinstance(node, yaml.MappingNode):
        for key, child in node.value:
            yield key.value if isinstance(key, yaml.ScalarNode) else "?", key, child
