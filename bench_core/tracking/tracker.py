"""Logs results as MLflow runs, and reads them back."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from pydantic import ValidationError

from bench_core.errors import InputError
from bench_core.results import Result
from bench_core.storage.workspace import Workspace
from bench_core.tracking import experiments, fields, views
from bench_core.tracking.catalog import Catalog, ClientCatalog, RunRecord, SqliteCatalog
from bench_core.tracking.connection import Connection, TrackingError, get_server_uri
from bench_core.tracking.lease import LEASE_TAG, Lease, run_watchdog
from bench_core.tracking.live_run import RESULT_FILE, LiveRun
from bench_core.tracking.settings import SharedContext
from bench_core.tracking.store import get_workspace_lock
from bench_core.tracking.writer import Artifacts, RunWriter, discard_run, get_timestamp

if TYPE_CHECKING:
    from mlflow import MlflowClient

logger = logging.getLogger(__name__)

#: When a command last reused the run, in milliseconds since the epoch.
LAST_REQUESTED_TAG = "actionbench.last_asked"
_DOWNLOAD_THREAD_COUNT = 8


class Tracker:
    """The runs on the server in `$MLFLOW_TRACKING_URI`, or else in the store of `workspace`.

    Every method raises `TrackingError` if the store cannot be accessed.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.server_uri = get_server_uri(workspace)
        self.connection = Connection(workspace, self.server_uri)
        catalog_class = ClientCatalog if self.server_uri else SqliteCatalog
        self.catalog: Catalog = catalog_class(self.connection)
        self._watchdog = SharedContext(partial(run_watchdog, self.connection))

    @property
    def uri(self) -> str:
        """The tracking URI. The workspace's store is created or migrated if necessary."""
        return self.connection.uri

    def acquire_lock(self) -> AbstractContextManager[object]:
        """Return a lock under which `find` and then `log` are atomic within the workspace."""
        return get_workspace_lock(self.workspace)

    def find_run(
        self, planned: Result, is_valid: Callable[[Result], bool] = lambda _: True
    ) -> Result | None:
        """Return the newest finished run with the `Result.key` of `planned` that `is_valid`."""
        experiment_ids = self._find_experiment_ids(planned)
        runs = self.catalog.list_runs(experiment_ids, tag=(fields.KEY_TAG, planned.key))
        self._discard_abandoned(runs, planned.key)
        for run in runs:
            if run.status == "FINISHED" and (result := self._read_result(run)) and is_valid(result):
                # Comparisons prefer the run requested last, as after an edit is undone. A user
                # with read-only access can reuse the run all the same.
                with suppress(TrackingError):
                    self.catalog.set_tag(run.run_id, LAST_REQUESTED_TAG, str(get_timestamp()))
                return result
        return None

    def get(self, run_id: str) -> Result:
        """Return the result of a run, without its scores; raise `InputError` if there is none."""
        run = self.catalog.get_run(run_id)
        if run is None or (result := self._read_result(run)) is None:
            raise InputError(f"there is no actionbench run with the id {run_id!r}")
        return result

    def list_results(self, dataset: str | None = None, protocol: str | None = None) -> list[Result]:
        """Return every finished or failed run, oldest first. A name also matches its variants."""
        matching = experiments.find_experiments(self.catalog, dataset, protocol)
        runs = [
            run
            for run in self.catalog.list_runs([each.experiment_id for each in matching])
            if run.status in ("FINISHED", "FAILED") and fields.KEY_TAG in run.tags
        ]
        runs.sort(key=_get_request_time)
        with ThreadPoolExecutor(_DOWNLOAD_THREAD_COUNT if self.server_uri else 1) as executor:
            return [result for result in executor.map(self._read_result, runs) if result]

    def read_artifact(self, run_id: str, name: str) -> bytes | None:
        """Return the content of the artifact `name`, or None if the run has no such artifact."""
        run = self.catalog.get_run(run_id)
        return None if run is None else self.catalog.read_artifact(run, name)

    def log_result(self, result: Result, artifacts: Artifacts | None = None) -> Result:
        """Store `result` as a new run, and return it with its `run_id` and `logged_at`.

        Parameters
        ----------
        result : Result
        artifacts : mapping of str to str or bytes, optional
            Further files by name, from `reporting.artifacts.build_run_artifacts`.
        """
        return self._create_live_run(result).finish(result, artifacts or {})

    def start_run(self, planned: Result) -> LiveRun:
        """Return a run that appears as RUNNING after a few seconds. Call `finish` or `abort`.

        If the store cannot be written, the error is deferred to `LiveRun.finish`.
        """
        run = self._create_live_run(planned)
        with suppress(TrackingError):
            run.start_streaming(self._prepare_experiment(planned), self._watchdog)
        return run

    @contextmanager
    def open_run(
        self,
        experiment_name: str,
        run_name: str,
        params: Mapping[str, object] | None = None,
        tags: Mapping[str, object] | None = None,
    ) -> Iterator[tuple["MlflowClient", str]]:
        """Yield the client and the id of a new run that holds no result, such as a model's.

        The run ends as FINISHED, or is discarded if the block raises or the process dies.
        """
        experiment_id = experiments.ensure_experiment(self.connection, experiment_name, {})
        with self._watchdog, self.connection.open_client() as client:
            writer = RunWriter(
                self.connection, experiment_id, run_name, fields.format_fields(tags or {})
            )
            try:
                writer.log_params(fields.format_fields(params or {}))
                yield client, writer.run_id
                writer.end_run("FINISHED")
            except BaseException:
                writer.discard_run()
                raise

    def list_running_runs(self) -> list[RunRecord]:
        """Return the RUNNING runs of every experiment."""
        experiment_ids = [each.experiment_id for each in self.catalog.list_experiments()]
        return self.catalog.list_runs(experiment_ids, status="RUNNING")

    def discard_abandoned_runs(self) -> None:
        """Discard every RUNNING run whose command has died."""
        self._discard_abandoned(self.list_running_runs())

    def _create_live_run(self, planned: Result) -> LiveRun:
        return LiveRun(self.connection, planned, partial(self._prepare_experiment, planned))

    def _find_experiment_ids(self, result: Result) -> list[str]:
        return experiments.find_experiment_ids(self.catalog, result.dataset, result.protocol)

    def _prepare_experiment(self, result: Result) -> str:
        """Return the id of the experiment for `result`, without runs that a kill has left."""
        _ = self.uri  # import MLflow and migrate the store now, in the calling thread
        if experiment_ids := self._find_experiment_ids(result):
            self._discard_abandoned(self.catalog.list_runs(experiment_ids, status="RUNNING"))
            return experiment_ids[0]
        name = experiments.format_experiment_name(result.dataset, result.protocol)
        tags = {experiments.DATASET_TAG: result.dataset, experiments.PROTOCOL_TAG: result.protocol}
        return experiments.ensure_experiment(self.connection, name, tags | views.build_view_tags())

    def _discard_abandoned(self, runs: Sequence[RunRecord], key: str | None = None) -> None:
        for run in runs:
            if lease := Lease.from_tag(run.tags.get(LEASE_TAG)):
                is_abandoned = lease.is_expired()
            else:  # from release 0.1; on a server, a run with another key may be a colleague's
                run_key = run.tags.get(fields.KEY_TAG)
                is_abandoned = run_key is not None and (run_key == key or not self.server_uri)
            if run.status == "RUNNING" and is_abandoned:
                discard_run(self.connection, run.run_id)

    def _read_result(self, run: RunRecord) -> Result | None:
        content = self.catalog.read_artifact(run, RESULT_FILE)
        try:
            result = Result.model_validate_json(content or b"")
        except ValidationError:
            problem = "missing" if content is None else "damaged or from a later release"
            logger.warning(f"run {run.run_id} is left out: its {RESULT_FILE} is {problem}")
            return None
        return result.model_copy(update={"run_id": run.run_id, "logged_at": _get_request_time(run)})


def discard_runs_of_process(workspace_path: str, pid: int) -> None:
    """Discard the RUNNING runs of the dead process `pid`. The watchdog calls this."""
    tracker = Tracker(Workspace.from_path(workspace_path))
    for run in tracker.list_running_runs():
        if (lease := Lease.from_tag(run.tags.get(LEASE_TAG))) and lease.belongs_to(pid):
            discard_run(tracker.connection, run.run_id)


def _get_request_time(run: RunRecord) -> int:
    return int(run.tags.get(LAST_REQUESTED_TAG, run.start_time))
