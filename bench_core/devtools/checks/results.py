"""The result of a check, and the assertions that checks are written with."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

# Another batch size, or work shared between prefixes, changes the order of float32 sums.
_RELATIVE_TOLERANCE = 1e-3
_ABSOLUTE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: Literal["passed", "failed", "skipped"]
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.check}: {self.reason}"


class ContractViolationError(Exception):
    """The plugin returned without an exception, but its behaviour violates the contract."""


class CheckSkippedError(Exception):
    """The check does not apply, or lacks its input. The message is the reason."""


def assert_contract(condition: object, message: str) -> None:
    if not condition:
        raise ContractViolationError(message)


def are_equal(actual: Sequence[Any], expected: Sequence[Any]) -> bool:
    """Return whether two sequences of arrays are exactly equal."""
    return len(actual) == len(expected) and all(map(np.array_equal, actual, expected, strict=True))


def are_close(actual: Sequence[Any], expected: Sequence[Any]) -> bool:
    """`are_equal` with a tolerance relative to each expected array's largest magnitude."""
    return len(actual) == len(expected) and all(map(_is_close, actual, expected, strict=True))


@contextmanager
def annotate_input(description: str) -> Iterator[None]:
    """Add a description of the input, as a note, to any exception raised in the block."""
    try:
        yield
    except Exception as error:
        error.add_note(f"given {description}")
        raise


def _is_close(actual: Any, expected: Any) -> bool:
    actual, expected = np.asarray(actual, dtype=float), np.asarray(expected, dtype=float)
    tolerance = _RELATIVE_TOLERANCE * np.abs(expected).max() + _ABSOLUTE_TOLERANCE
    return actual.shape == expected.shape and bool(np.abs(actual - expected).max() <= tolerance)
