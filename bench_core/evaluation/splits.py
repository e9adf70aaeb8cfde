"""Applies a protocol to a dataset, and checks that its splits are fair."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench_core.api.dataset import Listing, Record
from bench_core.api.protocol import Protocol, Split, SubjectFolds
from bench_core.config.sources import DatasetSource
from bench_core.data.loader import DatasetIndex
from bench_core.errors import InapplicableMethodError, InputError, format_list
from bench_core.plugins.protocols import Validation
from bench_core.results import SplitInfo

_MAX_LEARNING_CURVE_POINTS = 5


def make_splits(
    source: DatasetSource, protocol: Protocol, listing: Listing, name: str
) -> list[Split]:
    """Return the protocol's splits. They need only the listing, so a bad protocol fails at once."""
    records = listing.records
    if not source.subset:
        try:
            protocol.check_records(records)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    if isinstance(protocol, Validation):
        splits = _split_training_set(source, protocol, listing)
    else:
        splits = protocol.splits(records)
    if not splits or len({split.name for split in splits}) < len(splits):
        raise InputError(f"{name} must make at least one split, each with a name of its own")
    for split in splits:
        _check_split(split, records, f"{name} on {source.name}, split {split.name!r},")
    return splits


def to_split_info(split: Split, index: DatasetIndex, keeps_duplicates: bool) -> SplitInfo:
    """Return the split, without any test clip whose recording also trains unless they are kept."""
    train, test = set(map(int, split.train)), set(map(int, split.test))
    dropped: dict[int, str] = {}
    for group in () if keeps_duplicates else index.duplicates:
        if original := next((index.records[i].id for i in group if i in train), None):
            reason = f"the same recording as {original}, which trains"
            dropped |= dict.fromkeys(test & set(group), reason)
    if dropped and len(dropped) == len(test):
        raise InputError(f"every test clip of split {split.name!r} is a copy of a training clip")
    return SplitInfo(
        name=split.name,
        train=sorted(train),
        test=sorted(test - dropped.keys()),
        dropped={index.records[i].id: reason for i, reason in sorted(dropped.items())},
    )


def choose_subject_counts(index: DatasetIndex, splits: Sequence[SplitInfo]) -> list[int]:
    """Return the numbers of training subjects on a learning curve, evenly spaced in the logarithm.

    The smallest is two, for validation, or enough for about two clips of each class.
    """
    train = min((split.train for split in splits), key=len)
    max_count = min(len({index.records[i].subject for i in split.train}) for split in splits)
    class_count = len({index.labels[i] for i in train})
    min_count = max(2, round(2 * class_count * max_count / len(train)))
    if min_count >= max_count:
        raise InputError(
            f"a learning curve on {index.source.name} needs more than {min_count} training "
            f"subjects, got {max_count}"
        )
    counts = np.geomspace(min_count, max_count, _MAX_LEARNING_CURVE_POINTS).round()
    return sorted(set(map(int, counts)))


def _split_training_set(source: DatasetSource, protocol: Protocol, listing: Listing) -> list[Split]:
    dataset = source.plugin.build_plugin()
    name = listing.default_protocol or dataset.default_protocol
    default = dataset.protocols().get(name)
    outer_splits = default.splits(listing.records) if default else []
    if len(outer_splits) != 1:
        raise InapplicableMethodError(
            f"`validation` needs fixed training subjects, and the default protocol of "
            f"{source.name}, {name}, has none"
        )
    indices = outer_splits[0].train
    if listing.subject_unit in ("clip", "recording"):  # there would be one split for each
        protocol = SubjectFolds()
    return [
        replace(s, train=[indices[i] for i in s.train], test=[indices[i] for i in s.test])
        for s in protocol.splits([listing.records[i] for i in indices])
    ]


def _check_split(split: Split, records: Sequence[Record], context: str) -> None:
    if len(split.train) == 0 or len(split.test) == 0:
        raise InputError(f"{context} has no {'test' if len(split.train) else 'training'} clips")
    counts = Counter([*split.train, *split.test])
    if repeated := [records[index].id for index, count in counts.items() if count > 1]:
        raise InputError(f"{context} uses a clip twice: {format_list(repeated)}")
    if len({records[index].label for index in split.train}) < 2:
        raise InputError(f"{context} trains on only one class")
