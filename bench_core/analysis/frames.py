"""Comparisons as data frames of numbers, for Python, CSV and JSON. Accuracies are fractions."""

from typing import Any

import pandas as pd

from bench_core.analysis.comparison import Comparison
from bench_core.analysis.intervals import Estimate
from bench_core.analysis.leaderboard import Leaderboard, LeaderboardRow
from bench_core.analysis.overall import OverallComparison
from bench_core.analysis.paired_tests import Difference
from bench_core.results import Result

_DIFFERENCE_COLUMNS = (
    *("difference", "difference_low", "difference_high"),
    *("wins", "losses", "p", "corrected_p", "verdict"),
)
_COST_COLUMNS = ("parameter_count", "flop_count", "model_bytes", "latency_seconds", "device")
#: The columns are the same whatever the runs.
RUN_COLUMNS = (
    *("dataset", "protocol", "group", "method", "rank"),
    *("accuracy", "accuracy_low", "accuracy_high"),
    *("class_accuracy", "class_accuracy_low", "class_accuracy_high"),
    *("macro_f1", "macro_f1_low", "macro_f1_high"),
    *("reference", *_DIFFERENCE_COLUMNS, "subjects", "splits", "seeds", "seed_sd", "seconds"),
    *("mean_rank", "published", "published_source", "synthetic", "imported", "run_id", "error"),
    *("pooled_accuracy", "retained_accuracy", "subject_unit", "precomputed", *_COST_COLUMNS),
)
PAIR_COLUMNS = (
    *("method", "reference", *_DIFFERENCE_COLUMNS, "subject_count", "dataset_count"),
    *("method_rank", "reference_rank", "method_precomputed", "reference_precomputed"),
)
_INTEGER_COLUMNS = {
    *("group", "rank", "wins", "losses", "subjects", "splits", "seeds"),
    *("parameter_count", "flop_count", "model_bytes"),
}


def build_run_frame(comparison: Comparison) -> pd.DataFrame:
    """Return a row of `RUN_COLUMNS` for each run. A failed run has an `error` and no metrics."""
    mean_ranks: dict[LeaderboardRow, float] = {}
    if ranking := comparison.ranking:
        for overall_row, mean_rank in zip(ranking.rows, ranking.mean_ranks, strict=True):
            mean_ranks |= {overall_row.runs[board]: mean_rank for board in ranking.boards}
    records = [
        _describe_row(board, row) | {"rank": rank, "mean_rank": mean_ranks.get(row)}
        for board in comparison.boards
        for rank, row in zip(board.ranks, board.rows, strict=True)
    ]
    for result in comparison.failed_runs:
        records.append(_identify_run(result) | {"error": result.error or "failed"})
    return _build_frame(records, RUN_COLUMNS)


def build_pair_frame(overall: OverallComparison) -> pd.DataFrame:
    """Return a row of `PAIR_COLUMNS` for each pair of methods.

    A pair that shares no test set has a `dataset_count` of 0, and no difference or verdict.
    """
    records = []
    for row, reference in overall.iter_pairs():
        difference = overall.get_difference(row, reference)
        record = _describe_difference(difference) | {
            "subject_count": difference.subject_count if difference else 0,
            "dataset_count": difference.dataset_count if difference else 0,
        }
        for role, each in (("method", row), ("reference", reference)):
            record |= {role: each.label, f"{role}_precomputed": each.precomputed}
            record[f"{role}_rank"] = each.rank
        records.append(record)
    return _build_frame(records, PAIR_COLUMNS)


def _build_frame(records: list[dict[str, Any]], columns: tuple[str, ...]) -> pd.DataFrame:
    dtypes = {column: "Int64" for column in columns if column in _INTEGER_COLUMNS}
    return pd.DataFrame(records, columns=list(columns)).astype(dtypes)


def _identify_run(result: Result) -> dict[str, Any]:
    names = ("dataset", "protocol", "method", "synthetic", "imported", "precomputed", "run_id")
    return {name: getattr(result, name) for name in names}


def _describe_row(board: Leaderboard, row: LeaderboardRow) -> dict[str, Any]:
    result = row.result
    record = _identify_run(result) | {
        "group": board.group_number or 1,
        "method": row.label,
        "reference": board.reference.label if board.reference else None,
        "verdict": "reference" if row is board.reference else None,
        "subjects": len(board.subjects),
        "subject_unit": board.subject_unit,
        "splits": len(result.splits),
        "seeds": row.seed_count,
        "seed_sd": row.seed_sd,
        "seconds": row.seconds,
        "pooled_accuracy": result.pooled_accuracy,
        "retained_accuracy": result.retained_accuracy.get("overall"),
    }
    record |= _describe_difference(board.differences.get(row))
    record |= result.cost.model_dump() if result.cost else {}
    for name, estimate in row.metrics.items():
        record |= _describe_estimate(name, estimate)
    if figure := board.get_published(row):
        record |= {"published": figure.accuracy / 100, "published_source": figure.source}
    return record


def _describe_difference(difference: Difference | None) -> dict[str, Any]:
    if difference is None:
        return {}
    names = ("wins", "losses", "p", "corrected_p", "verdict")
    values = {name: getattr(difference, name) for name in names}
    return _describe_estimate("difference", difference.estimate) | values


def _describe_estimate(name: str, estimate: Estimate) -> dict[str, Any]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
