"""Selects the figures of a comparison, for the page and for papers."""

from collections.abc import Callable, Iterator, Mapping
from math import isfinite
from statistics import fmean

import numpy as np

from bench_core.analysis.comparison import Comparison
from bench_core.analysis.leaderboard import Leaderboard, LeaderboardRow
from bench_core.analysis.overall import OverallComparison
from bench_core.reporting.escape import make_file_names
from bench_core.reporting.figures import curves, heatmaps, joint_weights, paired, ranks
from bench_core.reporting.figures.canvas import Canvas
from bench_core.reporting.figures.palette import SERIES
from bench_core.reporting.formats import format_board_names, format_board_title
from bench_core.reporting.overall_sections import list_paired_rows
from bench_core.results import Result

#: Tables list every run. Figures would be unreadable with more methods or subjects than these.
MAX_DRAWN_METHODS = 40
MAX_DRAWN_SUBJECTS = 50


def select_drawn_rows(board: Leaderboard) -> list[LeaderboardRow]:
    """Return the best rows, and the reference."""
    rows = enumerate(board.rows)
    return [row for index, row in rows if index < MAX_DRAWN_METHODS or row is board.reference]


def draw_board_figures(board: Leaderboard) -> dict[str, Canvas]:
    """Return the figures that compare the board's methods, by name."""
    rows = select_drawn_rows(board)
    labels, classes = [row.label for row in rows], board.newest_result.classes
    by_class = np.array([row.counts.by_class for row in rows])
    figures = {"classes": heatmaps.draw_accuracy_grid(labels, classes, by_class, "class")}
    has_few_subjects = len(board.subjects) <= MAX_DRAWN_SUBJECTS
    if has_few_subjects:
        by_subject = np.array([row.counts.by_subject for row in rows])
        figures["subjects"] = heatmaps.draw_accuracy_grid(
            labels, board.subjects, by_subject, board.subject_unit
        )
    if board.differences:
        figures["differences"] = paired.draw_board_forest(board, rows, has_few_subjects)
    # Wall-clock time on an accelerator is not comparable with processor time.
    timed_rows = [row for row in rows if isfinite(row.seconds) and row.device == "cpu"]
    if len(timed_rows) > 1:
        points = {row.label: (row.seconds, row.accuracy) for row in timed_rows}
        figures["time"] = curves.draw_accuracy_against_time(points)
    figures |= _draw_condition_figures(board)
    return {name: figure.add_synthetic_label(board.synthetic) for name, figure in figures.items()}


def draw_method_figures(board: Leaderboard, row: LeaderboardRow) -> dict[str, Canvas]:
    """Return the figures of one run, by name."""
    figures = {"confusion": heatmaps.draw_confusion_matrix(row.result)}
    if board.reference and row in board.differences and len(board.subjects) <= MAX_DRAWN_SUBJECTS:
        figures["paired"] = paired.draw_slope_chart(row, board.reference)
    return {name: figure.add_synthetic_label(board.synthetic) for name, figure in figures.items()}


def draw_pair_matrix(overall: OverallComparison) -> Canvas:
    """Return the overall difference of each pair of the best methods."""
    rows = overall.rows[:MAX_DRAWN_METHODS]
    differences = [[overall.get_difference(row, other) for other in rows] for row in rows]
    figure = heatmaps.draw_difference_matrix([row.label for row in rows], differences)
    return figure.add_synthetic_label(overall.synthetic)


def iter_paper_figures(comparison: Comparison) -> Iterator[tuple[str, Canvas]]:
    """Yield every figure, with a relative path that has no suffix."""
    if ranking := comparison.ranking:
        figure = ranks.draw_critical_difference(ranking)
        yield "ranks", figure.add_synthetic_label(ranking.boards[0].synthetic)
        yield from _iter_overall_figures(comparison.overall)
    directories = make_file_names(map(format_board_title, comparison.boards))
    for directory, board in zip(directories, comparison.boards, strict=True):
        for name, figure in draw_board_figures(board).items():
            yield f"{directory}/{name}", figure
        rows = select_drawn_rows(board)
        for stem, row in zip(make_file_names(row.label for row in rows), rows, strict=True):
            figures, result = draw_method_figures(board, row), row.result
            if joint_weights.has_joint_weights(result):
                figure = joint_weights.draw_joint_weights(result, range(len(result.classes)))
                figures["weights"] = figure.add_synthetic_label(board.synthetic)
            for name, figure in figures.items():
                yield f"{directory}/{name}-{stem}", figure


def _iter_overall_figures(overall: OverallComparison) -> Iterator[tuple[str, Canvas]]:
    yield "overall/pairs", draw_pair_matrix(overall)
    names, rows = format_board_names(overall.boards), list_paired_rows(overall)[:MAX_DRAWN_METHODS]
    for stem, row in zip(make_file_names(row.label for row in rows), rows, strict=True):
        figure = paired.draw_dataset_forest(overall, row, names)
        yield f"overall/forest-{stem}", figure.add_synthetic_label(overall.synthetic)


def _draw_condition_figures(board: Leaderboard) -> dict[str, Canvas]:
    figures = {}
    if series := _select_series(board, lambda result: result.curve):
        figures["early"] = curves.draw_early_curves(series)
    if series := _select_series(board, lambda result: result.learning_curve):
        figures["learning-curve"] = curves.draw_learning_curves(series, board.subject_unit)
    # The same methods, in the same colours, appear under every perturbation.
    by_label = {row.label: each for row in board.rows if (each := row.result.robustness)}
    by_label = dict(list(by_label.items())[: len(SERIES)])
    names = dict.fromkeys(name for robustness in by_label.values() for name in robustness)
    infos = {name: info for run in board.results for name, info in run.perturbations.items()}
    for stem, name in zip(make_file_names(names), names, strict=True):
        series = {label: robustness.get(name, {}) for label, robustness in by_label.items()}
        figures[f"robustness-{stem}"] = curves.draw_severity_curves(series, name, infos.get(name))
    return figures


def _select_series(
    board: Leaderboard, get_curve: Callable[[Result], Mapping[int, float]]
) -> dict[str, Mapping[int, float]]:
    """Return the curves with the highest means, as many as there are colours."""
    series = {row.label: curve for row in board.rows if (curve := get_curve(row.result))}
    labels = sorted(series, key=lambda label: -fmean(series[label].values()))
    return {label: series[label] for label in labels[: len(SERIES)]}
