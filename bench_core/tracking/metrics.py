"""The metrics of a result's MLflow run, both final and in progress.

MLflow's tables show a metric's value at its highest step.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from bench_core.analysis.metrics import PredictionCounts
from bench_core.analysis.score_metrics import compute_score_metrics
from bench_core.results import MetricPoint, Result, TrialResult
from bench_core.tracking.fields import sanitize_name
from bench_core.tracking.writer import MetricValue

CURVE_PREFIX = "curves/"
#: Each curve is a column of the runs table, so later splits' curves are only in `curves.csv`.
MAX_SPLITS_WITH_CURVES = 10
_MAX_SEGMENT_LENGTH = 90  # two segments must fit in MLflow's 250 characters


class ProgressMetrics:
    """Converts the trials and curve points of the `planned` result to metric values."""

    def __init__(self, planned: Result) -> None:
        self._planned = planned
        self._split_indices = {split.name: index for index, split in enumerate(planned.splits)}
        self._seed_count = planned.config.get("seeds", 1)
        self._trials_by_split: defaultdict[str, list[TrialResult]] = defaultdict(list)
        self._finished_split_count = 0

    def add_trial(self, trial: TrialResult) -> list[MetricValue]:
        """Return the curves of `trial`, and its split's accuracy if it is the split's last seed."""
        metrics = self.convert_curves(trial)
        trials = self._trials_by_split[trial.split]
        trials.append(trial)
        if len(trials) == self._seed_count:
            self._finished_split_count += 1
            index = self._split_indices[trial.split]
            update = {
                "splits": [self._planned.splits[index]],
                "outcomes": sorted(trials, key=lambda each: each.seed),
            }
            (accuracy,) = _compute_split_accuracies(self._planned.model_copy(update=update))
            count = self._finished_split_count
            metrics += [
                MetricValue("split_accuracy", accuracy, index),
                MetricValue("splits_finished", count, count),
            ]
        return metrics

    def convert_curves(self, trial: TrialResult) -> list[MetricValue]:
        return self.convert_points(
            MetricPoint(trial.split, trial.seed, name, step, value)
            for name, curve in trial.curves.items()
            for step, value in curve
        )

    def convert_points(self, points: Iterable[MetricPoint]) -> list[MetricValue]:
        return [
            MetricValue(self._format_curve_key(point), point.value, point.step)
            for point in points
            if self._split_indices[point.split] < MAX_SPLITS_WITH_CURVES
        ]

    def _format_curve_key(self, point: MetricPoint) -> str:
        names = [point.name, point.split] if len(self._split_indices) > 1 else [point.name]
        path = "/".join(sanitize_name(name, _MAX_SEGMENT_LENGTH) for name in names)
        return f"{CURVE_PREFIX}{path}/seed_{point.seed}"


def iter_run_metrics(result: Result) -> Iterator[MetricValue]:
    """Yield every metric value of a finished run. A failed run has none."""
    if result.accuracy is None:
        return
    for key, value in _compute_summary_metrics(result).items():
        if value is not None:
            yield MetricValue(key, value)
    for key, curve in _compute_curves(result).items():
        yield from (MetricValue(key, value, step) for step, value in curve.items())
    progress = ProgressMetrics(result)
    for trial in result.outcomes:
        yield from progress.convert_curves(trial)


def _compute_summary_metrics(result: Result) -> dict[str, float | None]:
    confusion = result.compute_confusion_matrix()
    recalls = {
        name: row[index] / row.sum()
        for index, (name, row) in enumerate(zip(result.classes, confusion, strict=True))
        if row.any()
    }
    phase_seconds: Counter[str] = Counter()
    for trial in result.outcomes:
        phase_seconds.update(trial.seconds)
    # A method that trains on prefixes also validates on them, which is a harder task.
    uses_prefixes = result.config.get("method", {}).get("prefixes")
    validation_key = "prefix_validation_accuracy" if uses_prefixes else "validation_accuracy"
    retained = result.retained_accuracy
    return {
        "accuracy": result.accuracy,
        "pooled_accuracy": result.pooled_accuracy,
        "mean_class_accuracy": float(np.mean(list(recalls.values()))),
        "macro_f1": PredictionCounts.from_result(result).compute_metric("macro_f1"),
        "early_accuracy": result.early_accuracy,
        validation_key: result.validation_accuracy,
        "retained_accuracy": retained.pop("overall", None),
        "seconds": None if result.imported else result.seconds,
        "seconds/describe": None if result.imported else result.describe_seconds,
        **compute_score_metrics(result),
        **_add_prefix("class_accuracy", recalls),
        **_add_prefix("retained_accuracy", retained),
        **_add_prefix("seconds", phase_seconds),
        **_add_prefix("repairs", result.repairs),
        **_add_prefix("cost", result.cost.model_dump(exclude={"device"}) if result.cost else {}),
    }


def _compute_curves(result: Result) -> dict[str, Mapping[int, float]]:
    split_accuracies = _compute_split_accuracies(result)
    split_count = len(split_accuracies)
    if split_count > 1:  # the last step is what tables show, so it holds the run's accuracy
        split_accuracies.append(float(result.compute_accuracies().mean()))
    return {
        "split_accuracy": dict(enumerate(split_accuracies)),
        "splits_finished": {split_count: split_count},
        "accuracy_by_observed": result.curve,
        "accuracy_by_subject_count": result.learning_curve,
        "loss": dict(enumerate(_compute_mean_loss(result))),
        **_add_prefix("accuracy_by_severity", result.robustness),
    }


def _compute_split_accuracies(result: Result) -> list[float]:
    """Return each split's mean over seeds."""
    accuracies: dict[str, list[float]] = {split.name: [] for split in result.splits}
    for trial, accuracy in zip(result.outcomes, result.compute_accuracies(), strict=True):
        accuracies[trial.split].append(accuracy)
    return [float(np.mean(values)) for values in accuracies.values()]


def _compute_mean_loss(result: Result) -> list[float]:
    """Return the mean loss curve over trials. A trial that stops early keeps its last value."""
    curves = [trial.loss_curve for trial in result.outcomes if trial.loss_curve]
    length = max(map(len, curves), default=0)
    padded = [np.pad(curve, (0, length - len(curve)), mode="edge") for curve in curves]
    return np.mean(padded, axis=0).tolist() if padded else []


def _add_prefix[T](prefix: str, values: Mapping[str, T]) -> dict[str, T]:
    return {f"{prefix}/{sanitize_name(name)}": value for name, value in values.items()}
