"""Writes and reads `scores.parquet`: a row per trial and test clip, and a column per class."""

import io

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from bench_core.results import Result

SCORE_FILE = "scores.parquet"
_KEY_COLUMNS = ("clip", "split", "seed")


def encode_scores(result: Result) -> bytes | None:
    """Return the file's content, or None if a trial of `result` has no scores."""
    scores = [trial.scores for trial in result.outcomes if trial.scores is not None]
    if not scores or len(scores) < len(result.outcomes):
        return None
    keys = [
        (result.clips[index].id, trial.split, trial.seed)
        for trial, indices, _ in result.iter_predictions()
        for index in indices
    ]
    columns = [*zip(*keys, strict=True), *np.concatenate(scores, dtype=np.float32).T]
    table = pa.table([pa.array(column) for column in columns], _get_column_names(result))
    parquet.write_table(table, buffer := io.BytesIO(), use_dictionary=list(_KEY_COLUMNS))
    return buffer.getvalue()


def attach_scores(result: Result, content: bytes) -> Result:
    """Return `result` with the scores that `encode_scores` wrote to `content`.

    Raises
    ------
    ValueError
        If `content` is not a score file with the rows and columns of `result`.
    """
    table = parquet.ParquetFile(io.BytesIO(content)).read()
    row_counts = [len(labels) for _, _, labels in result.iter_predictions()]
    if (table.column_names, table.num_rows) != (_get_column_names(result), sum(row_counts)):
        raise ValueError("its rows or columns are not those of the run")
    scores = np.column_stack([column.to_numpy() for column in table.columns[len(_KEY_COLUMNS) :]])
    blocks = np.split(scores, np.cumsum(row_counts)[:-1])
    trials = [
        trial.model_copy(update={"scores": block})
        for trial, block in zip(result.outcomes, blocks, strict=True)
    ]
    return result.model_copy(update={"outcomes": trials})


def _get_column_names(result: Result) -> list[str]:
    """A class named like a key column gets the suffix " (class)"."""
    names = list(_KEY_COLUMNS)
    for name in result.classes:
        while name in names:
            name += " (class)"
        names.append(name)
    return names
