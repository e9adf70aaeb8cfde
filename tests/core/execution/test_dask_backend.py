import json
import subprocess
from contextlib import ExitStack, nullcontext

import pytest

from bench_core.execution.dask_backend import DaskPool
from bench_core.execution.pool import Task
from bench_core.execution.workers import SubprocessWorker
from tests.core.servers import (
    count_cached_trials,
    find_free_port,
    kill_process_tree,
    run_module,
    wait_until,
)

distributed = pytest.importorskip("distributed")
STUDY = ["--protocol", "all-halves", "--set", "dataset.subjects=6"]


@pytest.fixture
def cluster(toys, tmp_path):
    """A scheduler's address and its two workers, which start outside the plugin's directory."""
    port, other_directory = find_free_port(), tmp_path / "other_directory"
    other_directory.mkdir()
    address = f"tcp://127.0.0.1:{port}"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        stack.enter_context(run_module("dask", "scheduler", *common, "--port", port, port=port))
        worker = ["dask", "worker", address, *common, "--nthreads", 1]
        workers = [stack.enter_context(run_module(*worker, cwd=other_directory)) for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


@pytest.mark.slow
def test_cluster_losing_a_worker_matches_local_predictions(toys, cluster, command, workspace):
    address, workers = cluster
    arguments = [*command, *toys.make_arguments("slow", "forest", "crashes"), *STUDY]
    study = subprocess.Popen([*arguments, "--scheduler", address], stdout=subprocess.PIPE)
    wait_until(lambda: len(count_cached_trials(workspace)) >= 6)
    kill_process_tree(workers[0])
    rows = json.loads(study.communicate(timeout=300)[0])
    assert [row["status"] for row in rows] == ["FINISHED", "FINISHED", "FAILED"]
    remote = [toys.tracker.get(row["run_id"]).to_prediction_frame() for row in rows[:2]]

    local = toys.try_run("plain", "forest", flags=[*STUDY, "--workspace", "local"])
    tracker = type(toys.tracker)(workspace.from_path("local"))
    for row, expected in zip(json.loads(local.out), remote, strict=True):
        assert tracker.get(row["run_id"]).to_prediction_frame().equals(expected)


@pytest.mark.slow
def test_on_start_error_reaches_the_caller(cluster):
    def raise_error():
        raise OSError("the tracking store is read-only")

    def make_worker(gpu):
        return SubprocessWorker(setup=dict, timeout=None)

    with (
        DaskPool(cluster[0], 1, make_worker, [], nullcontext) as pool,
        pytest.raises(OSError, match="read-only"),
    ):
        list(pool.run([Task(int, on_start=raise_error)], ""))


def test_unreachable_scheduler_is_invalid_input(toys, monkeypatch):
    monkeypatch.setattr("bench_core.execution.dask_backend.CONNECT_TIMEOUT_SECONDS", 0.2)
    ran = toys.try_run("plain", flags=["--jobs", 1, "--scheduler", f"127.0.0.1:{find_free_port()}"])
    assert ran.status == 2
    assert "no Dask scheduler at" in ran.err
