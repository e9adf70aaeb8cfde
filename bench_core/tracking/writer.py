"""Creates one MLflow run, writes to it, and ends or discards it."""

import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from bench_core.tracking.catalog import get_artifact_repository
from bench_core.tracking.connection import Connection, TrackingError
from bench_core.tracking.lease import LEASE_TAG, Lease

type Artifacts = Mapping[str, str | bytes]

# The limits of MLflow's REST API.
_MAX_METRICS_PER_BATCH = 1000
_MAX_PARAMS_OR_TAGS_PER_BATCH = 100


class MetricValue(NamedTuple):
    key: str
    value: float
    step: int = 0


def get_timestamp() -> int:
    """Return the time in milliseconds since the epoch."""
    return time.time_ns() // 1_000_000


def discard_run(connection: Connection, run_id: str) -> None:
    """Mark a run as KILLED and delete it. If the store refuses, a later command retries."""
    with suppress(TrackingError), connection.open_client() as client:
        client.set_terminated(run_id, "KILLED")
        client.delete_run(run_id)


def log_dataset_input(connection: Connection, run_id: str, dataset: Mapping[str, str]) -> None:
    """Log an input, given as the keyword arguments of `mlflow.entities.Dataset`. Idempotent."""
    with connection.open_client() as client:
        from mlflow.entities import Dataset, DatasetInput

        client.log_inputs(run_id, [DatasetInput(Dataset(**dataset))])


class RunWriter:
    """Creates a RUNNING run. Params, tags and metric values are sent once, however often logged.

    The constructor and every method but `discard` raise `TrackingError`. Not thread-safe.
    """

    def __init__(
        self,
        connection: Connection,
        experiment_id: str,
        run_name: str,
        tags: Mapping[str, str],
        start_time: int | None = None,
    ) -> None:
        self._connection = connection
        self.lease = Lease.acquire()
        self._tags = {**tags, LEASE_TAG: self.lease.renew()}
        self._param_keys: set[str] = set()
        self._metrics: set[MetricValue] = set()
        try:
            with connection.open_client() as client:
                run = client.create_run(experiment_id, start_time, dict(self._tags), run_name)
        except BaseException:
            self.lease.release()
            raise
        self.run_id: str = run.info.run_id
        self.start_time: int = run.info.start_time
        self._artifact_uri: str = run.info.artifact_uri

    def is_running(self) -> bool:
        """Return False if the run has been deleted or ended by someone else."""
        with self._connection.open_client() as client:
            info = client.get_run(self.run_id).info
        return (info.lifecycle_stage, info.status) == ("active", "RUNNING")

    def log_params(self, params: Mapping[str, str]) -> None:
        with self._connection.open_client() as client:
            from mlflow.entities import Param

            new = [Param(key, text) for key, text in params.items() if key not in self._param_keys]
            for batch in batched(new, _MAX_PARAMS_OR_TAGS_PER_BATCH, strict=False):
                self._log_batch(client, params=batch)
                self._param_keys.update(param.key for param in batch)

    def log_tags(self, tags: Mapping[str, str]) -> None:
        with self._connection.open_client() as client:
            from mlflow.entities import RunTag

            new = [RunTag(key, text) for key, text in tags.items() if self._tags.get(key) != text]
            for batch in batched(new, _MAX_PARAMS_OR_TAGS_PER_BATCH, strict=False):
                self._log_batch(client, tags=batch)
                self._tags.update((tag.key, tag.value) for tag in batch)

    def log_metrics(self, metrics: Iterable[MetricValue]) -> None:
        with self._connection.open_client() as client:
            from mlflow.entities import Metric

            timestamp = get_timestamp()
            new = [metric for metric in dict.fromkeys(metrics) if metric not in self._metrics]
            for batch in batched(new, _MAX_METRICS_PER_BATCH, strict=False):
                entities = [
                    Metric(key, float(value), timestamp, step) for key, value, step in batch
                ]
                self._log_batch(client, metrics=entities)
                self._metrics.update(batch)

    def log_artifacts(self, artifacts: Artifacts) -> None:
        """Upload files by name. Text is encoded as UTF-8."""
        with self._connection.open_client(), tempfile.TemporaryDirectory() as directory:
            for name, content in artifacts.items():
                encoded = content.encode() if isinstance(content, str) else content
                Path(directory, name).write_bytes(encoded)
            get_artifact_repository(self._connection, self._artifact_uri).log_artifacts(directory)

    def end_run(self, status: str) -> None:
        """End the run as "FINISHED" or "FAILED"."""
        with self._connection.open_client() as client:
            client.set_terminated(self.run_id, status)
        self.lease.release()
        # The run is complete by now, and a remaining lease has no effect on it.
        with suppress(TrackingError), self._connection.open_client() as client:
            client.delete_tag(self.run_id, LEASE_TAG)

    def discard_run(self) -> None:
        self.lease.release()
        discard_run(self._connection, self.run_id)

    def _log_batch(
        self, client: Any, metrics: Iterable = (), params: Iterable = (), tags: Iterable = ()
    ) -> None:
        # client.log_batch would link each metric to the model of `mlflow.set_active_model`, which
        # belongs to another store.
        store = client._tracking_client.store
        store.log_batch(self.run_id, list(metrics), list(params), list(tags))
