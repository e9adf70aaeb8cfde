"""`run`: expands a request, runs what is not logged yet, and logs it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench_core.api.dataset import Dataset
from bench_core.api.protocol import Protocol
from bench_core.config import Registry, load_registry
from bench_core.config.jobs import Request, make_jobs
from bench_core.descriptors.extractor import DescriptorExtractor
from bench_core.errors import InapplicableMethodError, InputError, format_list
from bench_core.evaluation.plan import MethodPlan
from bench_core.evaluation.preparation import PreparedJob, prepare_jobs, reject_methods
from bench_core.evaluation.resources import ResourceEstimator
from bench_core.evaluation.result_builder import build_base_result, build_result
from bench_core.evaluation.runner import JobRunner
from bench_core.execution.pool import Pool
from bench_core.results import Result
from bench_core.storage.cache import Cache
from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker
from bench_core.tracking.isolation import isolate_user_session
from bench_core.workflows.pool import start_pool
from bench_core.workflows.repeat import check_repeat, check_same_data, rebuild_job
from bench_core.workflows.run_logging import RunLogger, find_current_run

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExecutionOptions:
    """How a request is run, as opposed to what it computes."""

    jobs: int | None = None
    timeout: float | None = None
    scheduler: str | None = None
    force: bool = False


@dataclass(frozen=True)
class _ScheduledJob:
    prepared: PreparedJob
    base: Result
    extractor: DescriptorExtractor
    #: A logged run for each plan that has one, and otherwise the result without predictions.
    results: dict[MethodPlan, Result]
    #: The plans to run, each with the estimated memory of its largest trial.
    trial_bytes: dict[MethodPlan, int]


def run(
    benchmark: str | None = None,
    *,
    dataset: str | Dataset | None = None,
    protocol: str | Protocol | None = None,
    methods: str | Sequence[str | Mapping[str, Any]] = (),
    data: str | Path | None = None,
    subset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    early: bool = False,
    seeds: int | None = None,
    robustness: bool | Sequence[str] = False,
    learning_curve: bool = False,
    repeat: str | None = None,
    force: bool = False,
    registry: str | Path | None = None,
    workspace: str | Path | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
) -> "pd.DataFrame":
    """Run methods head to head and log them to MLflow, as `actionbench run` does.

    Parameters
    ----------
    benchmark : str, optional
        A registered benchmark, which the other arguments narrow or override.
    dataset, protocol : str or object, optional
    methods : str, or sequence of str or dict
        A dict is a method as in `registry.yaml`, with a `name`. Its steps may be objects.
    data : path, optional
        The dataset's directory, archive or manifest.
    subset : str, optional
        Accepts an incomplete copy of the dataset, under this name.
    settings : mapping, optional
        Values by key, as for `--set`.
    early : bool
        Also test on the first 10%, 20% … of each clip.
    seeds : int, optional
        Train a stochastic method with this many seeds.
    robustness : bool or sequence of str
        Also test under every perturbation, or under those named.
    learning_curve : bool
        Also train on nested subsets of the training subjects.
    repeat : str, optional
        The id of a logged run to compute again from the raw files.
    force : bool
        Recompute from the raw files and log new runs.
    registry, workspace : path, optional
    jobs : int, optional
        The number of worker processes; 0 works in this process. By default, one for each core.
    timeout : float, optional
        The limit for one task, in seconds.
    scheduler : str, optional
        The address of a Dask scheduler.

    Returns
    -------
    pandas.DataFrame
        A row for each dataset, protocol and method. Accuracies are from 0 to 1. A method that
        fails has the status "FAILED" and no accuracy.

    Raises
    ------
    InputError
        If the input is invalid. This is found before any training.
    """
    request = Request(
        benchmark=benchmark,
        dataset=dataset,
        protocol=protocol,
        methods=[methods] if isinstance(methods, str | Mapping) else methods,
        data=None if data is None else Path(data),
        subset=subset,
        settings=settings or {},
        early=early,
        seeds=seeds,
        robustness=[robustness] if isinstance(robustness, str) else robustness,
        learning_curve=learning_curve,
    )
    options = ExecutionOptions(jobs, timeout, scheduler, force)
    resolved = load_registry(registry), Workspace.from_path(workspace)
    return to_summary_frame(run_request(request, *resolved, options, repeat))


def run_request(
    request: Request,
    registry: Registry,
    workspace: Workspace,
    options: ExecutionOptions,
    repeat: str | None = None,
) -> list[Result]:
    """Return a result for each dataset, protocol and method. See `run`."""
    tracker = Tracker(workspace)
    original = tracker.get(repeat) if repeat else None
    jobs = [rebuild_job(registry, original, request)] if original else make_jobs(registry, request)
    ignore_cache = options.force or original is not None
    workspace.cache.mkdir(parents=True, exist_ok=True)
    data_paths = [job.source.path.absolute() for job in jobs if job.source.path]
    shared_paths = [path for path in (workspace.cache, *data_paths) if path.exists()]
    with (
        isolate_user_session(),
        start_pool(
            registry, options.jobs, options.timeout, options.scheduler, shared_paths
        ) as pool,
    ):
        cache = Cache(workspace.cache)
        prepared_jobs = prepare_jobs(registry, jobs, cache, pool, ignore_cache=ignore_cache)
        if original:
            check_same_data(original, prepared_jobs[0].clips)
        scheduled = [_schedule_job(job, pool, tracker, ignore_cache) for job in prepared_jobs]
        _check_methods_remain(
            [method.name for job in jobs for method in job.methods], scheduled, request
        )
        results = []
        while scheduled:  # a finished job's descriptor metadata is released
            results += _run_job(scheduled.pop(0), pool, tracker, ignore_cache, original)
        return results


def to_summary_frame(results: Sequence[Result]) -> "pd.DataFrame":
    """Return the rows that `run` returns and prints."""
    import pandas as pd

    rows = []
    for result in results:
        row = {
            "dataset": result.dataset,
            "protocol": result.protocol,
            "method": result.method,
            "accuracy": result.accuracy,
            "splits": len(result.splits),
            "seeds": result.config["seeds"],
            "validation_accuracy": result.validation_accuracy,
            "early_accuracy": result.early_accuracy,
            "curve": result.curve or None,
            "seconds": result.seconds,
            "converged": result.converged,
            "synthetic": result.synthetic,
            "status": "FAILED" if result.error else "FINISHED",
            "error": result.error and result.error.partition("\n")[0],
            "run_id": result.run_id,
            "pooled_accuracy": result.pooled_accuracy,
        }
        if "robustness" in result.config:
            row["robustness"] = result.robustness or None
            row["retained_accuracy"] = result.retained_accuracy or None
        if "learning_curve" in result.config:
            row["learning_curve"] = result.learning_curve or None
        rows.append(row)
    return pd.DataFrame(rows)


def _schedule_job(
    prepared: PreparedJob, pool: Pool, tracker: Tracker, ignore_cache: bool
) -> _ScheduledJob:
    """Find which plans are logged already, and check that the others can run."""
    base, index = build_base_result(prepared), prepared.clips
    results = {plan: build_result(base, index, plan) for plan in prepared.make_plans()}
    for plan, planned in results.items():
        results[plan] = (None if ignore_cache else find_current_run(tracker, planned)) or planned
    pending = [plan for plan, result in results.items() if result.run_id is None]
    extractor = DescriptorExtractor(index, prepared.clip_table.descriptor_keys, pool, ignore_cache)
    estimator = ResourceEstimator(pending, extractor, pool)
    trial_bytes = {}
    for plan in pending:
        try:
            trial_bytes[plan] = estimator.estimate_trial_bytes(plan)
        except InapplicableMethodError as error:
            reject_methods(prepared.job, [plan.method], str(error))
            del results[plan]
    estimator.check_disk_space(list(trial_bytes))
    return _ScheduledJob(prepared, base, extractor, results, trial_bytes)


def _check_methods_remain(
    names: Sequence[str], scheduled: Sequence[_ScheduledJob], request: Request
) -> None:
    remaining = {plan.method.name for job in scheduled for plan in job.results}
    if not remaining:
        raise InputError("nothing can run: every method was skipped, for the reasons above")
    if request.methods and (skipped := sorted(set(names) - remaining)):
        raise InputError(f"{format_list(skipped)} cannot run on any dataset, for the reasons above")


def _run_job(
    job: _ScheduledJob, pool: Pool, tracker: Tracker, ignore_cache: bool, original: Result | None
) -> list[Result]:
    base, index, results = job.base, job.prepared.clips, dict(job.results)
    if classes := base.untrained_classes:
        logger.warning(
            "%s, %s: a split tests these classes but has no training clip of them: %s",
            *(base.dataset, base.protocol, format_list(classes, 10)),
        )
    if job.trial_bytes:
        names = format_list((plan.method.name for plan in job.trial_bytes), 8)
        logger.info("%s, %s: running %s", base.dataset, base.protocol, names)
    with RunLogger(tracker, job.results) as run_logger:
        runner = JobRunner(index, job.extractor, pool, run_logger, ignore_cache)
        for outcome in runner.run(job.trial_bytes):
            result = build_result(base, index, outcome.plan, outcome)
            if outcome.failure:
                logger.error("%s failed: %s", result.method, outcome.failure)
            if original and check_repeat(original, result):
                results[outcome.plan] = result.model_copy(update={"run_id": original.run_id})
            else:
                reuse_existing = not (ignore_cache or result.error)
                results[outcome.plan] = run_logger.finish_run(outcome.plan, result, reuse_existing)
    return list(results.values())
