"""Draws the critical-difference diagram."""

from math import isfinite

from bench_core.analysis.ranks import Ranking
from bench_core.reporting.figures.axes import Scale
from bench_core.reporting.figures.canvas import Canvas, Dot, Text, estimate_text_width
from bench_core.reporting.figures.palette import BLUE, FAINT, FOREGROUND, MUTED

_AXIS_Y = 52
_ROW_HEIGHT = 18


def draw_critical_difference(ranking: Ranking) -> Canvas:
    """Draw each method at its mean rank. A bar joins methods that do not differ significantly."""
    count, cliques, ranks = len(ranking.rows), ranking.find_cliques(), ranking.mean_ranks
    left_count = (count + 1) // 2
    labels = [f"{row.label}  {rank:.2f}" for row, rank in zip(ranking.rows, ranks, strict=True)]
    left = estimate_text_width(labels[:left_count]) + 24
    right = left + min(max(280, 20 * count), 520)
    first_row_y = _AXIS_Y + 26 + 7 * len(cliques)
    width = right + estimate_text_width(labels[left_count:]) + 24
    canvas = Canvas(width, first_row_y + _ROW_HEIGHT * left_count, "Critical-difference diagram")
    scale = Scale([1, count], left, right)
    canvas.add_line([(left, _AXIS_Y), (right, _AXIS_Y)], FOREGROUND)
    for tick in range(1, count + 1, 1 + count // 26):
        canvas.add_line([(scale(tick), _AXIS_Y - 4), (scale(tick), _AXIS_Y)], FOREGROUND)
        canvas.add_marks(Text(scale(tick), _AXIS_Y - 13, str(tick), "middle", MUTED, 11))
    heading = "No significant difference"
    if isfinite(ranking.critical_difference):
        heading = f"Critical difference {ranking.critical_difference:.2f}"
        canvas.add_line([(left, 23), (scale(1 + ranking.critical_difference), 23)], BLUE, 3)
    canvas.add_marks(Text(left, 10, heading, color=BLUE))
    for index, (label, rank) in enumerate(zip(labels, ranks, strict=True)):
        if index < left_count:
            end_x, text = (
                left - 12,
                Text(left - 18, first_row_y + _ROW_HEIGHT * index, label, "end"),
            )
        else:
            y = first_row_y + _ROW_HEIGHT * (count - 1 - index)
            end_x, text = right + 12, Text(right + 18, y, label)
        canvas.add_line([(scale(rank), _AXIS_Y), (scale(rank), text.y), (end_x, text.y)], FAINT)
        canvas.add_marks(Dot(scale(rank), _AXIS_Y, 2.5, FOREGROUND), text)
    for row, (first, last) in enumerate(cliques):
        y = _AXIS_Y + 12 + 7 * row
        canvas.add_line([(scale(ranks[first]) - 2, y), (scale(ranks[last]) + 2, y)], BLUE, 3)
    return canvas
