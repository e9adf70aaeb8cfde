"""Lists experiments and runs, and reads artifacts.

The workspace's store is queried with `sqlite3`. Importing MLflow would take longer than all the
rest of `compare`, and would need write access and an up-to-date schema.
"""

import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol
from urllib.request import url2pathname

from bench_core.tracking.connection import Connection
from bench_core.tracking.store import connect_sqlite, read_artifact_root, relocate_artifacts


@dataclass(frozen=True)
class ExperimentRecord:
    experiment_id: str
    name: str
    tags: Mapping[str, str]


@dataclass(frozen=True)
class RunRecord:
    run_id: str
    experiment_id: str
    status: str
    start_time: int  # milliseconds since the epoch
    artifact_uri: str
    tags: Mapping[str, str]


class Catalog(Protocol):
    """Each method raises `TrackingError` if the store cannot be accessed."""

    def list_experiments(self) -> list[ExperimentRecord]:
        """Return the experiments that are not deleted."""

    def list_runs(
        self,
        experiment_ids: Sequence[str],
        status: str | None = None,
        tag: tuple[str, str] | None = None,
    ) -> list[RunRecord]:
        """Return the active runs, newest first, filtered by `status` and (key, value) `tag`."""

    def get_run(self, run_id: str) -> RunRecord | None:
        """Return the run, or None if there is none with that id."""

    def read_artifact(self, run: RunRecord, name: str) -> bytes | None:
        """Return the artifact's content, or None if the run is known not to have it."""

    def set_tag(self, run_id: str, key: str, value: str) -> None:
        """Set a tag of the run."""


class ClientCatalog:
    """The `Catalog` of any tracking URI, through the MLflow client."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list_experiments(self) -> list[ExperimentRecord]:
        with self._connection.open_client() as client:
            return [
                ExperimentRecord(experiment.experiment_id, experiment.name, experiment.tags)
                for experiment in _iter_pages(client.search_experiments)
            ]

    def list_runs(
        self,
        experiment_ids: Sequence[str],
        status: str | None = None,
        tag: tuple[str, str] | None = None,
    ) -> list[RunRecord]:
        if not experiment_ids:
            return []
        conditions = [f"attributes.status = '{status}'"] if status else []
        conditions += [f"tags.`{tag[0]}` = '{tag[1]}'"] if tag else []
        with self._connection.open_client() as client:
            runs = _iter_pages(client.search_runs, list(experiment_ids), " AND ".join(conditions))
            return [_to_run_record(run) for run in runs]

    def get_run(self, run_id: str) -> RunRecord | None:
        with self._connection.open_client() as client:
            from mlflow.exceptions import MlflowException

            try:
                return _to_run_record(client.get_run(run_id))
            except MlflowException as error:
                if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                    return None
                raise

    def read_artifact(self, run: RunRecord, name: str) -> bytes | None:
        with self._connection.open_client(), tempfile.TemporaryDirectory() as directory:
            repository = get_artifact_repository(self._connection, run.artifact_uri)
            try:
                return Path(repository.download_artifacts(name, directory)).read_bytes()
            except Exception:
                # MLflow raises the same error for a 404 and a 503. Only a listing shows absence.
                if any(artifact.path == name for artifact in repository.list_artifacts()):
                    raise
                return None

    def set_tag(self, run_id: str, key: str, value: str) -> None:
        with self._connection.open_client() as client:
            client.set_tag(run_id, key, value, synchronous=True)


class SqliteCatalog:
    """The `Catalog` of the workspace's store, which may be absent or read-only."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._workspace = connection.workspace

    def list_experiments(self) -> list[ExperimentRecord]:
        tags = self._query_tags("SELECT experiment_id, key, value FROM experiment_tags")
        rows = self._execute_query(
            "SELECT experiment_id, name FROM experiments WHERE lifecycle_stage = 'active'"
        )
        return [ExperimentRecord(str(id_), name, tags[id_]) for id_, name in rows]

    def list_runs(
        self,
        experiment_ids: Sequence[str],
        status: str | None = None,
        tag: tuple[str, str] | None = None,
    ) -> list[RunRecord]:
        placeholders = ", ".join("?" * len(experiment_ids))
        condition = f"lifecycle_stage = 'active' AND experiment_id IN ({placeholders})"
        parameters = [*experiment_ids]
        if status:
            condition += " AND status = ?"
            parameters.append(status)
        if tag:
            condition += " AND run_uuid IN (SELECT run_uuid FROM tags WHERE key = ? AND value = ?)"
            parameters += tag
        return self._query_runs(condition, parameters)

    def get_run(self, run_id: str) -> RunRecord | None:
        return next(iter(self._query_runs("run_uuid = ?", [run_id])), None)

    def read_artifact(self, run: RunRecord, name: str) -> bytes | None:
        if not run.artifact_uri.startswith("file:"):
            return ClientCatalog(self._connection).read_artifact(run, name)
        path = Path(url2pathname(run.artifact_uri, require_scheme=True), name)
        with self._connection.translate_errors(), suppress(FileNotFoundError):
            return path.read_bytes()
        return None

    def set_tag(self, run_id: str, key: str, value: str) -> None:
        self._execute_query(
            "INSERT OR REPLACE INTO tags (run_uuid, key, value) VALUES (?, ?, ?)",
            [run_id, key, value],
        )

    def _query_runs(self, condition: str, parameters: Sequence[str]) -> list[RunRecord]:
        if not self._workspace.database.exists():
            return []
        with suppress(sqlite3.Error):  # in a read-only store, the URIs are corrected below
            relocate_artifacts(self._workspace)
        with self._open_database() as database:
            old_root = read_artifact_root(database) + "/"
        new_root = self._workspace.artifacts.as_uri() + "/"
        rows = self._execute_query(
            "SELECT run_uuid, experiment_id, status, start_time, artifact_uri FROM runs "
            f"WHERE {condition} ORDER BY start_time DESC",
            parameters,
        )
        tags = self._query_tags(
            "SELECT run_uuid, key, value FROM tags "
            f"WHERE run_uuid IN (SELECT run_uuid FROM runs WHERE {condition})",
            parameters,
        )
        return [
            RunRecord(
                run_id,
                str(experiment_id),
                status,
                start_time,
                new_root + uri.removeprefix(old_root) if uri.startswith(old_root) else uri,
                tags[run_id],
            )
            for run_id, experiment_id, status, start_time, uri in rows
        ]

    def _query_tags(
        self, statement: str, parameters: Sequence[str] = ()
    ) -> Mapping[Any, dict[str, str]]:
        tags: defaultdict[Any, dict[str, str]] = defaultdict(dict)
        for owner_id, key, value in self._execute_query(statement, parameters):
            tags[owner_id][key] = value
        return tags

    def _execute_query(self, statement: str, parameters: Sequence[str] = ()) -> list[Any]:
        if not self._workspace.database.exists():
            return []
        with self._open_database() as database:
            return database.execute(statement, parameters).fetchall()

    @contextmanager
    def _open_database(self) -> Iterator[sqlite3.Connection]:
        with (
            self._connection.translate_errors(),
            connect_sqlite(self._workspace.database) as database,
        ):
            yield database


def get_artifact_repository(connection: Connection, artifact_uri: str) -> Any:
    """Return MLflow's repository for `artifact_uri`.

    The client's own lookup costs a request, and caches a URI that moving the workspace outdates.
    """
    from mlflow.store.artifact import artifact_repository_registry

    return artifact_repository_registry.get_artifact_repository(
        artifact_uri, tracking_uri=connection.uri
    )


def _to_run_record(run: Any) -> RunRecord:
    info = run.info
    return RunRecord(
        info.run_id,
        info.experiment_id,
        info.status,
        info.start_time,
        info.artifact_uri,
        run.data.tags,
    )


def _iter_pages(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    page = search(*arguments)
    yield from page
    while page.token:
        page = search(*arguments, page_token=page.token)
        yield from page
