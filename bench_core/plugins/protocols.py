"""Registers the protocols that apply to any dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench_core.api.dataset import Record
from bench_core.api.hooks import hookimpl
from bench_core.api.protocol import (
    AllHalves,
    FixedGroups,
    FixedSubjects,
    LeaveOneSubjectOut,
    Protocol,
    RandomHalves,
    Split,
    SubjectFolds,
)


@dataclass
class Validation(Protocol):
    """Leaves one subject out among the default protocol's training subjects; tests no others."""

    def splits(self, records: Sequence[Record]) -> list[Split]:
        """The harness passes only the training records."""
        return LeaveOneSubjectOut().splits(records)


@hookimpl
def register_protocols() -> dict[str, type]:
    return {
        "all-halves": AllHalves,
        "groups": FixedGroups,
        "leave-one-subject-out": LeaveOneSubjectOut,
        "random-halves": RandomHalves,
        "subject-k-fold": SubjectFolds,
        "subjects": FixedSubjects,
        "validation": Validation,
    }
