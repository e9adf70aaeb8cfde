"""Logs the plans of a job to MLflow while they run, and never the same result twice."""

import logging
import threading
from collections.abc import Mapping
from typing import Self

from bench_core.evaluation.plan import MethodPlan
from bench_core.plugins.inputs import are_inputs_current
from bench_core.reporting.artifacts import build_run_artifacts
from bench_core.results import MetricPoint, Result, TrialResult
from bench_core.tracking import LiveRun, Tracker, TrackingError

logger = logging.getLogger(__name__)


def find_current_run(tracker: Tracker, planned: Result) -> Result | None:
    """Return the finished run with this key, unless an input of its plugins has changed since."""
    return tracker.find_run(planned, is_valid=lambda logged: are_inputs_current(logged.inputs))


class RunLogger:
    """A `RunObserver` that keeps a live MLflow run for each started plan, until the block ends."""

    def __init__(self, tracker: Tracker, planned: Mapping[MethodPlan, Result]) -> None:
        self._tracker = tracker
        self._planned = planned
        self._live_runs: dict[MethodPlan, LiveRun] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for live_run in list(self._live_runs.values()):
            live_run.abort()

    def on_start(self, plan: MethodPlan) -> None:
        self._get_live_run(plan)

    def on_trial(self, plan: MethodPlan, result: TrialResult) -> None:
        self._get_live_run(plan).log_trial(result)

    def on_points(self, plan: MethodPlan, points: list[MetricPoint]) -> None:
        self._get_live_run(plan).log_points(points)

    def finish_run(self, plan: MethodPlan, result: Result, reuse_existing: bool) -> Result:
        """Return the result with its run id, or without one if MLflow cannot be reached.

        With `reuse_existing`, a run that another command has logged in the meantime is returned.
        """
        live_run = self._get_live_run(plan)
        try:
            with self._tracker.acquire_lock():
                if reuse_existing and (existing := find_current_run(self._tracker, result)):
                    return existing
                return live_run.finish(result, build_run_artifacts(result))
        except TrackingError as error:
            message = "%s is not logged; the same command will log it from the cache. %s"
            logger.error(message, result.method, error)
            return result
        finally:
            live_run.abort()

    def _get_live_run(self, plan: MethodPlan) -> LiveRun:
        with self._lock:
            if plan not in self._live_runs:
                self._live_runs[plan] = self._tracker.start_run(self._planned[plan])
            return self._live_runs[plan]
