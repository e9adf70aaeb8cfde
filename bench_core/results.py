"""The stored record of one method on one dataset and protocol.

Users keep these as `result.json` in MLflow. A new key must be optional, and any other change needs
a new `format` and a migration.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from bench_core.api.dataset import SubjectUnit
from bench_core.digest import compute_digest

if TYPE_CHECKING:
    import pandas as pd

#: The percentage observed of a clip that is not cut.
FULL_LENGTH = 100
#: The percentages of a clip that early prediction observes.
EARLY_PERCENTAGES = tuple(range(10, 101, 10))

#: "margin" is any real score, and "vote" a one-hot prediction from a learner without scores.
type ScoreKind = Literal["probability", "margin", "vote"]


class ClipInfo(BaseModel):
    id: str
    label: int  # an index into `Result.classes`
    subject: str
    tracking_quality: float | None = None  # from 0 to 1


class SplitInfo(BaseModel):
    name: str
    train: list[int]  # indices into `Result.clips`
    test: list[int]
    dropped: dict[str, str] = {}  # the reason for each clip id that was removed from `test`


class Weights(BaseModel):
    """The norm of a linear learner's weights, as values[class][part][modality]."""

    parts: list[str]
    modalities: list[str]
    values: list[list[list[float]]]


class SearchCandidate(BaseModel):
    """One set of option values that was validated on the training subjects."""

    stage: int  # the index of the classifier in the method's chain
    values: dict[str, Any]
    score: float  # the method's selection metric, by default accuracy


class ModelCost(BaseModel):
    """The size and speed of one trained model."""

    parameter_count: int | None = None
    flop_count: int | None = None  # for one clip
    model_bytes: int | None = None
    latency_seconds: float | None = None  # from one loaded clip to its prediction
    device: str = "cpu"  # on any other device, times are wall-clock times


class PerturbationInfo(BaseModel):
    unit: str
    strengths: list[float]  # at severities 1, 2 and 3


class MetricPoint(NamedTuple):
    """A value that a learner passed to `log_metric`."""

    split: str
    seed: int
    name: str
    step: int
    value: float


class TrialResult(BaseModel):
    """One model: a split, trained with one seed. Predictions hold a class for each test clip."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    split: str
    seed: int = 0
    predicted: dict[int, list[int]]  # by percentage observed
    chosen: dict[str, Any] = {}
    validation_accuracy: float | None = None
    unconverged: list[str] = []
    seconds: dict[str, float] = {}  # encode, select, fit and predict
    loss_curve: list[float] = []
    #: (test clips, classes) float32, on full-length clips. It is stored as `scores.parquet`.
    scores: np.ndarray | None = Field(default=None, exclude=True, repr=False)
    score_kind: ScoreKind | None = None
    search: list[SearchCandidate] = []
    curves: dict[str, list[tuple[int, float]]] = {}  # (step, value) pairs by name
    perturbed: dict[str, dict[int, list[int]]] = {}  # by perturbation, then severity
    by_subject_count: dict[int, list[int]] = {}  # from models trained on fewer subjects


class Result(BaseModel):
    format: Literal[1] = 1
    dataset: str
    protocol: str
    method: str
    benchmark: str | None = None
    synthetic: bool = False
    imported: bool = False
    #: The dataset, protocol and method with every option's value, and the number of seeds.
    config: dict[str, Any] = {}
    classes: list[str]
    clips: list[ClipInfo]
    splits: list[SplitInfo]
    subject_unit: SubjectUnit = "subject"
    #: The same for datasets that record the same people; "" if the run did not record it.
    population: str = ""
    protocol_note: str = ""
    excluded: dict[str, str] = {}
    repairs: dict[str, int] = {}
    #: Covers ids, labels, subjects and decoded skeletons, but not the files' formatting.
    data_fingerprint: str
    #: Covers the depth files, if the method read them.
    depth_fingerprint: str | None = None
    #: Covers the source of the method's plugins and of the harness.
    code_fingerprint: str = ""
    #: Covers the method's options, plugin code and `inputs`. It is the same on every dataset.
    method_fingerprint: str = ""
    #: A digest of each file and environment variable that the method's plugins read.
    inputs: dict[str, str] = {}
    versions: dict[str, str] = {}
    #: Empty if the run failed: no figure is ever computed from a subset of the splits.
    outcomes: list[TrialResult] = []
    error: str | None = None
    #: The processor time of the descriptors, whether this run or an earlier one computed them.
    describe_seconds: float = 0.0
    weights: Weights | None = None  # the mean over splits
    cost: ModelCost | None = None  # of the first trial's model
    perturbations: dict[str, PerturbationInfo] = {}
    joints: list[str] = []
    #: Skeleton excerpts by clip id, as [frame][joint][x, y]. Only runs of release 0.1 have any.
    sketches: dict[str, list[list[list[float]]]] = {}

    # Where the result is stored. The reader sets these; they are not part of the file.
    run_id: str | None = None
    logged_at: int | None = None  # when it was logged or last requested, in ms since 1970
    precomputed: bool = Field(default=False, exclude=True)

    @property
    def key(self) -> str:
        """Equal for two results only if, given the same `inputs`, one would repeat the other."""
        return compute_digest(
            (self.dataset, self.protocol, self.method, self.config),
            (self.data_fingerprint, self.depth_fingerprint, self.code_fingerprint),
            [(split.name, split.train, split.test) for split in self.splits],
            [trial.predicted for trial in self.outcomes] if self.imported else None,
        )

    @property
    def converged(self) -> bool:
        return not any(trial.unconverged for trial in self.outcomes)

    def iter_predictions(self) -> Iterator[tuple[TrialResult, np.ndarray, np.ndarray]]:
        """Yield each trial with its test clips' indices into `clips`, and their true labels."""
        labels = np.array([clip.label for clip in self.clips])
        test_indices = {split.name: np.array(split.test, dtype=int) for split in self.splits}
        for trial in self.outcomes:
            yield trial, test_indices[trial.split], labels[test_indices[trial.split]]

    def compute_accuracies(self, observed: int = FULL_LENGTH) -> np.ndarray:
        """Return each trial's accuracy on clips cut to `observed` percent."""
        return self._score_trials(lambda trial: trial.predicted[observed])

    @property
    def accuracy(self) -> float | None:
        """The mean over splits and seeds, on full-length clips."""
        return float(self.compute_accuracies().mean()) if self.outcomes else None

    @property
    def pooled_accuracy(self) -> float | None:
        """Correct predictions over all predictions. It differs if splits differ in size."""
        confusion = self.compute_confusion_matrix()
        return float(confusion.trace() / confusion.sum()) if self.outcomes else None

    @property
    def validation_accuracy(self) -> float | None:
        """The mean validation accuracy of the chosen values, if there was any validation."""
        values = [t.validation_accuracy for t in self.outcomes if t.validation_accuracy is not None]
        return float(np.mean(values)) if values else None

    @property
    def early_accuracy(self) -> float | None:
        """The mean of `curve`."""
        return float(np.mean(list(curve.values()))) if (curve := self.curve) else None

    @property
    def curve(self) -> dict[int, float]:
        """Accuracy by percentage observed; empty unless the run tested early prediction."""
        percentages = sorted(self.outcomes[0].predicted) if self.outcomes else []
        if len(percentages) < 2:
            return {}
        return {value: float(self.compute_accuracies(value).mean()) for value in percentages}

    @property
    def robustness(self) -> dict[str, dict[int, float]]:
        """Accuracy by perturbation and then by severity, where severity 0 is the clean clips."""

        def score_condition(name: str, severity: int) -> float:
            return float(self._score_trials(lambda t: t.perturbed[name][severity]).mean())

        conditions = self.outcomes[0].perturbed if self.outcomes else {}
        return {
            name: {0: self.accuracy or 0.0} | {s: score_condition(name, s) for s in severities}
            for name, severities in conditions.items()
        }

    @property
    def retained_accuracy(self) -> dict[str, float]:
        """Perturbed accuracy over clean accuracy, by perturbation, with their mean as "overall"."""
        retained = {
            name: float(
                np.mean([value for severity, value in curve.items() if severity]) / curve[0]
            )
            for name, curve in self.robustness.items()
            if curve[0]
        }
        return retained | {"overall": float(np.mean(list(retained.values())))} if retained else {}

    @property
    def learning_curve(self) -> dict[int, float]:
        """Accuracy by the number of training subjects."""

        def score_count(count: int) -> float:
            return float(self._score_trials(lambda trial: trial.by_subject_count[count]).mean())

        counts = sorted(self.outcomes[0].by_subject_count) if self.outcomes else []
        return {count: score_count(count) for count in counts}

    @property
    def untrained_classes(self) -> list[str]:
        """The classes that a split tests without a training clip, which no method can predict."""
        labels = {
            label
            for split in self.splits
            for label in {self.clips[index].label for index in split.test}
            - {self.clips[index].label for index in split.train}
        }
        return [self.classes[label] for label in sorted(labels)]

    @property
    def seconds(self) -> float:
        """Processor time for the whole result from a cold cache, shared work included."""
        return self.describe_seconds + sum(sum(t.seconds.values()) for t in self.outcomes)

    def compute_confusion_matrix(self) -> np.ndarray:
        """Return (true class, predicted class) counts on full-length clips, over all trials."""
        counts = np.zeros((len(self.classes), len(self.classes)), dtype=int)
        for trial, _, labels in self.iter_predictions():
            np.add.at(counts, (labels, np.array(trial.predicted[FULL_LENGTH])), 1)
        return counts

    def to_prediction_frame(self) -> "pd.DataFrame":
        """Return one row per prediction: split, seed, observed, clip, subject, label, predicted."""
        import pandas as pd

        clips = [(clip.id, clip.subject, self.classes[clip.label]) for clip in self.clips]
        rows = [
            (trial.split, trial.seed, observed, *clips[index], self.classes[prediction])
            for trial, indices, _ in self.iter_predictions()
            for observed, predictions in trial.predicted.items()
            for index, prediction in zip(indices, predictions, strict=True)
        ]
        columns = ["split", "seed", "observed", "clip", "subject", "label", "predicted"]
        return pd.DataFrame(rows, columns=columns)

    def _score_trials(self, get_predictions: Callable[[TrialResult], Sequence[int]]) -> np.ndarray:
        return np.array(
            [np.mean(labels == get_predictions(t)) for t, _, labels in self.iter_predictions()]
        )
