"""Compares methods over the test subjects of all the datasets that each pair shares."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from math import nan

import numpy as np
from scipy.sparse.csgraph import connected_components

from bench_core.analysis.comparable_runs import get_age_key
from bench_core.analysis.config_diff import get_base_name
from bench_core.analysis.intervals import Estimate
from bench_core.analysis.leaderboard import Leaderboard, LeaderboardRow, rank_sorted
from bench_core.analysis.paired_tests import Difference, PairedDesign, SubjectScores, compare_pairs
from bench_core.analysis.versions import get_method_options, get_version, make_labels
from bench_core.errors import InputError, format_list, format_unknown_name

#: Methods are tuned on this protocol, which tests training subjects.
_TUNING_PROTOCOL = "validation"


@dataclass(eq=False)
class OverallRow:
    """One model, with its run on each leaderboard that has one."""

    label: str
    runs: dict[Leaderboard, LeaderboardRow] = field(default_factory=dict)
    #: One plus the number of ranked methods that are ahead of it.
    rank: int = 0
    #: False if it lacks half or more of the datasets, so that its rank is only indicative.
    is_ranked: bool = False

    @property
    def method(self) -> str:
        return next(iter(self.runs.values())).result.method

    @property
    def precomputed(self) -> bool:
        """Whether any of its runs is precomputed."""
        return any(run.result.precomputed for run in self.runs.values())


class OverallComparison:
    """Every pair of methods, tested once over the subjects of the datasets that it shares.

    Attributes
    ----------
    boards : list of Leaderboard
    omitted_boards : dict
        The leaderboards that take no part, each with "synthetic", "tuning" or "baseline" as the
        reason.
    populations : dict
        The population of each of `boards`.
    rows : list of OverallRow
        Best first, with the ranked methods before the others.
    reference : OverallRow
        The baseline, or else the best method.
    """

    def __init__(self, boards: Sequence[Leaderboard], baseline: str | None = None) -> None:
        self.baseline = baseline
        self.omitted_boards = _find_omitted_boards(boards)
        self.boards = [board for board in boards if board not in self.omitted_boards]
        self.populations = _merge_populations(self.boards)
        rows = _collect_rows(self.boards)
        self._indices = {row: index for index, row in enumerate(rows)}
        self._scores = {board: self._get_scores(board, rows) for board in self.boards}
        self._design = PairedDesign(list(self._scores.values()))
        self.rows = self._rank_rows(rows)
        self.reference = self.rows[0] if baseline is None else self._find_baseline(baseline)

    @property
    def dataset_count(self) -> int:
        return len(set(self.populations.values()))

    @property
    def synthetic(self) -> bool:
        return self.boards[0].synthetic

    @cached_property
    def differences(self) -> dict[tuple[OverallRow, OverallRow], Difference]:
        """The first method's accuracy minus the second's, for each pair of the family.

        The family is every pair that shares a test set, or with a baseline, every such pair with
        it. The second method is the baseline, or else the one listed first in `rows`.
        """
        pairs = [pair for pair in self.iter_pairs() if self.get_shared_boards(*pair)]
        differences = compare_pairs(self._design, self._to_indices(pairs))
        return dict(zip(pairs, differences, strict=True))

    def iter_pairs(self) -> Iterator[tuple[OverallRow, OverallRow]]:
        """Yield the pairs of `differences`, and also those that share no test set."""
        if self.baseline is None:
            return ((row, reference) for reference, row in combinations(self.rows, 2))
        return ((row, self.reference) for row in self.rows if row is not self.reference)

    def get_difference(self, row: OverallRow, reference: OverallRow) -> Difference | None:
        """Return the accuracy of `row` minus that of `reference`, if the pair was tested."""
        if reverse := self.differences.get((reference, row)):
            estimate = reverse.estimate
            negated = Estimate(0 - estimate.value, -estimate.high, -estimate.low)
            return replace(reverse, estimate=negated, wins=reverse.losses, losses=reverse.wins)
        return self.differences.get((row, reference))

    def get_shared_boards(self, row: OverallRow, other: OverallRow) -> list[Leaderboard]:
        return [board for board in row.runs if board in other.runs]

    def count_datasets(self, row: OverallRow) -> int:
        return len({self.populations[board] for board in row.runs})

    def compute_board_differences(
        self, row: OverallRow, reference: OverallRow
    ) -> dict[Leaderboard, Difference]:
        """Return the pair's uncorrected difference on each leaderboard that it shares."""
        pair = self._to_indices([(row, reference)])
        return {
            board: compare_pairs(PairedDesign([self._scores[board]]), pair)[0]
            for board in self.get_shared_boards(row, reference)
        }

    def compute_mean_accuracy(self, row: OverallRow) -> float:
        """Return the weighted mean accuracy on the best method's test sets.

        It is NaN if `row` lacks one, as means over different datasets would not be comparable.
        """
        best = self.rows[0]
        if not best.runs.keys() <= row.runs.keys():
            return nan
        (weights,) = self._design.compute_weights(self._to_indices([(row, best)]))
        accuracies = [row.runs[board].accuracy if board in row.runs else 0 for board in self.boards]
        return float(weights @ accuracies)

    def count_subjects(self) -> dict[str, int]:
        """Return the number of distinct test subjects, by `Leaderboard.subject_unit`."""
        subjects: dict[str, set[tuple[str, str]]] = {}
        for board, population in self.populations.items():
            unit_subjects = subjects.setdefault(board.subject_unit, set())
            unit_subjects.update((population, subject) for subject in board.subjects)
        return {unit: len(members) for unit, members in subjects.items()}

    def _get_scores(self, board: Leaderboard, rows: Sequence[OverallRow]) -> SubjectScores:
        scores = board.get_subject_scores([row.runs.get(board) for row in rows])
        return replace(scores, population=self.populations[board])

    def _to_indices(self, pairs: Sequence[tuple[OverallRow, OverallRow]]) -> np.ndarray:
        indices = [[self._indices[row] for row in pair] for pair in pairs]
        return np.array(indices, dtype=int).reshape(-1, 2)

    def _rank_rows(self, rows: Sequence[OverallRow]) -> list[OverallRow]:
        """Order the methods by how many ranked ones are more accurate on the shared datasets.

        If every method has every dataset, this is the order of the mean accuracy.
        """
        dataset_counts = np.array([self.count_datasets(row) for row in rows])
        is_ranked = 2 * dataset_counts > dataset_counts.max()
        pairs = np.indices((len(rows), len(rows))).reshape(2, -1).T
        differences = self._design.compute_differences(pairs).round(10).reshape(len(rows), -1)
        loss_counts = (differences[:, is_ranked] < 0).sum(axis=1)
        for row, flag, loss_count in zip(rows, is_ranked, loss_counts, strict=True):
            row.is_ranked, row.rank = bool(flag), 1 + int(loss_count)
        margins = dict(zip(rows, differences.sum(axis=1).round(8), strict=True))
        rows = sorted(rows, key=lambda r: (not r.is_ranked, r.rank, -margins[r], r.label))
        ranked_rows = [row for row in rows if row.is_ranked]
        for row, rank in zip(ranked_rows, rank_sorted([r.rank for r in ranked_rows]), strict=True):
            row.rank = rank
        return rows

    def _find_baseline(self, name: str) -> OverallRow:
        rows = [row for row in self.rows if row.label == name]
        rows = rows or [
            row
            for row in self.rows
            if row.method == name or any(run.label == name for run in row.runs.values())
        ]
        rows = rows or [row for row in self.rows if row.method == get_base_name(name)]
        if not rows:
            raise InputError(format_unknown_name("baseline", name, [r.label for r in self.rows]))
        if len(rows) > 1:
            labels = format_list(repr(row.label) for row in rows)
            raise InputError(f"baseline {name!r} is ambiguous; give one of {labels}")
        return rows[0]


def _find_omitted_boards(boards: Sequence[Leaderboard]) -> dict[Leaderboard, str]:
    """Omit synthetic data if there is real data, and tuning runs if there are test runs.

    If that would omit every run of the baseline, the boards without it are omitted first.
    """
    omitted_boards = {}
    if not all(board.synthetic for board in boards):
        omitted_boards = {board: "synthetic" for board in boards if board.synthetic}
    remaining = [board for board in boards if board not in omitted_boards]
    tuning = [board for board in remaining if get_base_name(board.protocol) == _TUNING_PROTOCOL]
    if len(tuning) < len(remaining):
        omitted_boards |= dict.fromkeys(tuning, "tuning")
    if any(board.reference for board in boards if board not in omitted_boards):
        return omitted_boards
    omitted_boards = {board: "baseline" for board in boards if not board.reference}
    return omitted_boards | _find_omitted_boards([board for board in boards if board.reference])


def _merge_populations(boards: Sequence[Leaderboard]) -> dict[Leaderboard, str]:
    """Return each board's population. The same recordings under two names are one population."""
    keys = [
        {("population", board.population), ("data", board.newest_result.data_fingerprint)}
        for board in boards
    ]
    _, components = connected_components(np.array([[bool(a & b) for b in keys] for a in keys]))
    names: dict[int, str] = {}
    return {
        board: names.setdefault(component, board.population)
        for board, component in zip(boards, components, strict=True)
    }


def _collect_rows(boards: Sequence[Leaderboard]) -> list[OverallRow]:
    """Join each model's runs across `boards`. On one board, its run with the most seeds counts."""
    runs = [(board, row) for board in boards for row in board.rows]
    runs.sort(key=lambda run: get_age_key(run[1].result), reverse=True)
    runs_by_model: dict[Hashable, dict[Leaderboard, LeaderboardRow]] = {}
    for board, row in runs:
        name = row.result.method, row.result.imported
        key = name, get_version(row.result)
        # An import's version differs on every dataset, so the newest imports join by name.
        if row.result.imported and board not in runs_by_model.get((name, ""), {}):
            key = name, ""
        model_runs = runs_by_model.setdefault(key, {})
        model_runs[board] = max(model_runs.get(board, row), row, key=lambda run: run.seed_count)
    models = list(reversed(runs_by_model.values()))
    results = [next(iter(model_runs.values())).result for model_runs in models]
    labels = make_labels(results, [get_method_options(result) for result in results])
    return [
        OverallRow(label, {board: model_runs[board] for board in boards if board in model_runs})
        for label, model_runs in zip(labels, models, strict=True)
    ]
