"""Restricts a dataset to some of its classes."""

from collections.abc import Sequence
from dataclasses import replace

from bench_core.api.dataset import Listing
from bench_core.api.tables import normalize_identifier
from bench_core.errors import InputError, format_list, format_unknown_name


def select_classes(listing: Listing, names: Sequence[str]) -> Listing:
    """Return `listing` with only the clips of the classes in `names`, in the dataset's order.

    A name that is not exactly a class is matched regardless of letter case and spacing.

    Raises
    ------
    InputError
        If a name matches no class or several, or if fewer than two of the classes have clips.
    """
    selected = {_match_class(name, listing.classes) for name in names}
    records = [record for record in listing.records if record.label in selected]
    if len({record.label for record in records}) < 2:
        raise InputError(
            f"dataset.only_classes needs at least two classes with clips, got {format_list(names)}"
        )
    return replace(listing, records=records, classes=[c for c in listing.classes if c in selected])


def _match_class(name: str, classes: Sequence[str]) -> str:
    if name in classes:
        return name
    key = normalize_identifier(name).casefold()
    matches = [label for label in classes if normalize_identifier(label).casefold() == key]
    if len(matches) != 1:
        raise InputError(f"dataset.only_classes: {format_unknown_name('class', name, classes)}")
    return matches[0]
