"""Matches a table's rows to the trials and test clips of a protocol."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from bench_core.api.tables import Row, Table
from bench_core.errors import InputError, format_list
from bench_core.results import FULL_LENGTH, Result, SplitInfo
from bench_core.workflows.prediction_file.cells import NameIndex, parse_integer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class MatchedRow:
    row: Row
    split: str
    seed: int
    observed: int  # percent
    clip_index: int


class RowMatcher:
    """Matches the rows of `table` to the splits of `base`.

    The constructor raises `InputError` for a row that is repeated or not about a test clip.
    """

    def __init__(self, table: Table, base: Result) -> None:
        self._table, self._base = table, base
        # Clips that the dataset excludes have indices past those of `base.clips`.
        clip_ids = [*(clip.id for clip in base.clips), *base.excluded]
        self._clips = NameIndex(table, "clip", clip_ids, "clip")
        self._split_names = [split.name for split in base.splits]
        self._splits = NameIndex(table, "split", self._split_names, "split")
        self._testing_splits = defaultdict(set)
        for split in base.splits:
            for clip_index in split.test:
                self._testing_splits[clip_index].add(split.name)
        self._dropped = {(split.name, id_) for split in base.splits for id_ in split.dropped}
        self._groups = self._group_rows()
        self._seeds = sorted({seed for _, seed, _ in self._groups}) or [0]
        self._percentages = sorted({observed for *_, observed in self._groups} | {FULL_LENGTH})

    def get_rows(self) -> list[MatchedRow]:
        """Return the rows in the order of split, seed, percentage observed and test clip."""
        return [
            MatchedRow(rows[index], split.name, seed, observed, index)
            for split, seed, observed, rows in self._iter_groups()
            for index in split.test
            if index in rows
        ]

    def check_complete(self) -> None:
        """Raise `InputError` unless every test clip has a row for each seed and percentage."""
        for split, seed, observed, rows in self._iter_groups():
            if missing_ids := [self._base.clips[i].id for i in split.test if i not in rows]:
                scope = f" in split {split.name!r}" if len(self._split_names) > 1 else ""
                scope += f" with seed {seed}" if len(self._seeds) > 1 else ""
                scope += f" at {observed}% observed" if len(self._percentages) > 1 else ""
                problem = (
                    f"no prediction{scope} for {len(missing_ids)} of the {len(split.test)} test "
                    f"clips: {format_list(missing_ids)}"
                )
                raise InputError.at(self._table.path, None, problem)

    def _iter_groups(self) -> Iterator[tuple[SplitInfo, int, int, dict[int, Row]]]:
        for split, seed, observed in product(self._base.splits, self._seeds, self._percentages):
            yield split, seed, observed, self._groups.get((split.name, seed, observed), {})

    def _group_rows(self) -> dict[tuple[str, int, int], dict[int, Row]]:
        """Return the rows by (split, seed, observed), and then by clip index."""
        groups: dict[tuple[str, int, int], dict[int, Row]] = defaultdict(dict)
        ignored_ids = set()
        for row in self._table:
            if row.get_cell("side").casefold() == "train":
                continue
            clip_index = self._clips.get_index(row)
            if (split := self._find_split(row, clip_index)) is None:
                ignored_ids.add(row.get_cell("clip"))
                continue
            seed = parse_integer(row, "seed", range(2**32))
            observed = parse_integer(row, "observed", range(1, FULL_LENGTH + 1), FULL_LENGTH)
            first_row = groups[split, seed, observed].setdefault(clip_index, row)
            if first_row is not row:
                raise row.make_error(f"{row.get_cell('clip')} is already on line {first_row.line}")
        if ignored_ids:
            logger.info(
                f"Ignored, as the protocol leaves them out: {format_list(sorted(ignored_ids))}."
            )
        return groups

    def _find_split(self, row: Row, clip_index: int) -> str | None:
        """Return the split that tests the row's clip; None if the protocol leaves the clip out."""
        if clip_index >= len(self._base.clips):
            return None
        clip_id, candidates = self._base.clips[clip_index].id, self._split_names
        if len(candidates) > 1 and row.get_cell("split"):
            candidates = [candidates[self._splits.get_index(row)]]
        splits = self._testing_splits[clip_index].intersection(candidates)
        if len(splits) > 1:
            raise row.make_error(f"{len(splits)} splits test {clip_id}; add a column 'split'")
        if not splits and not any((name, clip_id) in self._dropped for name in candidates):
            scope = f", split {candidates[0]!r}" if candidates != self._split_names else ""
            raise row.make_error(
                f"{clip_id} is not a test clip of {self._base.protocol}{scope}; "
                "`--template` lists the training and test clips of every split"
            )
        return next(iter(splits), None)
