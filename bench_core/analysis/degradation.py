"""Tests whether one method loses less accuracy than another under a test condition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench_core.analysis.intervals import compute_seed_variance
from bench_core.analysis.leaderboard import Leaderboard, LeaderboardRow
from bench_core.analysis.paired_tests import Difference, PairedDesign, SubjectScores, compare_pairs

#: A condition, a method's label and the label of the method to compare it with.
type Question = tuple[str, str, str]


@dataclass(frozen=True)
class Degradation:
    """Two methods' changes from their clean accuracy, which are negative if they lose any."""

    method_change: float
    reference_change: float
    #: The method's change minus the reference's: positive if the method is the more robust.
    difference: Difference


def compare_degradation(
    boards: Sequence[Leaderboard], questions: Sequence[Question]
) -> dict[Question, Degradation]:
    """Test each question on the boards where both methods have its condition.

    The correction covers all `questions`. One that no board can answer is omitted.
    """
    series = [(condition, label) for condition, *labels in questions for label in labels]
    design = PairedDesign([_compute_changes(board, series) for board in boards])
    pairs = np.arange(len(series)).reshape(-1, 2)
    weights = design.compute_weights(pairs)
    answerable = np.flatnonzero(weights.any(axis=1))
    changes = np.nan_to_num([test_set.scores.sum(axis=1) for test_set in design.test_sets])
    differences = compare_pairs(design, pairs[answerable])
    return {
        questions[index]: Degradation(
            weights[index] @ changes[:, 2 * index],
            weights[index] @ changes[:, 2 * index + 1],
            difference,
        )
        for index, difference in zip(answerable.tolist(), differences, strict=True)
    }


def _compute_changes(board: Leaderboard, series: Sequence[tuple[str, str]]) -> SubjectScores:
    """Return the scores of each (condition, label), minus that label's clean scores."""
    rows_by_key: dict[tuple[str, str], LeaderboardRow] = {}
    for condition in {condition for condition, _ in series}:
        if condition_board := board.select_condition(condition):
            rows_by_key |= {(condition, row.label): row for row in condition_board.rows}
    rows = [rows_by_key.get(key) for key in series]
    clean_by_label = {row.label: row for row in board.rows}
    clean_rows = [clean_by_label.get(label) for _, label in series]
    seed_variances = [
        compute_seed_variance(row.seed_accuracies - clean.seed_accuracies) if row and clean else 0
        for row, clean in zip(rows, clean_rows, strict=True)
    ]
    scores = board.get_subject_scores(rows)
    changes = scores.scores - board.get_subject_scores(clean_rows).scores
    return replace(scores, scores=changes, seed_variances=np.array(seed_variances))
