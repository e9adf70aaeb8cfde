"""Protocols for recordings that come with a split, or without subject ids."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from bench_core import InputError, Protocol, Record, Split, natural_order
from bench_plugins.datasets.manifest.path_labels import SPLIT_NAMES


def get_subset(record: Record, group: str = "split") -> str | None:
    """Return "train", "val" or "test"; None if the record's `group` is none of those."""
    return SPLIT_NAMES.get(record.groups.get(group, "").lower())


@dataclass
class PredefinedSplit(Protocol):
    """The data's own split: `train` against `test`, or against `val` if there is no `test`."""

    group: Annotated[str, Field(description="the column, or a pickle's scheme such as xview")] = (
        "split"
    )

    def splits(self, records: Sequence[Record]) -> list[Split]:
        indices = defaultdict(list)
        for index, record in enumerate(records):
            indices[get_subset(record, self.group)].append(index)
        train, test = indices["train"], indices["test"] or indices["val"]
        if not train or not test:
            raise InputError(
                f"predefined-split needs clips whose {self.group!r} is train, and test or val"
            )
        return [Split(self.group, train, test)]


@dataclass
class RecordingFolds(Protocol):
    """Folds of whole recordings, balanced by class. Each recording is tested once."""

    folds: Annotated[int, Field(ge=2, description="how many folds, at most")] = 5

    def splits(self, records: Sequence[Record]) -> list[Split]:
        labels: dict[str, Counter[str]] = defaultdict(Counter)
        for record in records:
            labels[record.subject][record.label] += 1
        recordings_by_label = defaultdict(list)
        for recording in natural_order(labels):
            recordings_by_label[labels[recording].most_common(1)[0][0]].append(recording)
        recording_counts = Counter(label for counts in labels.values() for label in counts)
        if max(recording_counts.values()) < 2:
            raise InputError(
                "each class has only one recording, and its clips cannot both train and be tested; "
                "add recordings, or a 'subject' or 'split' column"
            )
        fold_count = min(self.folds, len(labels), max(recording_counts.values()))
        # Consecutive takes are the most alike, so a class's recordings are divided into runs.
        folds, offset = {}, 0
        for recordings in recordings_by_label.values():
            for rank, recording in enumerate(recordings):
                step = rank * fold_count // max(len(recordings), fold_count)
                folds[recording] = (offset + step) % fold_count
            offset += len(recordings)
        return [
            Split(
                f"fold {fold + 1}",
                [index for index, record in enumerate(records) if folds[record.subject] != fold],
                [index for index, record in enumerate(records) if folds[record.subject] == fold],
            )
            for fold in sorted(set(folds.values()))
        ]
