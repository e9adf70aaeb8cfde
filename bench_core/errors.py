"""The exceptions for invalid input, and the formatting that their messages share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Self


class InputError(ValueError):
    """Invalid input. The command line prints the message, without a traceback, and exits with 2."""

    @classmethod
    def at(cls, file: object, line: int | None, problem: str) -> Self:
        """Return an error that names the file, and the 1-based line unless it is None."""
        return cls(f"{file}: {problem}" if line is None else f"{file}, line {line}: {problem}")


class MissingExtraError(InputError):
    """An optional library is not installed. The registry file that needs it is not at fault."""

    @classmethod
    def from_requirement(cls, name: str, module: str, requirement: str) -> Self:
        return cls(f'{name} needs {module}; run: pip install "{requirement}"')


class InapplicableMethodError(InputError):
    """A method cannot run on a dataset. A benchmark skips it; naming it explicitly is refused."""


class CorruptCacheError(Exception):
    """A cache entry was corrupted or removed after it was computed."""


def format_unknown_name(kind: str, name: str, choices: Iterable[str]) -> str:
    """Return a message that `name` is not a valid `kind`, with the closest choices and then all."""
    names = sorted(choices)
    closest = get_close_matches(name.lower(), names, n=3, cutoff=0.5)
    hint = f" Did you mean {' or '.join(map(repr, closest))}?" if closest else ""
    return f"unknown {kind} {name!r}.{hint} Choices: {format_list(names, 60) or 'none'}."


def format_list(items: Iterable[object], max_items: int = 5) -> str:
    """Join the first `max_items` items with commas, followed by the count of the others."""
    names = [str(item) for item in items]
    suffix = f" and {len(names) - max_items} more" if len(names) > max_items else ""
    return ", ".join(names[:max_items]) + suffix


def redact_credentials(text: str) -> str:
    """Remove the user, password and query from every URI in `text`."""
    return re.sub(r"(://[^\s?]*)\?\S+", r"\1", re.sub(r"://\S*@", "://", text))
