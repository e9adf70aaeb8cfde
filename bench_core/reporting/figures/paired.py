"""Draws paired differences between methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan

from bench_core.analysis.intervals import Estimate
from bench_core.analysis.leaderboard import Leaderboard, LeaderboardRow
from bench_core.analysis.overall import OverallComparison, OverallRow
from bench_core.reporting.figures.axes import Scale, draw_x_axis, draw_y_axis, separate_labels
from bench_core.reporting.figures.canvas import Canvas, Dot, Shape, Text, estimate_text_width
from bench_core.reporting.figures.palette import BACKGROUND, BLUE, FAINT, FOREGROUND, MUTED, RED

_ROW_HEIGHT = 22
_MAX_LABELLED_SUBJECTS = 16
#: Significant verdicts have a filled marker in these colours.
_VERDICT_COLORS = {"better": BLUE, "worse": RED}


@dataclass(frozen=True)
class _ForestRow:
    label: str
    estimate: Estimate
    #: "" if the row was not tested.
    verdict: str
    subject_differences: Sequence[float] = ()


def draw_board_forest(
    board: Leaderboard, rows: Sequence[LeaderboardRow], shows_subjects: bool
) -> Canvas:
    """Draw each row's difference from the board's reference, over each subject's difference."""
    reference = board.reference
    assert reference is not None
    forest_rows = [
        _ForestRow(
            row.label,
            difference.estimate,
            difference.verdict,
            (row.counts.by_subject - reference.counts.by_subject).tolist()
            if shows_subjects
            else (),
        )
        for row in rows
        if (difference := board.differences.get(row))
    ]
    title = f"Accuracy minus that of {reference.label}, points"
    return _draw_forest(forest_rows, title, f"one {board.subject_unit}" if shows_subjects else "")


def draw_dataset_forest(
    overall: OverallComparison, row: OverallRow, board_names: Mapping[Leaderboard, str]
) -> Canvas:
    """Draw the difference of `row` from the reference on each dataset, and then overall."""
    differences = overall.compute_board_differences(row, overall.reference)
    forest_rows = [_ForestRow(board_names[b], each.estimate, "") for b, each in differences.items()]
    total = overall.get_difference(row, overall.reference)
    assert total is not None
    forest_rows.append(_ForestRow("Overall", total.estimate, total.verdict))
    return _draw_forest(forest_rows, f"{row.label} minus {overall.reference.label}, points", "")


def _draw_forest(rows: Sequence[_ForestRow], title: str, subject_legend: str) -> Canvas:
    left = estimate_text_width(row.label for row in rows) + 18
    right, bottom = left + max(300, estimate_text_width([title])), 30 + _ROW_HEIGHT * len(rows)
    canvas = Canvas(right + 16, bottom + 44, title)
    fractions = [v for r in rows for v in (*vars(r.estimate).values(), *r.subject_differences)]
    scale = Scale.from_percentages([0, *(100 * value for value in fractions)], left, right)
    draw_x_axis(canvas, scale, 26, bottom, title)
    canvas.add_line([(scale(0), 26), (scale(0), bottom)], MUTED)
    for index, row in enumerate(rows):
        y, estimate = 30 + _ROW_HEIGHT * (index + 0.5), row.estimate
        color = _VERDICT_COLORS.get(row.verdict, FOREGROUND if row.verdict else MUTED)
        canvas.add_marks(Text(left - 12, y, row.label, "end"))
        for value in row.subject_differences:
            canvas.add_marks(Dot(scale(100 * value), y + 5, 2, MUTED, 0.55))
        if not isnan(estimate.low):
            ends = [(scale(100 * value), y) for value in (estimate.low, estimate.high)]
            canvas.add_line(ends, color, 1.6)
        if row.verdict:
            is_filled = row.verdict in _VERDICT_COLORS
            _draw_marker(canvas, scale(100 * estimate.value), y, color, is_filled=is_filled)
        else:
            canvas.add_marks(Dot(scale(100 * estimate.value), y, 2.8, color))
    for offset, label in ((4, "significant"), (90, "unsettled")):
        _draw_marker(canvas, left + offset, 12, FOREGROUND, is_filled=label == "significant")
        canvas.add_marks(Text(left + offset + 9, 12, label, color=MUTED, size=11))
    if subject_legend:
        canvas.add_marks(Dot(left + 172, 12, 2, MUTED, 0.55))
        canvas.add_marks(Text(left + 179, 12, subject_legend, color=MUTED, size=11))
    return canvas


def _draw_marker(canvas: Canvas, x: float, y: float, color: str, *, is_filled: bool) -> None:
    canvas.add_marks(Dot(x, y, 4.5, color))
    if not is_filled:
        canvas.add_marks(Dot(x, y, 3, BACKGROUND))


def draw_slope_chart(row: LeaderboardRow, reference: LeaderboardRow) -> Canvas:
    """Draw a line for each test subject, from the accuracy of `reference` to that of `row`."""
    unit = row.result.subject_unit
    names = [f"{unit} {subject}" for subject in row.counts.subjects]
    labels = names if len(names) <= _MAX_LABELLED_SUBJECTS else []
    starts, ends = 100 * reference.counts.by_subject, 100 * row.counts.by_subject
    half_width = max(30, estimate_text_width([row.label, reference.label]) / 2)
    left, top, bottom = max(70, half_width + 4), 12, 272
    right = left + max(170, 2 * half_width + 12)
    width = right + max(half_width + 4, estimate_text_width(labels, 11) + 28)
    canvas = Canvas(width, bottom + 32, f"{row.label} and {reference.label} on each {unit}")
    scale = Scale.from_percentages([*starts, *ends], bottom, top)
    draw_y_axis(canvas, scale, 50, right, "Accuracy, %")
    for name, start, end in zip(names, starts, ends, strict=True):
        color = MUTED if abs(end - start) < 1e-9 else BLUE if end > start else RED
        tooltip = f"{name}: {start:.1f} to {end:.1f}"
        points = [(left, scale(start)), (right, scale(end))]
        canvas.add_marks(Shape([points], color, 1.6, tooltip=tooltip))
        canvas.add_marks(*(Dot(*point, 3.5, color, tooltip=tooltip) for point in points))
    label_ys = separate_labels([scale(end) for end in ends], 13, bottom)
    for label, end, label_y in zip(labels, ends, label_ys, strict=False):
        canvas.add_line([(right + 6, scale(end)), (right + 18, label_y)], FAINT)
        canvas.add_marks(Text(right + 22, label_y, label, color=MUTED, size=11))
    canvas.add_marks(Text(left, bottom + 18, reference.label, "middle"))
    canvas.add_marks(Text(right, bottom + 18, row.label, "middle"))
    return canvas
