"""The workspace's SQLite store: its creation, schema migration and relocation."""

import logging
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from bench_core.storage.workspace import Workspace
from bench_core.tracking.settings import MLFLOW_SETTINGS

logger = logging.getLogger(__name__)

_BUSY_TIMEOUT_SECONDS = 60


def make_sqlite_uri(database: Path) -> str:
    """Return the SQLAlchemy URI of the SQLite file `database`."""
    return f"sqlite:///{quote(database.as_posix(), safe='/:')}"


def get_workspace_lock(workspace: Workspace) -> FileLock:
    """Return the reentrant lock that serialises the processes that write to `workspace`."""
    workspace.root.mkdir(parents=True, exist_ok=True)
    return FileLock(workspace.root / "mlflow.lock", is_singleton=True)


@contextmanager
def connect_sqlite(database: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection to `database`, commit on success, and close it."""
    with (
        closing(sqlite3.connect(database, timeout=_BUSY_TIMEOUT_SECONDS)) as connection,
        connection,
    ):
        yield connection


def open_store(workspace: Workspace) -> str:
    """Create or migrate the store of `workspace`, so that the installed MLflow can open it.

    Returns
    -------
    str
        The tracking URI.

    Raises
    ------
    RuntimeError
        If a later release of MLflow has migrated the store.
    """
    with MLFLOW_SETTINGS, get_workspace_lock(workspace):
        if workspace.database.exists():
            _migrate_store(workspace)
        else:
            _create_store(workspace)
        relocate_artifacts(workspace)
    return make_sqlite_uri(workspace.database)


def read_artifact_root(connection: sqlite3.Connection) -> str:
    """Return the URI of the artifact directory that the store's rows refer to."""
    (default_location,) = connection.execute(
        "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
    ).fetchone()
    return default_location.removesuffix("/0")


def relocate_artifacts(workspace: Workspace) -> None:
    """Update the absolute artifact URIs in the store after the workspace has moved."""
    new_root = workspace.artifacts.as_uri()
    with connect_sqlite(workspace.database) as connection:
        old_root = read_artifact_root(connection)
        if old_root == new_root:
            return
        for table, column in (
            ("experiments", "artifact_location"),
            ("runs", "artifact_uri"),
            ("logged_models", "artifact_location"),
            ("model_versions", "source"),
            ("model_versions", "storage_location"),
        ):
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old) + 1) = :old || '/'",
                {"new": new_root, "old": old_root},
            )


@contextmanager
def _stage_database(workspace: Workspace) -> Iterator[Path]:
    """Yield a temporary path for a database, because MLflow's schema changes are not atomic."""
    with tempfile.TemporaryDirectory(dir=workspace.root, prefix="new-store-") as directory:
        yield Path(directory, workspace.database.name)


def _create_store(workspace: Workspace) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with _stage_database(workspace) as database:
        SqlAlchemyStore(make_sqlite_uri(database), workspace.artifacts.as_uri()).engine.dispose()
        database.replace(workspace.database)


def _migrate_store(workspace: Workspace) -> None:
    """Back up and upgrade an outdated schema. MLflow does so only if a table is missing."""
    from alembic.script import ScriptDirectory
    from mlflow.store.db import utils

    with connect_sqlite(workspace.database) as connection:
        (revision,) = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    scripts = ScriptDirectory.from_config(utils._get_alembic_config(db_url=""))
    if revision == scripts.get_current_head():
        return
    if revision not in {script.revision for script in scripts.walk_revisions()}:
        raise RuntimeError(
            f"the store has schema revision {revision!r}, from a later MLflow than the "
            "installed one; run: pip install --upgrade mlflow"
        )
    backup = workspace.root / f"mlflow-{revision}.backup.db"
    _copy_database(workspace.database, backup)
    with _stage_database(workspace) as database:
        _copy_database(backup, database)
        engine = utils.create_sqlalchemy_engine(make_sqlite_uri(database))
        try:
            utils._upgrade_db(engine)
        finally:
            engine.dispose()
        _copy_database(database, workspace.database)
    logger.info(f"Migrated {workspace.database} to the installed MLflow. The backup is {backup}.")


def _copy_database(source: Path, destination: Path) -> None:
    """Replace the contents of `destination` in one transaction."""
    with connect_sqlite(source) as reader, connect_sqlite(destination) as writer:
        reader.backup(writer)
