"""Counts a result's predictions by subject, true class and predicted class."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench_core.api.protocol import natural_order
from bench_core.results import FULL_LENGTH, Result


@dataclass(frozen=True)
class PredictionCounts:
    """Fractions of all whole-clip predictions, as arrays of shape (test subjects, classes).

    Every trial has the same total weight, so `correct.sum()` is the mean accuracy over trials.
    """

    subjects: list[str]
    #: The number of distinct test clips.
    clip_count: int
    actual: np.ndarray
    predicted: np.ndarray
    correct: np.ndarray

    @classmethod
    def from_result(cls, result: Result, seed: int | None = None) -> PredictionCounts:
        """Count the predictions of one `seed`, or of all seeds if it is None."""
        selected = [each for each in result.iter_predictions() if seed in (None, each[0].seed)]
        trials, index_arrays, label_arrays = zip(*selected, strict=True)
        clip_indices, labels = np.concatenate(index_arrays), np.concatenate(label_arrays)
        predictions = np.concatenate([trial.predicted[FULL_LENGTH] for trial in trials])
        sizes = np.array([len(indices) for indices in index_arrays])
        weights = np.repeat(1 / (sizes * len(trials)), sizes)
        distinct_indices = np.unique(clip_indices).tolist()
        subjects = natural_order({result.clips[index].subject for index in distinct_indices})
        row_by_subject = {subject: row for row, subject in enumerate(subjects)}
        rows = np.array([row_by_subject.get(clip.subject, -1) for clip in result.clips])
        class_count = len(result.classes)

        def sum_by_class(classes: np.ndarray, values: np.ndarray) -> np.ndarray:
            cells = rows[clip_indices] * class_count + classes
            return np.bincount(cells, values, len(subjects) * class_count).reshape(-1, class_count)

        return cls(
            subjects,
            len(distinct_indices),
            actual=sum_by_class(labels, weights),
            predicted=sum_by_class(predictions, weights),
            correct=sum_by_class(labels, weights * (labels == predictions)),
        )

    @property
    def by_subject(self) -> np.ndarray:
        """Each test subject's accuracy."""
        return self.correct.sum(axis=1) / self.actual.sum(axis=1)

    @property
    def by_class(self) -> np.ndarray:
        """Each class's accuracy, or NaN if it has no test clip."""
        with np.errstate(invalid="ignore"):
            return self.correct.sum(axis=0) / self.actual.sum(axis=0)

    def compute_metric(self, name: str) -> float:
        """Return the metric `name`, a key of `METRICS`."""
        return float(METRICS[name](*(table.sum(axis=0) for table in self._tables)))

    def compute_jackknife(self, name: str) -> np.ndarray:
        """Return the metric `name` with each subject left out; empty if there is one subject."""
        if len(self.subjects) < 2:
            return np.empty(0)
        return METRICS[name](*(table.sum(axis=0) - table for table in self._tables))

    @property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.actual, self.predicted, self.correct


def _compute_accuracy(actual: np.ndarray, predicted: np.ndarray, correct: np.ndarray) -> np.ndarray:
    return correct.sum(axis=-1) / actual.sum(axis=-1)


def _compute_class_accuracy(
    actual: np.ndarray, predicted: np.ndarray, correct: np.ndarray
) -> np.ndarray:
    return _average_ratios(correct, actual, is_tested=actual > 0)


def _compute_macro_f1(actual: np.ndarray, predicted: np.ndarray, correct: np.ndarray) -> np.ndarray:
    return _average_ratios(2 * correct, actual + predicted, is_tested=actual > 0)


def _average_ratios(
    numerators: np.ndarray, denominators: np.ndarray, is_tested: np.ndarray
) -> np.ndarray:
    ratios = np.divide(numerators, denominators, where=is_tested, out=np.zeros_like(numerators))
    return ratios.sum(axis=-1) / is_tested.sum(axis=-1)


#: Each takes the actual, predicted and correct fractions, with classes on the last axis.
METRICS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]] = {
    "accuracy": _compute_accuracy,
    "class_accuracy": _compute_class_accuracy,
    "macro_f1": _compute_macro_f1,
}
