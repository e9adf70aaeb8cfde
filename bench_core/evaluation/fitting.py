"""Encodes, selects and fits one method, from the training clips alone."""

import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bench_core.api.layout import Layout
from bench_core.api.runtime import override_task_context
from bench_core.config.method import FeatureCandidate, Method
from bench_core.descriptors.encoder import Rows, concatenate_blocks, take_rows
from bench_core.evaluation.fusion import estimate_score_scale
from bench_core.evaluation.model_selection import (
    SearchResult,
    TrainingSet,
    build_stage,
    fit_stages,
    search_learner_options,
)
from bench_core.evaluation.pipeline import FittedPipeline, expand_scores, get_score_kind
from bench_core.evaluation.worker_state import (
    MAX_SHARED_BYTES,
    EncodedFeature,
    WorkerState,
    seed_global_generators,
)
from bench_core.plugins.option_values import to_json_values
from bench_core.results import ScoreKind, SearchCandidate, TrialResult

_MAX_WARNINGS = 3
_SCALE_SAMPLE_SIZE = 64


@dataclass(frozen=True)
class FitTask:
    """Everything that fitting is told. It holds nothing about any test clip."""

    method: Method
    split: str
    seed: int
    class_count: int
    #: Its X is not loaded yet, and its y is in the dataset's numbering.
    training: TrainingSet
    #: The descriptor key of each training row, by `compute_key` of the feature.
    keys: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class HeldOutScores:
    """Scores of the full-length training clips, each from a fold without the clip's subject."""

    scores: np.ndarray  # (clips, the dataset's classes)
    labels: np.ndarray
    kind: ScoreKind


@dataclass(frozen=True)
class Selection:
    """The best candidate, before its final fit."""

    features: FeatureCandidate
    encoded: list[EncodedFeature]
    search: SearchResult
    classes: np.ndarray
    result: TrialResult
    held_out: HeldOutScores | None


@dataclass(frozen=True)
class FitResult:
    pipeline: FittedPipeline
    method: Method  # with the chosen values in place of its search
    encoded: list[EncodedFeature]
    feature_keys: list[str]  # `compute_key` of each chosen feature
    layout: Layout | None
    result: TrialResult  # without predictions
    held_out: HeldOutScores | None
    #: The factor that makes this model's scores comparable with another's.
    score_scale: float


def select_model(task: FitTask, state: WorkerState, force_validation: bool = False) -> Selection:
    """Search the options of the features and the learners."""
    method, seconds = task.method, {"encode": 0.0}
    state.select_split((task.split, task.seed, len(task.training.y)))
    classes, y = np.unique(task.training.y, return_inverse=True)
    candidates: list[SearchCandidate] = []
    best: tuple[FeatureCandidate, list[EncodedFeature], SearchResult] | None = None
    trials = -(-method.search.trials // len(method.feature_candidates))
    with _collect_convergence_warnings() as messages, override_task_context(metric_sink=None):
        for index, candidate in enumerate(method.feature_candidates):
            encoded, X, layout = _encode_training_rows(task, candidate, state)
            seconds["encode"] += sum(block.seconds for block in encoded)
            training = replace(task.training, X=X, y=y, layout=layout).with_checkpoint_key(index)
            fixed = method.without_search(set(candidate.values))
            fixed = replace(fixed, search=fixed.search.model_copy(update={"trials": trials}))
            seed_global_generators(task.seed)
            with measure_seconds(seconds, "select"):
                force = force_validation or bool(candidate.values)
                search = search_learner_options(fixed, training, task.seed, force)
            for item in search.candidates:
                item.values = to_json_values(candidate.values) | item.values
            candidates += search.candidates
            if best is None or search.objective > best[2].objective:
                best = candidate, encoded, search
    assert best is not None
    candidate, encoded, search = best
    result = TrialResult(
        split=task.split,
        seed=task.seed,
        predicted={},
        chosen=to_json_values(candidate.values | search.values),
        validation_accuracy=search.accuracy,
        unconverged=[f"in validation: {message}" for message in messages],
        seconds=seconds,
        search=candidates,
    )
    held_out = _get_held_out_scores(task, search, classes)
    return Selection(candidate, encoded, search, classes, result, held_out)


def fit_model(task: FitTask, state: WorkerState, force_validation: bool = False) -> FitResult:
    """Select and fit. With `force_validation`, the result has held-out scores for any method."""
    started = time.perf_counter()
    selection = select_model(task, state, force_validation)
    search, result, encoded = selection.search, selection.result, selection.encoded
    select_seconds, started = time.perf_counter() - started, time.perf_counter()
    seed_global_generators(task.seed)
    with _collect_convergence_warnings() as messages, measure_seconds(result.seconds, "fit"):
        stages = fit_stages(task.method, search, task.seed)
    if get_device(stages) != "cpu":  # processor time says little about work on a GPU
        result.seconds |= {"select": select_seconds, "fit": time.perf_counter() - started}
    result.unconverged[:0] = messages
    result.loss_curve = [float(x) for x in getattr(stages[0], "loss_curve_", ()) if np.isfinite(x)]
    features, encoders = [e.feature for e in encoded], [e.encoder for e in encoded]
    pipeline = FittedPipeline(features, encoders, stages, selection.classes)
    method = task.method.with_options(selection.features.values | search.values)
    training, scale = search.inputs[0], 1.0
    if pipeline.score_kind == "margin":
        rows = _get_full_length_rows(training)
        sample = take_rows(training.X, rows[:: -(-len(rows) // _SCALE_SAMPLE_SIZE)])
        scale = estimate_score_scale(pipeline.predict(sample)[1], "margin")
    keys = [step.compute_key() for step in selection.features.features]
    layout, held_out = training.layout, selection.held_out
    return FitResult(pipeline, method, encoded, keys, layout, result, held_out, scale)


def get_device(stages: Sequence[Any]) -> str:
    """Return the name of the device that a fitted learner reports, or "cpu"."""
    devices = (str(getattr(stage, "device_", "cpu")) for stage in stages)
    return next((device for device in devices if device != "cpu"), "cpu")


def is_lazy(method: Method, features: Sequence[Any]) -> bool:
    """Return whether the first learner reads the one feature's descriptors from the cache."""
    return (
        method.learners[0].tags.lazy
        and len(features) == 1
        and features[0].tags.yields == "sequence"
        and features[0].build_plugin().encoder() is None
    )


@contextmanager
def measure_seconds(seconds: dict[str, float], phase: str) -> Iterator[None]:
    """Add the block's processor time to `seconds[phase]`."""
    started = time.process_time()
    yield
    seconds[phase] = seconds.get(phase, 0) + time.process_time() - started


def _encode_training_rows(
    task: FitTask, candidate: FeatureCandidate, state: WorkerState
) -> tuple[list[EncodedFeature], Rows, Layout | None]:
    keys = [task.keys[step.compute_key()] for step in candidate.features]
    if is_lazy(task.method, candidate.features):
        feature = candidate.features[0].build_plugin()
        return (
            [EncodedFeature(feature, None, None, 0.0, False)],
            state.get_descriptors(keys[0]),
            None,
        )
    total_bytes = sum(len(rows) * state.get_descriptors(rows)[0].nbytes for rows in keys)
    is_shared = total_bytes <= MAX_SHARED_BYTES
    encoded = [
        state.fit_feature(step, rows, task.seed, is_shared)
        for step, rows in zip(candidate.features, keys, strict=True)
    ]
    if encoded[0].feature.yields != "vector":
        return encoded, concatenate_blocks([block.train_rows for block in encoded]), None
    layout = Layout.concatenate([_get_layout(block, task.training.joints) for block in encoded])
    return encoded, _merge_matrices(encoded, len(layout)), layout


def _merge_matrices(encoded: Sequence[EncodedFeature], column_count: int) -> np.ndarray:
    """Concatenate the columns. A block that is not shared is released as soon as it is copied."""
    if len(encoded) == 1 and not encoded[0].is_shared:
        X, encoded[0].train_rows = encoded[0].train_rows, None
        return X
    X, start = np.empty((len(encoded[0].train_rows), column_count), dtype=np.float32), 0
    for block in encoded:
        stop = start + block.train_rows.shape[1]
        X[:, start:stop], start = block.train_rows, stop
        if not block.is_shared:
            block.train_rows = None
    return X


def _get_layout(block: EncodedFeature, joints: Sequence[str]) -> Layout:
    column_count = block.train_rows.shape[1]
    layout = block.feature.layout(joints, column_count)
    if len(layout) != column_count:
        name = type(block.feature).__name__
        raise ValueError(f"{name} gives {column_count} columns, but a layout of {len(layout)}")
    return layout


def _get_full_length_rows(training: TrainingSet) -> np.ndarray:
    return np.flatnonzero(training.is_original & (training.progress == 1))


def _get_held_out_scores(
    task: FitTask, search: SearchResult, classes: np.ndarray
) -> HeldOutScores | None:
    if search.held_out_scores is None:
        return None
    kind = get_score_kind(build_stage(task.method.with_options(search.values).stages[-1], 0))
    rows = _get_full_length_rows(task.training)
    scores = expand_scores(search.held_out_scores[rows], kind, classes, task.class_count)
    return HeldOutScores(scores, task.training.y[rows], kind)


@contextmanager
def _collect_convergence_warnings() -> Iterator[list[str]]:
    """Collect the first few convergence warnings, and let other warnings through."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        yield messages
    for warning in caught:
        if not issubclass(warning.category, ConvergenceWarning):
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )
        elif str(warning.message) not in messages and len(messages) < _MAX_WARNINGS:
            messages.append(str(warning.message))
