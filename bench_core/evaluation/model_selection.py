"""Chooses hyper-parameters by subject-wise validation on training rows, and fits the best."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import f1_score, recall_score
from sklearn.pipeline import Pipeline, make_pipeline

from bench_core.api.layout import Layout
from bench_core.api.learner import Folds, SharedValidation, make_subject_folds
from bench_core.config.method import Method, get_key_option
from bench_core.config.search import SelectionMetric, sample_candidates
from bench_core.descriptors.encoder import Rows, set_random_state, take_rows
from bench_core.digest import compute_digest
from bench_core.evaluation.fusion import compute_log_loss
from bench_core.evaluation.pipeline import get_score_kind, predict_labels
from bench_core.plugins.option_values import to_json_values
from bench_core.plugins.options import get_parameters
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.results import ScoreKind, SearchCandidate

_ALL_ROWS = slice(None)


@dataclass(frozen=True)
class TrainingSet:
    """The training clips of a split, with a row for each variant of each clip."""

    X: Rows
    y: np.ndarray  # 0 … classes − 1, all present
    groups: np.ndarray
    progress: np.ndarray
    clips: np.ndarray
    augmentations: np.ndarray  # "" for original rows; augmented rows train but are not scored
    layout: Layout | None = None
    joints: Sequence[str] = ()
    bones: Sequence[tuple[int, int]] = ()
    checkpoint_directory: Path | None = None

    @property
    def class_count(self) -> int:
        return int(self.y.max()) + 1

    @property
    def is_original(self) -> np.ndarray:
        return self.augmentations == ""

    def with_checkpoint_key(self, *parts: object) -> TrainingSet:
        """Return a copy whose checkpoints go to a subdirectory that `parts` identify."""
        directory = self.checkpoint_directory
        return replace(self, checkpoint_directory=directory and directory / compute_digest(*parts))


@dataclass(frozen=True)
class _HeldOutResult:
    """One candidate's predictions for every row, each from the fold that holds the row out."""

    values: dict[str, Any]
    labels: np.ndarray
    scores: np.ndarray
    kind: ScoreKind


@dataclass
class SearchResult:
    """The best values of the learners' options, and the input that each stage is fitted on."""

    inputs: list[TrainingSet]
    values: dict[str, Any] = field(default_factory=dict)
    #: The selection metric, negated if lower is better; and the accuracy, whatever the metric.
    objective: float = 0.0
    accuracy: float | None = None
    candidates: list[SearchCandidate] = field(default_factory=list)
    #: The last stage's (rows, classes) held-out scores, if there was any validation.
    held_out_scores: np.ndarray | None = None


def search_learner_options(
    method: Method, training: TrainingSet, seed: int, force_validation: bool = False
) -> SearchResult:
    """Tune a chain one stage at a time, each on the held-out scores of the stage before.

    In-sample scores would not do: with more columns than rows they are almost perfect. If there is
    nothing to choose, validation is skipped unless `force_validation` is true.
    """
    result = SearchResult([training])
    if not (force_validation or method.needs_validation):
        return result
    folds = make_subject_folds(training.groups, method.folds)
    for stage_index in range(len(method.stages)):
        best = _search_stage(method, stage_index, folds, seed, result)
        result.values |= best.values
        result.accuracy = _compute_metric("accuracy", best, training)
        result.held_out_scores = best.scores
        result.inputs.append(replace(training, X=best.scores.astype(np.float32), layout=None))
    return result


def fit_stages(method: Method, search: SearchResult, seed: int) -> list[Any]:
    """Fit each stage with its chosen values on every training row."""
    stages = method.with_options(search.values).stages
    return [
        _fit_learner(build_stage(stage, seed), training.with_checkpoint_key(index), _ALL_ROWS)
        for index, (stage, training) in enumerate(zip(stages, search.inputs, strict=False))
    ]


def build_stage(stage: Sequence[PluginConfig], seed: int) -> Any:
    """Return a new, seeded classifier, in a pipeline with any transformers before it."""
    steps = [_build_learner(step, seed) for step in stage]
    return steps[0] if len(steps) == 1 else make_pipeline(*steps)


def get_fit_arguments(
    function: Callable[..., Any], training: TrainingSet, rows: np.ndarray | slice = _ALL_ROWS
) -> dict[str, Any]:
    """Return the optional arguments that the signature of `fit` or `validate` names."""
    arguments = {
        name: getattr(training, name)[rows]
        for name in ("groups", "progress", "clips", "augmentations")
    } | {
        name: getattr(training, name)
        for name in ("layout", "joints", "bones", "checkpoint_directory")
    }
    return {name: arguments[name] for name in get_parameters(function) & arguments.keys()}


def _build_learner(step: PluginConfig, seed: int) -> Any:
    # Through the constructor, as a plain class may use its seed there.
    if step.options.get("random_state", seed) is None:
        step = copy(step)
        vars(step)["options"] = step.options | {"random_state": seed}
    learner = set_random_state(clone(step.build_plugin(), safe=False), seed)
    if hasattr(learner, "get_params"):
        # One-vs-one scores are for pairs of classes. This setting does not change `predict`.
        names = [name for name in learner.get_params() if name.endswith("decision_function_shape")]
        if names:
            learner.set_params(**dict.fromkeys(names, "ovr"))
    return learner


def _search_stage(
    method: Method, stage_index: int, folds: Folds, seed: int, result: SearchResult
) -> _HeldOutResult:
    """Return the stage's best candidate, and record every one in `result`. The first wins a tie."""
    stage, training, metric = method.stages[stage_index], result.inputs[-1], method.search.metric
    best: _HeldOutResult | None = None

    def evaluate_candidates(candidates: Sequence[dict[str, Any]]) -> float:
        nonlocal best
        for held_out in _validate_candidates(
            method, stage_index, candidates, training, folds, seed
        ):
            score = _compute_metric(metric, held_out, training)
            values = to_json_values(held_out.values)
            result.candidates.append(SearchCandidate(stage=stage_index, values=values, score=score))
            objective = -score if metric == "log_loss" else score
            if best is None or objective > result.objective:
                best, result.objective = held_out, objective
        return objective

    if method.is_sampled(stage):
        space, count = method.get_space(stage), method.search.trials
        sample_candidates(space, count, seed, lambda values: evaluate_candidates([values]))
    else:
        evaluate_candidates(list(method.iter_candidates(stage)))
    assert best is not None
    return best


def _validate_candidates(
    method: Method,
    stage_index: int,
    candidates: Sequence[dict[str, Any]],
    training: TrainingSet,
    folds: Folds,
    seed: int,
) -> list[_HeldOutResult]:
    stages = [method.with_options(values).stages[stage_index] for values in candidates]
    learner = build_stage(stages[0], seed)
    shape = len(candidates), len(training.y), training.class_count
    if isinstance(learner, SharedValidation):
        names = [get_key_option(key) for key in candidates[0]]
        options = [{name: stage[0].options[name] for name in names} for stage in stages]
        context = training.with_checkpoint_key(stage_index, to_json_values(options))
        arguments = get_fit_arguments(learner.validate, context)
        scores = np.asarray(learner.validate(training.X, training.y, folds, options, **arguments))
        if scores.shape != shape or not np.isfinite(scores).all():
            raise ValueError(
                f"{type(learner).__name__}.validate must give finite scores of shape {shape}, "
                f"got shape {scores.shape}"
            )
        labels, kinds = scores.argmax(axis=2), [get_score_kind(learner)] * len(candidates)
    else:
        scores, labels, kinds = np.empty(shape), np.empty(shape[:2], dtype=int), []
        for index, (values, stage) in enumerate(zip(candidates, stages, strict=True)):
            for fold, (train_indices, validation_indices) in enumerate(folds):
                context = training.with_checkpoint_key(stage_index, to_json_values(values), fold)
                learner = _fit_learner(build_stage(stage, seed), context, train_indices)
                X = take_rows(training.X, validation_indices)
                labels[index, validation_indices], scores[index, validation_indices] = (
                    predict_labels(learner, X, training.class_count)
                )
            kinds.append(get_score_kind(learner))
    return list(map(_HeldOutResult, candidates, labels, scores, kinds, strict=True))


def _compute_metric(
    metric: SelectionMetric, held_out: _HeldOutResult, training: TrainingSet
) -> float:
    rows = training.is_original
    y, predictions = training.y[rows], held_out.labels[rows]
    if metric == "accuracy":
        return float(np.mean(y == predictions))
    if metric == "log_loss":
        return compute_log_loss(held_out.scores[rows], held_out.kind, y)
    score = f1_score if metric == "macro_f1" else recall_score
    return float(score(y, predictions, average="macro", zero_division=0))


def _fit_learner(learner: Any, training: TrainingSet, rows: np.ndarray | slice) -> Any:
    arguments: Mapping[str, Any]
    if isinstance(learner, Pipeline):  # no layout describes the columns that its transformers give
        name, classifier = learner.steps[-1]
        requested = get_fit_arguments(classifier.fit, replace(training, layout=None), rows)
        arguments = {f"{name}__{key}": value for key, value in requested.items()}
    else:
        arguments = get_fit_arguments(learner.fit, training, rows)
    X = training.X if isinstance(rows, slice) else take_rows(training.X, rows)
    learner.fit(X, training.y[rows], **arguments)
    return learner
