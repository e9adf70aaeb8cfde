"""Protocols divide a dataset's clips into training and test sets."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from bench_core.api.dataset import Record
from bench_core.errors import InputError, format_list, format_unknown_name

MAX_SPLITS = 5_000
_SUBSET_NAME = re.compile(r"(train|test|val|dev|eval|hold).*|")


@dataclass(frozen=True)
class Split:
    """Indices into the list of records. One model is trained and tested on each split."""

    name: str
    train: Sequence[int]
    test: Sequence[int]


class Protocol(ABC):
    """A rule that makes splits. Options are the constructor's arguments, as for a `Feature`."""

    citation: ClassVar[str] = ""
    #: True keeps test clips that are copies of training clips, to match a published figure.
    keeps_duplicates: ClassVar[bool] = False
    #: A sentence that is shown with this protocol's results.
    note: ClassVar[str] = ""

    @abstractmethod
    def splits(self, records: Sequence[Record]) -> list[Split]:
        """Return the splits of `records`, each with a distinct name."""

    def check_records(self, records: Sequence[Record]) -> None:  # noqa: B027
        """Raise `InputError` if an option names what no record has. Subsets are not checked."""


def natural_order(names: Iterable[str]) -> list[str]:
    """Return the distinct names, sorted with "s2" before "s10"."""

    def make_sort_key(name: str) -> tuple[list[str | int], str]:
        tokens = re.split(r"(\d+)", name)
        return [int(token) if i % 2 else token for i, token in enumerate(tokens)], name

    return sorted(set(names), key=make_sort_key)


def _normalize_value(value: int | str) -> str:
    """Remove what typing changes in an identifier: case, outer spaces and a number's zeros."""
    text = str(value).strip().casefold()
    return match[1] if (match := re.fullmatch(r"0*(\d+)(\.0)?", text)) else text


def _match_values(requested: Iterable[int | str], values: Collection[str]) -> set[str]:
    """Return the `values` that were requested, exactly or else after normalization."""
    inexact = {_normalize_value(name) for name in requested if str(name) not in values}
    exact = {str(name) for name in requested if str(name) in values}
    return exact | {value for value in values if _normalize_value(value) in inexact}


def _check_values(kind: str, requested: Iterable[int | str], values: Collection[str]) -> None:
    for name in requested:
        if not _match_values([name], values):
            raise InputError(format_unknown_name(kind, str(name), values))


def _check_disjoint(kind: str, train: Iterable[str], test: Iterable[str]) -> None:
    if shared := set(train) & set(test):
        raise InputError(f"{kind} {format_list(natural_order(shared))} is in both train and test")


def _list_subjects(records: Sequence[Record]) -> list[str]:
    return natural_order(record.subject for record in records)


def _split_by_value(
    name: str, values: Sequence[str], train: Collection[str], test: Collection[str]
) -> Split:
    return Split(
        name,
        [index for index, value in enumerate(values) if value in train],
        [index for index, value in enumerate(values) if value in test],
    )


def _train_on_subjects(records: Sequence[Record], subjects: Sequence[str]) -> Split:
    values, train = [record.subject for record in records], set(subjects)
    return _split_by_value(f"train {','.join(subjects)}", values, train, set(values) - train)


def _test_on_subjects(records: Sequence[Record], subjects: Sequence[str]) -> Split:
    complement = _train_on_subjects(records, subjects)
    return Split(f"test {','.join(subjects)}", complement.test, complement.train)


@dataclass
class FixedSubjects(Protocol):
    """One split, from a list of training subjects, of test subjects, or both."""

    train: Annotated[Sequence[int | str], Field(description="by default, all but `test`")] = ()
    test: Annotated[Sequence[int | str], Field(description="by default, all but `train`")] = ()

    def __post_init__(self) -> None:
        _check_disjoint("subject", map(str, self.train), map(str, self.test))

    def check_records(self, records: Sequence[Record]) -> None:
        _check_values("subject", [*self.train, *self.test], set(_list_subjects(records)))

    def splits(self, records: Sequence[Record]) -> list[Split]:
        if not self.train and not self.test:
            raise InputError("list the subjects: --set protocol.train=[1,3,5] or protocol.test=…")
        values = [record.subject for record in records]
        subjects = set(values)
        train, test = _match_values(self.train, subjects), _match_values(self.test, subjects)
        _check_disjoint("subject", train, test)
        train = train if self.train else subjects - test
        return [_split_by_value("fixed", values, train, test if self.test else subjects - train)]


@dataclass
class FixedGroups(Protocol):
    """One split by an attribute other than the subject, such as the camera."""

    group: Annotated[str, Field(description="the name of the group")]
    train: Annotated[Sequence[int | str], Field(description="its values that train")]
    test: Annotated[
        Sequence[int | str], Field(description="its values that test; by default, all others")
    ] = ()

    def check_records(self, records: Sequence[Record]) -> None:
        requested = map(_normalize_value, [*self.train, *self.test])
        _check_values(self.group, requested, set(self._get_values(records)))

    def splits(self, records: Sequence[Record]) -> list[Split]:
        values = self._get_values(records)
        train, test = set(map(_normalize_value, self.train)), set(map(_normalize_value, self.test))
        _check_disjoint(self.group, train, test)
        if not test:
            test = set(values) - train
            # The rest of a camera's values is a test set. The rest of train, val and test is not.
            names_subsets = any(map(_SUBSET_NAME.fullmatch, train | test))
            if len(test) > 1 and names_subsets:
                raise InputError(
                    f"the group {self.group!r} also has the values "
                    f"{format_list(map(repr, natural_order(test)), 10)}; "
                    "choose those to test with --set protocol.test=[...]"
                )
        return [_split_by_value(self.group, values, train, test)]

    def _get_values(self, records: Sequence[Record]) -> list[str]:
        for record in records:
            if self.group not in record.groups:
                problem = format_unknown_name("group", self.group, record.groups)
                raise InputError(f"clip {record.id}: {problem}")
        return [_normalize_value(record.groups[self.group]) for record in records]


@dataclass
class ClassSubsets(Protocol):
    """One model for each named subset of the classes, all with the same training subjects."""

    subsets: Annotated[Mapping[str, Sequence[str]], Field(description="class labels by subset")]
    train: Annotated[Sequence[int | str], Field(description="the training subjects")]

    def check_records(self, records: Sequence[Record]) -> None:
        FixedSubjects(self.train).check_records(records)

    def splits(self, records: Sequence[Record]) -> list[Split]:
        (split,) = FixedSubjects(self.train).splits(records)
        return [
            Split(
                name,
                [index for index in split.train if records[index].label in labels],
                [index for index in split.test if records[index].label in labels],
            )
            for name, labels in self.subsets.items()
        ]


@dataclass
class AllHalves(Protocol):
    """Every choice of half the subjects trains once: 252 splits for ten subjects."""

    def splits(self, records: Sequence[Record]) -> list[Split]:
        subjects = _list_subjects(records)
        train_count = len(subjects) // 2
        if comb(len(subjects), train_count) > MAX_SPLITS:
            raise InputError(
                f"{len(subjects)} subjects have more than {MAX_SPLITS:,} halves; use random-halves"
            )
        return [_train_on_subjects(records, half) for half in combinations(subjects, train_count)]


@dataclass
class RandomHalves(Protocol):
    """Seeded, distinct choices of half the subjects to train on."""

    count: Annotated[int, Field(gt=0, le=MAX_SPLITS, description="how many splits, at most")] = 30
    seed: Annotated[int, Field(ge=0, description="selects the halves")] = 0

    def splits(self, records: Sequence[Record]) -> list[Split]:
        subjects = _list_subjects(records)
        train_count = len(subjects) // 2
        random = np.random.RandomState(self.seed)  # its stream is frozen across NumPy releases
        halves: set[tuple[int, ...]] = set()
        while len(halves) < min(self.count, comb(len(subjects), train_count)):
            halves.add(tuple(sorted(random.permutation(len(subjects))[:train_count])))
        return [_train_on_subjects(records, [subjects[i] for i in half]) for half in sorted(halves)]


@dataclass
class SubjectFolds(Protocol):
    """Subjects are assigned to folds round-robin, and each fold is tested once."""

    folds: Annotated[int, Field(ge=2, description="how many folds")] = 5

    def splits(self, records: Sequence[Record]) -> list[Split]:
        subjects = _list_subjects(records)
        if self.folds > len(subjects):
            raise InputError(
                f"folds must be at most the number of subjects, {len(subjects)}, got {self.folds}"
            )
        return [_test_on_subjects(records, subjects[i :: self.folds]) for i in range(self.folds)]


@dataclass
class LeaveOneSubjectOut(Protocol):
    """Each subject is tested once, with all the others training."""

    def splits(self, records: Sequence[Record]) -> list[Split]:
        subjects = _list_subjects(records)
        _check_split_count(len(subjects), "subjects")
        return [_test_on_subjects(records, [subject]) for subject in subjects]


@dataclass
class LeaveOneClipOut(Protocol):
    """Each clip is tested once. Its subject also trains, so this does not measure new people."""

    note = "Test subjects also appear in the training clips."

    def splits(self, records: Sequence[Record]) -> list[Split]:
        _check_split_count(len(records), "clips")
        indices = range(len(records))
        return [Split(records[i].id, [j for j in indices if j != i], [i]) for i in indices]


def _check_split_count(count: int, unit: str) -> None:
    if count > MAX_SPLITS:
        raise InputError(f"{count:,} {unit} would make more than {MAX_SPLITS:,} splits")
