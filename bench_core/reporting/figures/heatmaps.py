"""Draws matrices of shaded cells."""

from collections.abc import Sequence

import numpy as np

from bench_core.analysis.paired_tests import Difference
from bench_core.reporting.figures.canvas import (
    Canvas,
    Shape,
    Text,
    estimate_text_width,
    make_rectangle,
)
from bench_core.reporting.figures.palette import BACKGROUND, BLUE, FOREGROUND, GRID, MUTED, RED
from bench_core.reporting.formats import format_estimate, format_p_clause
from bench_core.results import Result

_LABEL_SIZE = 11
_CELL_SIZE = 22


def draw_confusion_matrix(result: Result) -> Canvas:
    """Draw each true class's predictions, in percent of its row. Unused classes are omitted."""
    counts = result.compute_confusion_matrix()
    used = np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1))
    counts, names = counts[np.ix_(used, used)], [result.classes[index] for index in used]
    legend = "Rows: true class. Columns: predicted. % of the row."
    grid = _Grid(names, names, f"Confusion matrix of {result.method}", legend)
    totals = counts.sum(axis=1)
    for row, column in np.argwhere(counts).tolist():
        count, fraction = counts[row, column], counts[row, column] / totals[row]
        text = f"{100 * fraction:.0f}" if fraction >= 0.005 else ""
        tooltip = f"{names[row]} predicted as {names[column]}: {count} of {totals[row]}"
        grid.add_cell(row, column, text, BLUE if row == column else RED, fraction**0.6, tooltip)
    return grid.canvas


def draw_accuracy_grid(
    methods: Sequence[str], columns: Sequence[str], accuracies: np.ndarray, column_kind: str
) -> Canvas:
    """Draw `accuracies` of shape (methods, columns) in percent, shaded by the error rate."""
    grid = _Grid(methods, columns, f"Accuracy by {column_kind}")
    for row, column in np.argwhere(np.isfinite(accuracies)).tolist():
        accuracy = accuracies[row, column]
        grid.add_cell(row, column, f"{100 * accuracy:.0f}", RED, 1 - accuracy)
    return grid.canvas


def draw_difference_matrix(
    methods: Sequence[str], differences: Sequence[Sequence[Difference | None]]
) -> Canvas:
    """Draw each row's accuracy minus each column's, in points. Significant cells are shaded."""
    legend = "Row minus column, in points. Shaded: significant."
    grid = _Grid(methods, methods, "Overall difference of each pair of methods", legend)
    for row, row_differences in enumerate(differences):
        for column, difference in enumerate(row_differences):
            if difference is None:
                continue
            text = f"{100 * difference.estimate.value:z.0f}".replace("-", "−")
            color = BLUE if difference.estimate.value > 0 else RED
            tooltip = (
                f"{methods[row]} minus {methods[column]}: "
                f"{format_estimate(difference.estimate, signed=True)}, "
                f"corrected {format_p_clause(difference.corrected_p)}"
            )
            shade = 0.01 if difference.verdict == "unsettled" else 0.45
            grid.add_cell(row, column, text, color, shade, tooltip)
    return grid.canvas


class _Grid:
    """A canvas with labelled rows and columns."""

    def __init__(
        self, rows: Sequence[str], columns: Sequence[str], description: str, legend: str = ""
    ) -> None:
        self._left = left = round(estimate_text_width(rows, _LABEL_SIZE)) + 10
        right, bottom = left + _CELL_SIZE * len(columns), _CELL_SIZE * len(rows)
        column_label_width = estimate_text_width(columns, _LABEL_SIZE)
        is_rotated = column_label_width > _CELL_SIZE
        width = max(right + 2, estimate_text_width([legend], _LABEL_SIZE))
        height = bottom + (column_label_width + 10 if is_rotated else 22) + (24 if legend else 0)
        self.canvas = Canvas(width, height, description)
        horizontal_lines = [[(left, y), (right, y)] for y in range(0, bottom + 1, _CELL_SIZE)]
        vertical_lines = [[(x, 0), (x, bottom)] for x in range(left, right + 1, _CELL_SIZE)]
        add_marks = self.canvas.add_marks
        add_marks(Shape([*horizontal_lines, *vertical_lines], GRID, 1))
        for index, name in enumerate(rows):
            add_marks(Text(left - 6, _CELL_SIZE * (index + 0.5), name, "end", size=_LABEL_SIZE))
        for index, name in enumerate(columns):
            x = left + _CELL_SIZE * (index + 0.5)
            if is_rotated:
                add_marks(Text(x, bottom + 6, name, "end", size=_LABEL_SIZE, is_rotated=True))
            else:
                add_marks(Text(x, bottom + 12, name, "middle", size=_LABEL_SIZE))
        if legend:
            add_marks(Text(width / 2, height - 10, legend, "middle", MUTED, _LABEL_SIZE))

    def add_cell(
        self, row: int, column: int, text: str, color: str, shade: float, tooltip: str = ""
    ) -> None:
        """Fill a cell with `color` at an intensity `shade` from 0 to 1, and write `text` in it."""
        x, y = self._left + _CELL_SIZE * column, _CELL_SIZE * row
        # Neither text colour is legible on the middle shades, so the scale skips them.
        is_dark = shade > 0.7
        if shade > 0:
            opacity = 0.7 + 0.3 * shade if is_dark else 0.8 * shade
            outline = make_rectangle(x, y, _CELL_SIZE, _CELL_SIZE)
            self.canvas.add_marks(Shape(outline, color, opacity=opacity, tooltip=tooltip))
        if text:
            center = x + _CELL_SIZE / 2, y + _CELL_SIZE / 2
            text_color = BACKGROUND if is_dark else FOREGROUND
            self.canvas.add_marks(Text(*center, text, "middle", text_color, 10))
