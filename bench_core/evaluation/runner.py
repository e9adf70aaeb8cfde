"""Runs the plans of one job, computing only what the cache does not hold."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from bench_core.data.loader import DatasetIndex
from bench_core.descriptors.extractor import DescriptorExtractor, ExtractionCost
from bench_core.evaluation.live_metrics import Point, watch_metrics
from bench_core.evaluation.plan import MethodPlan
from bench_core.evaluation.robustness import ClipSource
from bench_core.evaluation.rounds import Round, TrialSpec
from bench_core.evaluation.trial import Trial, run_and_cache_trial
from bench_core.evaluation.trial_output import TrialOutput, read_output
from bench_core.evaluation.worker_state import WorkerState
from bench_core.execution.failures import FailureCategory, TaskFailure
from bench_core.execution.pool import Pool, Task
from bench_core.plugins.inputs import InputSnapshot, get_recorded_inputs, merge_inputs
from bench_core.results import MetricPoint, TrialResult


class RunObserver(Protocol):
    """Follows plans while they run. Any thread may call it."""

    def on_start(self, plan: MethodPlan) -> None: ...

    def on_trial(self, plan: MethodPlan, result: TrialResult) -> None: ...

    def on_points(self, plan: MethodPlan, points: list[MetricPoint]) -> None: ...


@dataclass(frozen=True)
class PlanResult:
    """How a plan ended: with an output for every round, or with a failure and none."""

    plan: MethodPlan
    outputs: Sequence[TrialOutput] = ()
    extraction: ExtractionCost | None = None
    failure: TaskFailure | None = None


@dataclass
class _Progress:
    """The unfinished trials of one plan."""

    rounds: list[Round]
    pending_keys: set[str]
    rounds_by_key: dict[str, list[Round]] = field(default_factory=dict)


class JobRunner:
    """With `ignore_cache`, every trial is fitted again."""

    def __init__(
        self,
        index: DatasetIndex,
        extractor: DescriptorExtractor,
        pool: Pool,
        observer: RunObserver,
        ignore_cache: bool = False,
    ) -> None:
        self._index = index
        self._extractor = extractor
        self._pool = pool
        self._observer = observer
        self._ignore_cache = ignore_cache
        self._cache = index.cache.get_section("outcomes")
        self._outputs: dict[str, TrialOutput] = {}

    def run(self, trial_bytes: Mapping[MethodPlan, int]) -> Iterator[PlanResult]:
        """Yield each plan's result as soon as it ends, so that it is logged while others run.

        `trial_bytes` has the plans, each with the estimated memory of its largest trial.
        """
        remaining = dict(trial_bytes)
        # The second pass is for plans that met a corrupted descriptor in the first.
        for verify in (False, True):
            for result in self._run_pass(dict(remaining), verify) if remaining else ():
                category = result.failure and result.failure.category
                if verify or category is not FailureCategory.CORRUPT_CACHE:
                    del remaining[result.plan]
                    yield result

    def _run_pass(
        self, trial_bytes: Mapping[MethodPlan, int], verify: bool
    ) -> Iterator[PlanResult]:
        active = {plan: self._find_pending(plan) for plan in trial_bytes}
        leaves = {
            plan: {leaf.plan for r in progress.rounds for leaf in self._get_pending_leaves(r)}
            for plan, progress in active.items()
        }
        requests = [
            r
            for plan in active
            for leaf in plan.leaves
            if leaf in leaves[plan]
            for r in leaf.requests
        ]
        failures = self._extractor.extract_missing(requests, verify)
        for plan, progress in list(active.items()):
            features = (
                f.compute_key() for leaf in leaves[plan] for f in leaf.method.feature_variants
            )
            if failure := next((failures[key] for key in features if key in failures), None):
                del active[plan]
                yield PlanResult(plan, failure=failure)
            elif not progress.pending_keys:
                yield self._finish_plan(plan, active.pop(plan))
        if active:
            yield from self._run_trials(active, trial_bytes)

    def _run_trials(
        self, active: dict[MethodPlan, _Progress], trial_bytes: Mapping[MethodPlan, int]
    ) -> Iterator[PlanResult]:
        specs: dict[str, TrialSpec] = {}
        plans_by_key: dict[str, list[MethodPlan]] = {}
        for plan, progress in active.items():
            for key, rounds in progress.rounds_by_key.items():
                specs.setdefault(key, rounds[0].leaves[key])
                plans_by_key.setdefault(key, []).append(plan)

        def notify_start(key: str) -> None:
            for plan in filter(active.__contains__, plans_by_key[key]):
                self._observer.on_start(plan)

        def notify_points(key: str, points: list[Point]) -> None:
            for plan in plans_by_key[key]:
                rounds = progress.rounds_by_key[key] if (progress := active.get(plan)) else ()
                for spec in (r.main for r in rounds if not r.main.members and r.main.key == key):
                    name = spec.split.name
                    self._observer.on_points(
                        plan, [MetricPoint(name, spec.seed, *p) for p in points]
                    )

        with watch_metrics(self._index.cache.directory / "progress", notify_points) as directory:
            inputs = {plan: self._get_inputs(plan) for plan in {s.plan for s in specs.values()}}
            tasks = [
                replace(
                    self._make_task(spec, directory / key, inputs[spec.plan]),
                    memory_bytes=trial_bytes[plans_by_key[key][0]],
                    on_start=partial(notify_start, key),
                )
                for key, spec in specs.items()
            ]
            make_state: Callable[[], WorkerState] = partial(WorkerState, self._extractor.cache)
            for result in self._pool.run(tasks, "Training and testing", make_state):
                key = result.task.owner
                plans = [plan for plan in plans_by_key[key] if plan in active]
                if result.failure:
                    yield from self._fail_plans(plans, result.failure, active, plans_by_key)
                else:
                    self._outputs[key] = result.get_value()
                    yield from self._complete_trial(key, plans, active)

    def _complete_trial(
        self, key: str, plans: Sequence[MethodPlan], active: dict[MethodPlan, _Progress]
    ) -> Iterator[PlanResult]:
        for plan in plans:
            progress = active[plan]
            progress.pending_keys.discard(key)
            if not progress.pending_keys:
                yield self._finish_plan(plan, active.pop(plan))
                continue
            for round_ in progress.rounds_by_key[key]:
                if not self._get_pending_leaves(round_):
                    self._observer.on_trial(plan, round_.build_output(self._outputs).result)

    def _fail_plans(
        self,
        plans: Sequence[MethodPlan],
        failure: TaskFailure,
        active: dict[MethodPlan, _Progress],
        plans_by_key: Mapping[str, Sequence[MethodPlan]],
    ) -> Iterator[PlanResult]:
        for plan in plans:
            for key in active.pop(plan).pending_keys:
                if not any(other in active for other in plans_by_key[key]):
                    self._pool.cancel_tasks(key)
            yield PlanResult(plan, failure=failure)

    def _find_pending(self, plan: MethodPlan) -> _Progress:
        progress = _Progress([Round.from_plan(plan, *item) for item in plan.iter_rounds()], set())
        for round_ in progress.rounds:
            for key in round_.leaves:
                is_readable = key not in self._outputs and not self._ignore_cache
                if is_readable and (output := read_output(self._cache, key)):
                    self._outputs[key] = output
                if key not in self._outputs:
                    progress.pending_keys.add(key)
                    progress.rounds_by_key.setdefault(key, []).append(round_)
        return progress

    def _get_pending_leaves(self, round_: Round) -> list[TrialSpec]:
        return [leaf for key, leaf in round_.leaves.items() if key not in self._outputs]

    def _get_inputs(self, plan: MethodPlan) -> InputSnapshot:
        on_import = [get_recorded_inputs(step.code) for step in plan.method.steps]
        return merge_inputs([self._extractor.compute_cost(plan.requests).inputs, *on_import])

    def _make_task(
        self, spec: TrialSpec, metrics_file: Path, inputs: InputSnapshot
    ) -> Task[TrialOutput]:
        plan, split = spec.plan, spec.split
        checkpoint_directory = self._index.cache.directory / "checkpoints" / spec.key
        if self._ignore_cache:
            shutil.rmtree(checkpoint_directory, ignore_errors=True)
        test_clips = None
        if any(condition.perturbation for condition in spec.conditions):
            records = [self._index.records[index] for index in split.test]
            test_clips = ClipSource(self._index.dataset, records)
        trial = Trial(
            plan.make_fit_task(split, spec.seed, checkpoint_directory),
            spec.conditions,
            {c: plan.get_test_keys(split, c) for c in spec.conditions if not c.perturbation},
            test_clips,
            metrics_file,
            inputs,
        )
        return Task(
            partial(run_and_cache_trial, trial, spec.key, self._cache),
            owner=spec.key,
            affinity=(split.name, spec.seed, len(split.train)),
            uses_gpu=any(step.tags.gpu_count for step in plan.method.learners),
        )

    def _finish_plan(self, plan: MethodPlan, progress: _Progress) -> PlanResult:
        outputs = [round_.build_output(self._outputs) for round_ in progress.rounds]
        return PlanResult(plan, outputs, self._extractor.compute_cost(plan.requests))
