"""The validation score of each candidate of a run's hyper-parameter search."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from bench_core.reporting.figures.axes import Scale, draw_x_axis
from bench_core.reporting.figures.canvas import Canvas, Dot, Text, estimate_text_width
from bench_core.reporting.figures.palette import BLUE, FAINT, FOREGROUND, MUTED
from bench_core.results import Result

_MAX_ROWS_PER_STAGE = 30
_MAX_LABEL_LENGTH = 110
_TOP, _ROW_HEIGHT, _AXIS_WIDTH = 12, 18, 320


@dataclass
class _CandidateRow:
    label: str
    scores: list[float] = field(default_factory=list)  # one for each trial that validated it
    chosen_count: int = 0


def draw_search(result: Result) -> Canvas:
    """Draw the best candidates of each stage: their mean score, and its range over trials."""
    metric = result.config.get("method", {}).get("search", {}).get("metric", "accuracy")
    rows = _rank_candidates(result, is_loss=metric == "log_loss")
    left = estimate_text_width(row.label for row in rows) + 16
    right, bottom = left + _AXIS_WIDTH, _TOP + _ROW_HEIGHT * len(rows)
    canvas = Canvas(right + 130, bottom + 44, "Hyper-parameter search")
    scores = [score for row in rows for score in row.scores]
    if metric == "log_loss":
        factor, title = 1, "Validation log loss"
        scale = Scale.from_magnitudes([max(score, 1e-6) for score in scores], left, right)
    else:
        factor, title = 100, f"Validation {metric.replace('_', ' ')}, %"
        scale = Scale.from_percentages([100 * score for score in scores], left, right)
    draw_x_axis(canvas, scale, _TOP, bottom, title)
    trial_count = len(result.outcomes)
    for index, row in enumerate(rows):
        y = _TOP + _ROW_HEIGHT * (index + 0.5)
        low, mean, high = (
            scale(max(factor * aggregate(row.scores), 1e-6)) for aggregate in (min, fmean, max)
        )
        canvas.add_line([(low, y), (high, y)], FAINT, 2)
        canvas.add_marks(
            Text(left - 10, y, row.label, "end", BLUE if row.chosen_count else FOREGROUND),
            Dot(mean, y, 4, BLUE if row.chosen_count else MUTED),
        )
        if row.chosen_count:
            count = f" in {row.chosen_count} of {trial_count}" if trial_count > 1 else ""
            canvas.add_marks(Text(right + 12, y, f"chosen{count}", color=BLUE, size=11))
    return canvas


def _rank_candidates(result: Result, is_loss: bool) -> list[_CandidateRow]:
    rows_by_stage: defaultdict[int, dict[str, _CandidateRow]] = defaultdict(dict)
    for trial in result.outcomes:
        for candidate in trial.search:
            label = ", ".join(f"{key}={_format_value(v)}" for key, v in candidate.values.items())
            row = rows_by_stage[candidate.stage].setdefault(
                json.dumps(candidate.values, sort_keys=True),
                _CandidateRow(label[:_MAX_LABEL_LENGTH] or f"stage {candidate.stage}, no options"),
            )
            row.scores.append(candidate.score)
            row.chosen_count += candidate.values.items() <= trial.chosen.items()
    return [
        row
        for _, rows in sorted(rows_by_stage.items())
        for row in sorted(rows.values(), key=lambda row: fmean(row.scores), reverse=not is_loss)[
            :_MAX_ROWS_PER_STAGE
        ]
    ]


def _format_value(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
