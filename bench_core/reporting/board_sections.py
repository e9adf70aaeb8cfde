"""The section of one leaderboard."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import isnan
from typing import Any

from bench_core.analysis.conditions import LEARNING_CURVE, ROBUSTNESS
from bench_core.analysis.config_diff import find_differing_keys, get_option_texts
from bench_core.analysis.leaderboard import Leaderboard, LeaderboardRow
from bench_core.analysis.misclassifications import compute_median_quality, find_misclassified_clips
from bench_core.errors import format_list
from bench_core.reporting import board_summaries
from bench_core.reporting.content import (
    IntervalPlot,
    Section,
    Table,
    build_frame,
    format_difference_cells,
)
from bench_core.reporting.formats import (
    format_board_title,
    format_estimate,
    format_method,
    format_percent,
    format_quantity,
)
from bench_core.results import Result

_METRIC_TITLES = {"accuracy": "Accuracy", "class_accuracy": "Mean class", "macro_f1": "Macro F1"}
_MAX_ERROR_ROWS = 30


def build_board_section(board: Leaderboard) -> Section:
    """Return the board's sentences, and those of its tables that have rows."""
    tables = {
        "leaderboard": _build_leaderboard_table(board),
        "differences": _build_difference_table(board),
        "cost": _build_cost_table(board),
        "early": _build_curve_table(
            board,
            "Early prediction",
            "Accuracy in percent, by the percentage of each clip that was observed.",
            lambda result: {f"{observed}%": value for observed, value in result.curve.items()},
        ),
        ROBUSTNESS: _build_curve_table(
            board,
            "Accuracy retained",
            "Perturbed accuracy, averaged over the severities, in percent of the clean accuracy. "
            "Overall is the mean of the row.",
            _get_retained_accuracy,
        ),
        f"{ROBUSTNESS}-differences": _build_difference_table(
            board.select_condition(ROBUSTNESS), "Mean accuracy under perturbations"
        ),
        LEARNING_CURVE: _build_curve_table(
            board,
            "Learning curve",
            f"Accuracy in percent, by the number of training {board.subject_unit}s.",
            lambda result: result.learning_curve,
        ),
        f"{LEARNING_CURVE}-differences": _build_difference_table(
            board.select_condition(LEARNING_CURVE), "Mean accuracy over the learning curve"
        ),
        "options": _build_option_table(board),
        "published": _build_published_table(board),
    }
    return Section(
        format_board_title(board),
        board_summaries.describe_scope(board),
        board_summaries.describe_finding(board),
        board_summaries.list_cautions(board),
        {name: table for name, table in tables.items() if table and len(table.frame)},
    )


def build_error_table(result: Result, quality: Mapping[str, float]) -> Table | None:
    """Return the misclassified clips with their tracking `quality`, if any has one."""
    errors = [each for each in find_misclassified_clips(result) if each.clip.id in quality]
    if not errors:
        return None
    errors.sort(key=lambda each: quality[each.clip.id])
    rows = [
        {
            "Clip": each.clip.id,
            "Subject": "" if result.subject_unit == "clip" else each.clip.subject,
            "Class": result.classes[each.clip.label],
            "Predicted": result.classes[each.prediction],
            "Tracking quality": f"{quality[each.clip.id]:.2f}",
        }
        for each in errors[:_MAX_ERROR_ROWS]
    ]
    error_median, other_median = compute_median_quality(result, quality)
    caption = f"The median quality, from 0 to 1, is {error_median:.2f} for the misclassified clips"
    caption += "." if isnan(other_median) else f" and {other_median:.2f} for the others."
    if len(errors) > len(rows):
        caption += f" These are the {len(rows)} worst tracked of {len(errors):,}."
    return Table("Errors and tracking quality", caption, build_frame(rows))


def _build_leaderboard_table(board: Leaderboard) -> Table:
    pooled = [board_summaries.format_pooled_accuracy(result) for result in board.results]
    rows = []
    for rank, row in zip(board.ranks, board.rows, strict=True):
        figure = board.get_published(row)
        metrics = {
            title: format_estimate(row.metrics[key]) for key, title in _METRIC_TITLES.items()
        }
        spread = f"{format_percent(row.seed_sd)} (n={row.seed_count})"
        rows.append(
            {"#": rank, "Method": format_method(row), "Accuracy": metrics["Accuracy"]}
            | {"Pooled": format_percent(row.result.pooled_accuracy or 0) if any(pooled) else ""}
            | metrics
            | {"Seed SD": spread if row.seed_count > 1 else "", "CPU s": _format_seconds(row)}
            | {"Published": f"{figure.accuracy:g}" if figure else ""}
        )
    caption = f"In percent, with 95% intervals over test {board.subject_unit}s."
    if any(pooled):
        caption += " Accuracy is the mean over splits; Pooled counts every prediction equally."
    if any(result.precomputed for result in board.results):
        caption += f" {board_summaries.PRECOMPUTED_NOTE}"
    plot = IntervalPlot("Accuracy", [row.metrics["accuracy"] for row in board.rows])
    return Table("Leaderboard", caption, build_frame(rows), plot)


def _format_seconds(row: LeaderboardRow) -> str:
    if isnan(row.seconds):
        return ""
    text = f"{row.seconds:.{1 if row.seconds < 100 else 0}f}"
    return text if row.device == "cpu" else f"{text} (wall clock on {row.device})"


def _build_difference_table(board: Leaderboard | None, quantity: str = "") -> Table | None:
    if board is None or board.reference is None:
        return None
    rows = [
        {"Method": format_method(row)} | format_difference_cells(difference)
        for row, difference in board.differences.items()
    ]
    family = "each comparison with the baseline" if board.baseline else "every pair of methods"
    caption = (
        f"Accuracy points, with an uncorrected 95% interval, and test {board.subject_unit}s won "
        f"and lost. The verdict follows p, which is corrected for {family}."
    )
    title = f"{f'{quantity}, paired' if quantity else 'Paired'} with {board.reference.label}"
    plot = IntervalPlot.from_differences(list(board.differences.values()))
    return Table(title, caption, build_frame(rows), plot)


def _build_cost_table(board: Leaderboard) -> Table:
    rows = [
        {
            "Method": format_method(row),
            "Accuracy": format_percent(row.accuracy),
            "Parameters": format_quantity(cost.parameter_count),
            "FLOPs": format_quantity(cost.flop_count),
            "Size": format_quantity(cost.model_bytes, "B"),
            "Latency ms": f"{1000 * cost.latency_seconds:.1f}" if cost.latency_seconds else "",
            "Device": cost.device,
        }
        for row in board.rows
        if (cost := row.result.cost)
    ]
    caption = "Of one trained model. FLOPs and latency are for one clip, on the run's machine."
    return Table("Model cost", caption, build_frame(rows))


def _build_curve_table(
    board: Leaderboard, title: str, caption: str, get_curve: Callable[[Result], Mapping[Any, float]]
) -> Table:
    rows = [
        {"Method": format_method(row)} | {str(x): format_percent(y) for x, y in curve.items()}
        for row in board.rows
        if (curve := get_curve(row.result))
    ]
    return Table(title, caption, build_frame(rows), first_shaded_column=1)


def _get_retained_accuracy(result: Result) -> dict[str, float]:
    """Return the mean first, so that its column precedes every method's perturbations."""
    return dict(sorted(result.retained_accuracy.items(), key=lambda item: item[0] != "overall"))


def _build_option_table(board: Leaderboard) -> Table:
    option_sets = [get_option_texts(result.config) for result in board.results]
    rows = []
    for key in find_differing_keys(option_sets):
        labels_by_value = defaultdict(list)
        for row, options in zip(board.rows, option_sets, strict=True):
            if key in options and key != "seeds":  # the leaderboard shows the seeds
                labels_by_value[options[key]].append(row.label)
        rows += [
            {"Option": key, "Value": value, "Methods": format_list(labels, 8)}
            for value, labels in labels_by_value.items()
        ]
    caption = "Among the methods that have the option."
    return Table("Options that differ", caption, build_frame(rows))


def _build_published_table(board: Leaderboard) -> Table:
    rows = [
        {"Method": p.name, "Accuracy": f"{p.accuracy:g}", "Source": p.source, "Note": p.note}
        for p in board.published
    ]
    caption = "As their sources give them, not measured here. Their clips and splits may differ."
    return Table("Published figures", caption, build_frame(rows))
