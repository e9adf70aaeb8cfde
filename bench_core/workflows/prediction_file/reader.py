"""Turns the matched rows of a prediction file into trials."""

import logging
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from bench_core.api.tables import Table, normalize_column_name, read_table
from bench_core.errors import InputError, format_list
from bench_core.results import FULL_LENGTH, Result, TrialResult
from bench_core.workflows.prediction_file import numbering
from bench_core.workflows.prediction_file.cells import NameIndex, parse_integer
from bench_core.workflows.prediction_file.numbering import ClassOrder
from bench_core.workflows.prediction_file.rows import MatchedRow, RowMatcher
from bench_core.workflows.prediction_file.scores import (
    ScoreColumns,
    find_score_columns,
    normalize_scores,
    parse_scores,
)

logger = logging.getLogger(__name__)

MAX_PARQUET_CELLS = 20_000_000


def read_trials(
    path: Path, base: Result, first_class: int | None = None, class_order: ClassOrder | None = None
) -> list[TrialResult]:
    """Read predicted classes, class scores or both, for exactly the test clips of `base`.

    Parameters
    ----------
    path : Path
        A table with a column `clip`, and a column `predicted` or a column for each class.
    base : Result
        The classes, clips and splits.
    first_class : {0, 1}, optional
        The number of the first class, if cells hold class numbers.
    class_order : {"dataset", "sorted"}, optional
        The order of class numbers. By default it is inferred.

    Returns
    -------
    list of TrialResult
        One for each split and seed.

    Raises
    ------
    InputError
        With the file and line, if the table is invalid, incomplete or ambiguous.
    """
    table = _read_prediction_table(path, base.classes)
    score_columns = find_score_columns(table.columns, base.classes)
    if "predicted" not in table.columns and score_columns is None:
        missing = [c for c in base.classes if normalize_column_name(c) not in table.columns]
        raise table.make_error(
            "expected a column 'predicted', or a column of scores for each class; "
            f"there is none for {format_list(map(repr, missing or base.classes))}"
        )
    matcher = RowMatcher(table, base)
    if not (rows := matcher.get_rows()):
        matcher.check_complete()
    parser = _ClassParser(table, base, rows, first_class)
    predicted, scores = parser.parse_classes(score_columns, class_order)
    matcher.check_complete()  # last, because an error with a line number is more useful
    return _build_trials(rows, predicted, scores)


def _read_prediction_table(path: Path, classes: Sequence[str]) -> Table:
    def is_header(names: Sequence[str]) -> bool:
        return "clip" in names and (
            "predicted" in names or bool(find_score_columns(names, classes))
        )

    if path.suffix.lower() == ".parquet":
        return _read_parquet_table(path)
    try:
        return read_table(path, is_header)
    except InputError:
        return read_table(path, ["clip"])  # its header, or its error, shows what is missing


def _read_parquet_table(path: Path) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            cell_count = file.metadata.num_rows * file.metadata.num_columns
            if cell_count > MAX_PARQUET_CELLS:
                problem = f"it has {cell_count:,} cells, and the limit is {MAX_PARQUET_CELLS:,}"
                raise InputError.at(path, None, problem)
            columns = file.read().to_pydict()
    except (OSError, pa.ArrowException) as error:
        raise InputError.at(path, None, f"cannot be read as Parquet: {error}") from None
    lines = (
        (line, ["" if value is None else str(value) for value in values])
        for line, values in enumerate(zip(*columns.values(), strict=True), start=2)
    )
    return Table(path, (1, list(columns)), lines)


class _ClassParser:
    """Parses the true classes, predicted classes and scores of `rows`."""

    def __init__(
        self, table: Table, base: Result, rows: Sequence[MatchedRow], first_class: int | None
    ) -> None:
        self._table, self._classes, self._rows = table, base.classes, rows
        self._first_class = first_class
        self._labels = np.array([base.clips[row.clip_index].label for row in rows])
        self._is_full_length = np.array([row.observed == FULL_LENGTH for row in rows])

    def parse_classes(
        self, score_columns: ScoreColumns | None, order: ClassOrder | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return each row's predicted class index, and the full-length rows' scores if any."""
        labels, is_label_numbered = self._parse_column("label")
        predicted, is_numbered = self._parse_column("predicted")
        # A template's `predicted` column may be left empty beside the scores.
        is_from_scores = score_columns is not None and (predicted < 0).all()
        scores = None
        if score_columns and is_from_scores:
            scores = parse_scores([each.row for each in self._rows], score_columns.names)
            predicted = scores.argmax(axis=1)
            is_numbered[:] = score_columns.is_numbered
        for index in np.flatnonzero(predicted < 0).tolist():
            self._rows[index].row.require_cell("predicted")
        if order is None and is_label_numbered.any():
            order = numbering.match_label_order(
                self._classes, labels[is_label_numbered], self._labels[is_label_numbered]
            )
        order = order or self._infer_order(predicted, is_numbered)
        class_indices = numbering.get_class_indices(self._classes, order or "dataset")
        self._check_labels(np.where(is_label_numbered, class_indices[labels], labels))
        predicted = np.where(is_numbered, class_indices[predicted], predicted)
        if score_columns is None:
            return predicted, None
        if scores is None:
            return predicted, self._parse_optional_scores(score_columns, predicted, order)
        if score_columns.is_numbered:
            scores = scores[:, class_indices.argsort()]
        return predicted, scores[self._is_full_length]

    def _parse_column(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's class index or 0-based number (-1 if empty), and which are numbers."""
        names = NameIndex(self._table, column, self._classes, "class")
        values = np.full(len(self._rows), -1)
        is_numbered = np.zeros(len(self._rows), dtype=bool)
        for index, row in enumerate(each.row for each in self._rows):
            cell = row.get_cell(column)
            is_number = bool(re.fullmatch(r"-?[0-9][0-9.,eE+]*", cell))
            if is_number and self._first_class is not None:
                allowed = range(self._first_class, self._first_class + len(self._classes))
                values[index] = parse_integer(row, column, allowed) - self._first_class
                is_numbered[index] = True
            elif cell:
                hint = " If classes are numbered, add --first-class 0 or --first-class 1."
                values[index] = names.get_index(row, hint if is_number else "")
        return values, is_numbered

    def _infer_order(self, numbers: np.ndarray, is_numbered: np.ndarray) -> ClassOrder | None:
        # One row for each clip, because repeated predictions are no independent evidence.
        row_by_clip = {
            self._rows[index].clip_index: index
            for index in np.flatnonzero(is_numbered & self._is_full_length).tolist()
        }
        if not (indices := list(row_by_clip.values())):
            return None
        return numbering.infer_class_order(
            self._table.path, self._classes, numbers[indices], self._labels[indices]
        )

    def _check_labels(self, labels: np.ndarray) -> None:
        for index in np.flatnonzero((labels >= 0) & (labels != self._labels)).tolist():
            row, expected = self._rows[index].row, self._classes[self._labels[index]]
            clip_id, label = row.get_cell("clip"), row.get_cell("label")
            raise row.make_error(f"{clip_id} is {expected!r}, not {label!r}")

    def _parse_optional_scores(
        self, columns: ScoreColumns, predicted: np.ndarray, order: ClassOrder | None
    ) -> np.ndarray | None:
        """Return the scores, unless they are invalid or contradict the column `predicted`."""
        rows = [each.row for each in self._rows if each.observed == FULL_LENGTH]
        predicted = predicted[self._is_full_length]
        try:
            scores = parse_scores(rows, columns.names)
            if columns.is_numbered:
                order = order or numbering.match_label_order(
                    self._classes, scores.argmax(axis=1), predicted
                )
                scores = scores[:, numbering.get_class_indices(self._classes, order).argsort()]
            for index in np.flatnonzero(
                scores[range(len(rows)), predicted] < scores.max(axis=1)
            ).tolist():
                raise rows[index].make_error("the predicted class does not have the highest score")
        except InputError as error:
            logger.warning(f"{error}. The predicted classes are imported without the scores.")
            return None
        return scores


def _build_trials(
    rows: Sequence[MatchedRow], predicted: np.ndarray, scores: np.ndarray | None
) -> list[TrialResult]:
    score_kind = None
    if scores is not None:
        scores, score_kind = normalize_scores(scores)
    trials = []
    score_offset = 0
    pairs = zip(rows, predicted.tolist(), strict=True)
    for (split, seed), group in groupby(pairs, lambda pair: (pair[0].split, pair[0].seed)):
        trial = TrialResult(split=split, seed=seed, predicted={}, score_kind=score_kind)
        for row, class_index in group:
            trial.predicted.setdefault(row.observed, []).append(class_index)
        if scores is not None:
            trial.scores = scores[score_offset : score_offset + len(trial.predicted[FULL_LENGTH])]
            score_offset += len(trial.scores)
        trials.append(trial)
    return trials
