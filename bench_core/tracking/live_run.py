"""A run that shows its progress in MLflow while it is computed."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress

from bench_core.results import MetricPoint, Result, TrialResult
from bench_core.tracking import fields
from bench_core.tracking.connection import Connection, TrackingError
from bench_core.tracking.lease import LEASE_TAG, RENEWAL_INTERVAL_SECONDS
from bench_core.tracking.metrics import CURVE_PREFIX, ProgressMetrics, iter_run_metrics
from bench_core.tracking.settings import SharedContext
from bench_core.tracking.writer import (
    Artifacts,
    MetricValue,
    RunWriter,
    get_timestamp,
    log_dataset_input,
)

RESULT_FILE = "result.json"
#: A run that finishes within the first interval is written once, at its end.
FLUSH_INTERVAL_SECONDS = 3.0


class LiveRun:
    """Buffers progress, which a background thread sends to MLflow. See `Tracker.start_run`.

    Parameters
    ----------
    connection : Connection
    planned : Result
        The result without its trials.
    get_experiment_id : callable
        Returns the id of the run's experiment, which it creates if necessary.
    """

    def __init__(
        self, connection: Connection, planned: Result, get_experiment_id: Callable[[], str]
    ) -> None:
        self._connection = connection
        self._planned = planned
        self._get_experiment_id = get_experiment_id
        self._start_time = get_timestamp()
        self._writer: RunWriter | None = None
        self._progress = ProgressMetrics(planned)
        self._progress_lock = threading.Lock()
        self._pending: deque[MetricValue] = deque()
        self._stop_event = threading.Event()
        self._thread: threading.Thread | None = None
        self._exit_stack = ExitStack()

    def start_streaming(self, experiment_id: str, watchdog: SharedContext) -> None:
        """Start the background thread. It holds `watchdog` from the run's creation to its end."""
        self._thread = threading.Thread(
            target=self._stream, args=(experiment_id, watchdog), daemon=True
        )
        self._thread.start()

    def log_trial(self, trial: TrialResult) -> None:
        """Queue the accuracy and curves of a finished trial. Thread-safe and non-blocking."""
        with self._progress_lock:
            self._pending.extend(self._progress.add_trial(trial))

    def log_points(self, points: Iterable[MetricPoint]) -> None:
        """Queue points of learners' curves. Thread-safe and non-blocking."""
        self._pending.extend(self._progress.convert_points(points))

    def finish(self, result: Result, artifacts: Artifacts) -> Result:
        """Store `result` and `artifacts`, and end the run as FINISHED or FAILED.

        Returns
        -------
        Result
            `result` with its `run_id` and `logged_at`.

        Raises
        ------
        TrackingError
            If the store cannot be written. The run is then discarded.
        """
        try:
            self._stop_streaming()
            if self._writer and not self._writer.is_running():  # deleted in the UI
                self._writer.discard_run()
                self._writer = None
            writer = self._writer or self._create_writer(self._get_experiment_id(), result)
            self._log_description(writer, result)
            # A failed run keeps the curves that led to its failure.
            curves = (metric for metric in self._pending if metric.key.startswith(CURVE_PREFIX))
            writer.log_metrics(curves if result.error else iter_run_metrics(result))
            writer.log_artifacts({**artifacts, **_build_record_files(result)})
            writer.end_run("FAILED" if result.error else "FINISHED")
            self._writer = None
        finally:
            self.abort()
        return result.model_copy(update={"run_id": writer.run_id, "logged_at": writer.start_time})

    def abort(self) -> None:
        """Discard the run, unless it has finished. Idempotent; raises no `TrackingError`."""
        self._stop_streaming()
        if self._writer:
            self._writer.discard_run()
            self._writer = None
        self._exit_stack.close()

    def _create_writer(self, experiment_id: str, result: Result) -> RunWriter:
        tags = fields.build_tags(result)
        self._writer = RunWriter(
            self._connection, experiment_id, result.method, tags, self._start_time
        )
        return self._writer

    def _log_description(self, writer: RunWriter, result: Result) -> None:
        writer.log_tags(fields.build_tags(result))
        writer.log_params(fields.build_params(result))
        log_dataset_input(self._connection, writer.run_id, fields.build_dataset_input(result))

    def _stream(self, experiment_id: str, watchdog: SharedContext) -> None:
        while not self._stop_event.wait(FLUSH_INTERVAL_SECONDS):
            # After an outage the next flush retries, and `finish` reports a lasting one.
            with suppress(TrackingError, OSError):
                writer = self._writer
                if writer is None:
                    self._exit_stack.enter_context(watchdog)
                    writer = self._create_writer(experiment_id, self._planned)
                    self._log_description(writer, self._planned)
                self._flush_metrics(writer)

    def _flush_metrics(self, writer: RunWriter) -> None:
        metrics = list(self._pending.copy())
        writer.log_metrics(metrics)
        for _ in metrics:
            self._pending.popleft()
        if time.time() - writer.lease.renewed_at > RENEWAL_INTERVAL_SECONDS:
            writer.log_tags({LEASE_TAG: writer.lease.renew()})

    def _stop_streaming(self) -> None:
        self._stop_event.set()
        if self._thread:
            self._thread.join()


def _build_record_files(result: Result) -> dict[str, str]:
    files = {RESULT_FILE: result.model_dump_json(exclude={"run_id", "logged_at"})}
    return files | ({"traceback.txt": result.error} if result.error else {})
