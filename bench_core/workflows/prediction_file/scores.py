"""Finds and parses the columns that hold one score for each class."""

import copy
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from bench_core.api.tables import Row, normalize_column_name
from bench_core.results import ScoreKind

_RESERVED_COLUMNS = {"clip", "predicted", "label", "subject", "split", "side", "seed", "observed"}
#: In order of preference, for a table with several sets of scores.
_AFFIXES = ("probability", "proba", "prob", "p", "score", "logit", "class")


@dataclass(frozen=True)
class ScoreColumns:
    names: list[str]
    #: If True, `names` are in the order of class numbers, and otherwise in the dataset's order.
    is_numbered: bool


def find_score_columns(columns: Collection[str], classes: Sequence[str]) -> ScoreColumns | None:
    """Return a column for every class, or None.

    A column is named by its class, or by its number from 0 or 1. It may have a prefix or suffix
    from `_AFFIXES`, as in `prob_wave`, `wave_score` or `p0`.
    """
    names = [normalize_column_name(name) for name in classes]
    names = [f"{name}_class" if name in _RESERVED_COLUMNS else name for name in names]
    patterns = ["{}"] + [
        pattern
        for affix in _AFFIXES
        for pattern in (f"{affix}_{{}}", f"{affix}{{}}", f"{{}}_{affix}")
    ]
    spellings = [(names, False)]
    spellings += [([str(n + first) for n in range(len(classes))], True) for first in (0, 1)]
    for keys, is_numbered in spellings:
        for pattern in patterns:
            candidates = [pattern.format(key) for key in keys]
            if len(set(candidates).intersection(columns)) != len(classes):
                continue
            # An additional number, such as a background class, makes the numbering unknown.
            numbered = [name for name in columns if re.fullmatch(pattern.format(r"\d+"), name)]
            if not is_numbered or len(numbered) == len(classes):
                return ScoreColumns(candidates, is_numbered)
    return None


def parse_scores(rows: Sequence[Row], columns: Sequence[str]) -> np.ndarray:
    """Return the (rows, columns) scores; raise `InputError` for a cell without a number."""
    table = copy.copy(rows[0].table)
    table.decimal_mark = rows[0].table.decimal_mark
    table.rows = list(rows)
    scores = table.parse_numbers(columns)
    for row_index, column_index in np.argwhere(~(np.abs(scores) <= np.finfo(np.float32).max)):
        row, column = rows[row_index], columns[column_index]
        raise row.make_error(
            f"the score in column {column!r} must be a finite number, got {row.get_cell(column)!r}"
        )
    return scores


def normalize_scores(scores: np.ndarray) -> tuple[np.ndarray, ScoreKind]:
    """Identify the kind of (rows, classes) scores, and return them as float32.

    Probabilities may be rounded, percentages or logarithms; they are rescaled to sum to 1.
    """
    if np.isin(scores, (0, 1)).all() and (scores.sum(axis=1) == 1).all():
        return scores.astype(np.float32), "vote"
    tolerance = min(0.005 * scores.shape[1], 0.1)  # rounding each value to two decimals
    candidates = [np.exp(scores)] if (scores <= 0).all() else [scores, scores / 100]
    for probabilities in candidates:
        sums = probabilities.sum(axis=1, keepdims=True)
        if (probabilities >= 0).all() and np.allclose(sums, 1, atol=tolerance):
            return (probabilities / sums).astype(np.float32), "probability"
    return scores.astype(np.float32), "margin"
