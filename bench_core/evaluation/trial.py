"""One method on one split with one seed: the task that every kind of worker runs."""

import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bench_core.api.runtime import override_task_context
from bench_core.descriptors.encoder import Rows, concatenate_blocks
from bench_core.descriptors.variants import FULL_CLIP, ClipVariant
from bench_core.evaluation.fitting import (
    FitResult,
    FitTask,
    fit_model,
    measure_seconds,
    select_model,
)
from bench_core.evaluation.live_metrics import MetricWriter
from bench_core.evaluation.model_cost import measure_model
from bench_core.evaluation.pipeline import expand_scores
from bench_core.evaluation.robustness import ClipSource, iter_perturbed_rows
from bench_core.evaluation.trial_output import TrialOutput, write_output
from bench_core.evaluation.worker_state import WorkerState
from bench_core.plugins.inputs import collect_inputs, ignore_directory, merge_inputs, track_inputs
from bench_core.storage.cache import Cache

#: Test clips are encoded and classified this many at a time.
TEST_BATCH_SIZE = 1024


@dataclass(frozen=True)
class Trial:
    """Everything that a worker is told. No feature or learner is given a test label."""

    fit: FitTask
    #: The variants of the test clips to predict. Without any, the trial only validates.
    conditions: Sequence[ClipVariant]
    #: For each condition without a perturbation: descriptor keys by `compute_key` of the feature.
    test_keys: Mapping[ClipVariant, Mapping[str, Sequence[str]]]
    test_clips: ClipSource | None = None
    metrics_file: Path | None = None
    #: What the plugins read outside this task: on import, and to compute the descriptors.
    inputs: Mapping[str, str] = field(default_factory=dict)


def run_and_cache_trial(trial: Trial, key: str, cache: Cache, state: WorkerState) -> TrialOutput:
    """Run the trial, store its output under `key`, and delete its checkpoints."""
    checkpoint_directory = trial.fit.training.checkpoint_directory
    if checkpoint_directory:
        ignore_directory(checkpoint_directory.parent)
    output = run_trial(trial, state) if trial.conditions else _run_validation(trial, state)
    plugins = [*trial.fit.method.steps, *trial.fit.method.feature_variants]
    plugins += filter(None, (condition.perturbation for condition in trial.conditions))
    output = replace(output, inputs=merge_inputs([trial.inputs, *map(collect_inputs, plugins)]))
    write_output(cache, key, output)
    if checkpoint_directory:
        shutil.rmtree(checkpoint_directory, ignore_errors=True)
    return output


def run_trial(trial: Trial, state: WorkerState) -> TrialOutput:
    """Fit once, and predict the test clips under every condition."""
    writer = MetricWriter(trial.metrics_file)
    with track_inputs(), override_task_context(metric_sink=writer):
        fit = fit_model(trial.fit, state)
    fit.result.curves = {name: sorted(curve.items()) for name, curve in writer.curves.items()}
    pipeline, class_count = fit.pipeline, trial.fit.class_count
    predictions: dict[ClipVariant, list[np.ndarray]] = {c: [] for c in trial.conditions}
    scores: dict[ClipVariant, list[np.ndarray]] = {c: [] for c in trial.conditions}
    probabilities = []
    for conditions, X in _iter_test_batches(trial, fit, state):
        # Perturbed clips are not timed, so that runs with and without them are comparable.
        seconds = {} if conditions[0].perturbation else fit.result.seconds
        with track_inputs(), measure_seconds(seconds, "predict"):
            labels, batch_scores = pipeline.predict(X)
            extra = pipeline.predict_probabilities(X) if FULL_CLIP in conditions else None
        expanded = expand_scores(batch_scores, pipeline.score_kind, pipeline.classes, class_count)
        for results, values in ((predictions, labels), (scores, expanded)):
            for condition, part in zip(conditions, np.split(values, len(conditions)), strict=True):
                results[condition].append(part)
        if extra is not None:
            probabilities.append(expand_scores(extra, "probability", pipeline.classes, class_count))
    return TrialOutput(
        fit.result,
        # A condition that cannot affect the method was skipped, and repeats the clean clips.
        np.array([np.concatenate(v or predictions[FULL_CLIP]) for v in predictions.values()]),
        np.array([np.concatenate(batches or scores[FULL_CLIP]) for batches in scores.values()]),
        pipeline.score_kind,
        fit.score_scale,
        np.concatenate(probabilities) if probabilities else None,
        pipeline.compute_weight_norms(fit.layout, class_count),
        measure_model(pipeline, _measure_latency(trial, fit, state)),
        fit.feature_keys,
    )


def _run_validation(trial: Trial, state: WorkerState) -> TrialOutput:
    with track_inputs():
        selection = select_model(trial.fit, state, force_validation=True)
    assert selection.held_out is not None
    scores = selection.held_out.scores[None]
    return TrialOutput(selection.result, scores.argmax(axis=2), scores, selection.held_out.kind)


def _iter_test_batches(
    trial: Trial, fit: FitResult, state: WorkerState
) -> Iterator[tuple[Sequence[ClipVariant], Rows]]:
    """Yield some conditions, and the rows of the same clips under one after another."""
    for condition, keys_by_feature in trial.test_keys.items():
        keys = [keys_by_feature[feature_key] for feature_key in fit.feature_keys]
        for start in range(0, len(keys[0]), TEST_BATCH_SIZE):
            with track_inputs():
                blocks = [
                    state.encode_test_rows(encoded, rows[start : start + TEST_BATCH_SIZE])
                    for encoded, rows in zip(fit.encoded, keys, strict=True)
                ]
            fit.result.seconds["encode"] += sum(seconds for _, seconds in blocks)
            yield [condition], concatenate_blocks([rows for rows, _ in blocks])
    if trial.test_clips:
        uses_depth = "depth" in fit.method.needs
        conditions = [
            condition
            for condition in trial.conditions
            if condition.perturbation
            and (uses_depth or condition.perturbation.tags.changes_skeleton)
        ]
        max_rows = min(TEST_BATCH_SIZE, len(trial.test_clips.records))
        yield from iter_perturbed_rows(trial.test_clips, fit.encoded, conditions, max_rows, state)


def _measure_latency(trial: Trial, fit: FitResult, state: WorkerState) -> float:
    """Return the wall-clock seconds to encode and classify one clip's descriptors."""
    keys = trial.test_keys[FULL_CLIP]
    descriptors = [[state.get_descriptors(keys[key])[0]] for key in fit.feature_keys]
    started = time.perf_counter()
    fit.pipeline.predict(fit.pipeline.encode_descriptors(descriptors))
    return time.perf_counter() - started
