"""Mean ranks with the dataset as the unit, after Demšar (JMLR 2006)."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import permutations
from math import factorial, inf

import numpy as np
from scipy import stats

from bench_core.analysis.intervals import ALPHA
from bench_core.analysis.leaderboard import Leaderboard
from bench_core.analysis.overall import OverallComparison, OverallRow

_MAX_EXACT_PERMUTATIONS = 400_000
_RANDOM_PERMUTATIONS = 20_000


@dataclass(frozen=True)
class Ranking:
    """The methods that ran on all of `boards`, best first. See `run_friedman_test`."""

    boards: list[Leaderboard]
    rows: list[OverallRow]
    mean_ranks: np.ndarray
    p: float
    critical_difference: float
    #: What the overall comparison has, and the ranks cannot use.
    omitted_boards: list[Leaderboard]
    omitted_rows: list[OverallRow]

    @classmethod
    def from_overall(cls, overall: OverallComparison) -> Ranking | None:
        """Return None unless two methods share two datasets."""
        boards, rows = _select_complete_block(overall)
        if len(boards) < 2:
            return None
        accuracies = np.array([[row.runs[board].accuracy for row in rows] for board in boards])
        mean_ranks, p, critical_difference = run_friedman_test(accuracies)
        order = np.argsort(mean_ranks, kind="stable")
        return cls(
            boards,
            [rows[index] for index in order],
            mean_ranks[order],
            p,
            critical_difference,
            omitted_boards=[board for board in overall.boards if board not in boards],
            omitted_rows=[row for row in overall.rows if row not in rows],
        )

    def find_cliques(self) -> list[tuple[int, int]]:
        """Return the first and last index of each maximal range with no significant difference."""
        limits = self.mean_ranks + self.critical_difference - 1e-9
        ends = np.searchsorted(self.mean_ranks, limits) - 1
        return [
            (start, int(end))
            for start, end in enumerate(ends)
            if end > start and (start == 0 or end > ends[start - 1])
        ]


def run_friedman_test(accuracies: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Run Friedman's test and Nemenyi's post-hoc test, both by permuting ranks within datasets.

    Parameters
    ----------
    accuracies : ndarray of shape (datasets, methods)

    Returns
    -------
    mean_ranks : ndarray of shape (methods,)
        1 is best.
    p : float
        Exact for small tables, and otherwise from random permutations.
    critical_difference : float
        The smallest significant difference of mean ranks. It is infinite if Friedman's test is not
        significant, or if no difference could be.
    """
    ranks = stats.rankdata(-accuracies.round(10), axis=1)
    null_sums = _permute_rank_sums(ranks)
    p = float(np.mean((null_sums**2).sum(axis=1) >= (ranks.sum(axis=0) ** 2).sum()))
    ranges, counts = np.unique(np.ptp(null_sums, axis=1), return_counts=True)
    tail_probabilities = counts[::-1].cumsum()[::-1] / counts.sum()
    significant_ranges = ranges[(tail_probabilities <= ALPHA) & (p <= ALPHA)]
    return ranks.mean(axis=0), p, float(significant_ranges.min(initial=inf)) / len(ranks)


def _permute_rank_sums(ranks: np.ndarray) -> np.ndarray:
    """Return each method's rank sum under the null hypothesis, of shape (permutations, methods).

    Both statistics ignore the order of the methods, so the first dataset's ranks stay fixed.
    """
    dataset_count, method_count = ranks.shape
    sums = ranks[:1]
    if factorial(method_count) ** (dataset_count - 1) <= _MAX_EXACT_PERMUTATIONS:
        for row in ranks[1:]:
            sums = (sums[:, None] + list(permutations(row))).reshape(-1, method_count)
        return sums
    generator = np.random.default_rng(0)
    permutation_count = _RANDOM_PERMUTATIONS if method_count <= 100 else 1_000
    for row in ranks[1:]:
        sums = sums + generator.permuted(np.tile(row, (permutation_count - 1, 1)), axis=1)
    return np.vstack([ranks.sum(axis=0), sums])


def _select_complete_block(
    overall: OverallComparison,
) -> tuple[list[Leaderboard], list[OverallRow]]:
    """Return a large set of boards and of methods that ran on all of them.

    Protocols on the same people are not independent, so each population gives its largest board.
    Boards are added largest first while two methods remain, and the largest block is returned.
    """
    boards_by_population = defaultdict(list)
    for board, population in overall.populations.items():
        boards_by_population[population].append(board)
    candidates = [max(boards, key=_get_size) for boards in boards_by_population.values()]
    candidates.sort(key=_get_size, reverse=True)
    best_boards: list[Leaderboard] = []
    best_rows: list[OverallRow] = []
    for start, first in enumerate(candidates):
        boards, rows = [first], [row for row in overall.rows if first in row.runs]
        for board in candidates[start + 1 :]:
            remaining_rows = [row for row in rows if board in row.runs]
            if len(remaining_rows) >= 2:
                boards, rows = [*boards, board], remaining_rows
                if len(boards) * len(rows) >= len(best_boards) * len(best_rows):
                    best_boards, best_rows = boards, rows
    return sorted(best_boards, key=lambda board: board.dataset), best_rows


def _get_size(board: Leaderboard) -> tuple[int, int]:
    return len(board.rows), len(board.subjects)
