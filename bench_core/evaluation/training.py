"""Fits one plan on one split and returns the model itself, for `train`."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bench_core.config.method import Method
from bench_core.descriptors.extractor import DescriptorExtractor
from bench_core.evaluation.fitting import FitTask, HeldOutScores, fit_model
from bench_core.evaluation.fusion import fit_weights, fuse_scores
from bench_core.evaluation.pipeline import FittedEnsemble, FittedPipeline
from bench_core.evaluation.preparation import PreparedJob
from bench_core.evaluation.resources import ResourceEstimator
from bench_core.evaluation.worker_state import WorkerState
from bench_core.execution.failures import TaskError
from bench_core.execution.pool import Pool, Task


@dataclass(frozen=True)
class TrainedMethod:
    model: FittedPipeline | FittedEnsemble
    method: Method  # with the chosen values in place of its search
    validation_accuracy: float | None
    unconverged: list[str]
    #: On the scale of `model.predict`, with a column for each of the dataset's classes.
    held_out: HeldOutScores | None
    score_scale: float = 1.0


def train_method[T](
    prepared: PreparedJob,
    pool: Pool,
    finalize: Callable[[TrainedMethod], T],
    force_validation: bool = False,
) -> T:
    """Fit the job's one method on its first split's training clips.

    Parameters
    ----------
    prepared : PreparedJob
    pool : Pool
    finalize : called in the worker on the trained method, such as to serialize it
    force_validation : whether to compute held-out scores even if there is nothing to choose

    Returns
    -------
    The value of `finalize`.

    Raises
    ------
    InputError
        If the method cannot apply to the data.
    TaskError
        If it fails.
    """
    split = prepared.splits[0].model_copy(update={"test": []})
    (plan,) = replace(prepared, splits=[split]).make_plans()
    extractor = DescriptorExtractor(prepared.clips, plan.clips.descriptor_keys, pool)
    estimator = ResourceEstimator([plan], extractor, pool)
    estimator.estimate_trial_bytes(plan)
    estimator.check_disk_space([plan])
    for failure in extractor.extract_missing(plan.requests, verify=True).values():
        raise TaskError(str(failure))
    root = prepared.clips.cache.directory / "checkpoints"
    directories = [root / f"train-{leaf.compute_trial_key(split, 0, ())}" for leaf in plan.leaves]
    fit_tasks = [
        leaf.make_fit_task(split, 0, directory)
        for leaf, directory in zip(plan.leaves, directories, strict=True)
    ]
    task = Task(partial(_fit_and_finalize, plan.method, fit_tasks, force_validation, finalize))
    (result,) = pool.run([task], "Training", partial(WorkerState, extractor.cache))
    value = result.get_value()
    for directory in directories:
        shutil.rmtree(directory, ignore_errors=True)
    return value


def _fit_and_finalize[T](
    method: Method,
    fit_tasks: Sequence[FitTask],
    force_validation: bool,
    finalize: Callable[[TrainedMethod], T],
    state: WorkerState,
) -> T:
    return finalize(_fit_method(method, list(fit_tasks), force_validation, state))


def _fit_method(
    method: Method, fit_tasks: list[FitTask], force_validation: bool, state: WorkerState
) -> TrainedMethod:
    """It consumes one of `fit_tasks` for each leaf of the method."""
    if not method.members:
        fit = fit_model(fit_tasks.pop(0), state, force_validation)
        accuracy, warnings = fit.result.validation_accuracy, fit.result.unconverged
        return TrainedMethod(
            fit.pipeline, fit.method, accuracy, warnings, fit.held_out, fit.score_scale
        )
    force_validation = force_validation or method.weights == "validated"
    members = [_fit_method(member, fit_tasks, force_validation, state) for member in method.members]
    kinds = [member.model.score_kind for member in members]
    weights = [1.0] * len(members) if isinstance(method.weights, str) else list(method.weights)
    scores = [m.score_scale * m.held_out.scores for m in members if m.held_out]
    first = members[0].held_out
    if method.weights == "validated" and first:
        weights = fit_weights(scores, kinds, first.labels)
    model = FittedEnsemble([m.model for m in members], weights, [m.score_scale for m in members])
    held_out = None
    if first and len(scores) == len(members):
        held_out = HeldOutScores(
            fuse_scores(scores, kinds, weights), first.labels, model.score_kind
        )
    chosen = replace(method, members=tuple(member.method for member in members), weights=weights)
    warnings = [message for member in members for message in member.unconverged]
    return TrainedMethod(model, chosen, None, warnings, held_out)
