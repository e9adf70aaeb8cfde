import json
import shutil
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import bench_core
from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker, TrackingError, store
from bench_core.tracking.upgrade import upgrade_experiments
from tests.core.reporting.synthetic_results import make_result

RELEASED_WORKSPACE = Path(__file__).parents[2] / "stored" / "format-1" / "workspace.tar.xz"
MIGRATION = """
import sqlalchemy
from alembic import op

revision, down_revision = "next", {head!r}

def upgrade():
    op.add_column("runs", sqlalchemy.Column("new_column", sqlalchemy.Integer))
    {statement}
"""


def query_database(path, statement):
    with store.connect_sqlite(path) as connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def add_migration(monkeypatch, tmp_path):
    """Simulate an upgrade of MLflow, whose one new migration adds a column and no table."""
    from mlflow.store.db import utils

    def install_migration(statement="pass"):
        get_config, head = utils._get_alembic_config, utils._get_latest_schema_revision()
        directory = tmp_path / "versions"
        directory.mkdir()
        (directory / "next.py").write_text(MIGRATION.format(head=head, statement=statement))

        def get_extended_config(*arguments, **keywords):
            config = get_config(*arguments, **keywords)
            versions = Path(config.get_main_option("script_location"), "versions")
            config.set_main_option("path_separator", "newline")
            config.set_main_option("version_locations", f"{versions}\n{directory}")
            return config

        monkeypatch.setattr(utils, "_get_alembic_config", get_extended_config)
        return head

    return install_migration


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(RELEASED_WORKSPACE, tmp_path / "released")
    return Workspace(tmp_path / "released" / "workspace")


def test_workspace_can_move_to_any_path(toys, workspace, tmp_path):
    (result,) = toys.run("plain")
    moved = Workspace(tmp_path / "déjà vu? 50%20 #1")
    shutil.move(workspace.root, moved.root)
    output = toys.try_run("plain", "chained", flags=["--workspace", moved.root])
    assert json.loads(output.out)[0]["run_id"] == result.run_id
    assert [stored.method for stored in Tracker(moved).list_results()] == ["plain", "chained"]
    with Tracker(moved).connection.open_client() as client:
        assert client.list_artifacts(result.run_id)
    directories = {path.name for path in tmp_path.iterdir() if path.is_dir()}
    assert directories - {"__pycache__"} == {moved.root.name}


def test_deleted_run_or_experiment_is_logged_again_without_fitting(toys, client):
    (first,) = toys.run("plain")
    client.delete_run(first.run_id)
    (second,) = toys.run("plain")
    client.delete_experiment(client.get_run(second.run_id).info.experiment_id)
    (third,) = toys.run("plain")
    assert len({first.run_id, second.run_id, third.run_id}) == 3
    assert [stored.run_id for stored in toys.tracker.list_results()] == [third.run_id]
    assert toys.pop_work_counts()["fit"] == 1


def test_existing_experiment_of_the_same_name_is_adopted(workspace, client):
    client.create_experiment("gestures | halves", (workspace.artifacts / "own").as_uri())
    run_id = Tracker(workspace).log_result(make_result(takes=1)).run_id
    assert [result.run_id for result in Tracker(workspace).list_results()] == [run_id]


def test_find_returns_the_newest_valid_run(workspace):
    tracker = Tracker(workspace)
    older, newer = (
        tracker.log_result(make_result(takes=1, inputs={"file": digest})) for digest in "ab"
    )
    assert tracker.find_run(older).run_id == newer.run_id
    assert (
        tracker.find_run(older, lambda result: result.inputs == older.inputs).run_id == older.run_id
    )
    assert [result.run_id for result in tracker.list_results()] == [newer.run_id, older.run_id]


def test_default_run_opens_no_connection(toys, monkeypatch):
    addresses = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: addresses.append(address))
    toys.run("plain")
    assert not addresses


def test_moved_read_only_store_is_readable(released, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **_: connect(f"{path.as_uri()}?mode=ro", uri=True)
    )
    tracker = Tracker(released)
    result = next(result for result in tracker.list_results() if not result.error)
    assert tracker.find_run(result).run_id == result.run_id


def test_reading_results_does_not_import_mlflow(released):
    script = (
        "import sys, bench_core.tracking as t, bench_core.storage.workspace as w\n"
        "assert t.Tracker(w.Workspace.from_path(sys.argv[1])).list_results()\n"
        "assert 'mlflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, released.root], check=True)


def test_released_runs_share_experiments_and_comparisons_with_new_runs(released):
    tracker = Tracker(released)
    old_results, old_experiments = tracker.list_results(), tracker.catalog.list_experiments()
    old = next(result for result in old_results if not result.error)
    tracker.log_result(old.model_copy(update={"method": "new"}))
    assert tracker.catalog.list_experiments() == old_experiments
    upgrade_experiments(tracker)
    with tracker.connection.open_client() as client:
        run = client.get_run(old.run_id)
        assert (
            client.get_experiment(run.info.experiment_id).name == f"{old.dataset} | {old.protocol}"
        )
    assert run.inputs.dataset_inputs[0].dataset.name == old.dataset
    assert tracker.list_results()[:-1] == old_results
    rows = bench_core.compare(old.dataset, old.protocol, workspace=released.root).set_index(
        "method"
    )
    assert rows.group["new"] == rows.group[old.method]


def test_outdated_store_is_backed_up_and_migrated(released, add_migration, capsys):
    run_count = len(Tracker(released).list_results())
    old_revision = add_migration()
    Tracker(released).log_result(make_result(takes=1))
    assert len(Tracker(released).list_results()) == run_count + 1
    assert query_database(released.database, "SELECT * FROM alembic_version") == [("next",)]
    (backup,) = released.root.glob("*.backup.db")
    assert str(backup) in capsys.readouterr().err
    assert query_database(backup, "SELECT * FROM alembic_version") == [(old_revision,)]
    assert query_database(backup, "SELECT count(*) FROM runs") == [(run_count,)]


def test_failed_migration_leaves_the_store_unchanged(workspace, add_migration):
    content = workspace.database.read_bytes()
    add_migration("raise OSError('disk full')")
    with pytest.raises(TrackingError, match="disk full"):
        Tracker(workspace).log_result(make_result(takes=1))
    assert workspace.database.read_bytes() == content


def test_store_of_a_later_mlflow_is_readable_but_not_writable(released):
    query_database(released.database, "UPDATE alembic_version SET version_num = 'later'")
    assert Tracker(released).list_results()
    with pytest.raises(TrackingError, match="pip install --upgrade mlflow"):
        Tracker(released).log_result(make_result(takes=1))


@pytest.mark.slow
def test_concurrent_commands_create_one_store_and_no_duplicate(toys, command, tmp_path):
    empty = Workspace(tmp_path / "né w?%41")
    processes = [
        subprocess.Popen(
            [*command, *toys.make_arguments(name), "--jobs", "0", "--workspace", empty.root]
        )
        for name in ("plain", "plain", "tuned", "deep")
    ]
    assert [process.wait(timeout=300) for process in processes] == [0] * 4
    methods = sorted(result.method for result in Tracker(empty).list_results())
    assert methods == ["deep", "plain", "tuned"]
