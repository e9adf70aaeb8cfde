import os
import signal
import subprocess
from collections import Counter

import psutil
import pytest

from bench_core.results import MetricPoint
from bench_core.tracking import Tracker, live_run
from bench_core.tracking.lease import LEASE_TAG, Lease
from tests.core.reporting.synthetic_results import make_result
from tests.core.servers import wait_until


def list_runs(client):
    experiment_ids = [experiment.experiment_id for experiment in client.search_experiments()]
    return client.search_runs(experiment_ids)


def get_live_metrics(client):
    return {key: value for run in list_runs(client) for key, value in run.data.metrics.items()}


@pytest.fixture
def result():
    result = make_result(protocol="each", subjects=2, seeds=2, config={"seeds": 2})
    for trial in result.outcomes:
        trial.curves = {"train_loss": [(0, 2.0), (1, 1.0 + trial.seed)]}
    return result


@pytest.fixture
def run(workspace, result, monkeypatch):
    monkeypatch.setattr(live_run, "FLUSH_INTERVAL_SECONDS", 0.02)
    run = Tracker(workspace).start_run(result.model_copy(update={"outcomes": []}))
    yield run
    run.abort()


def test_running_run_shows_points_and_splits_and_logs_nothing_twice(run, result, client, workspace):
    run.log_points([MetricPoint("split 0", 1, "train_loss", 0, 2.0)])
    wait_until(lambda: get_live_metrics(client) == {"curves/train_loss/split 0/seed_1": 2.0})
    for trial in result.outcomes[:3]:
        run.log_trial(trial)
    wait_until(lambda: get_live_metrics(client).get("splits_finished") == 1)
    (running,) = list_runs(client)
    assert (running.info.status, running.data.params["method"]) == ("RUNNING", "method")
    assert running.data.metrics["split_accuracy"] == result.compute_accuracies()[:2].mean()
    assert Tracker(workspace).find_run(result) is None
    assert Tracker(workspace).list_results() == []

    run_id = run.finish(result, {}).run_id
    run.abort()
    (finished,) = list_runs(client)
    assert (finished.info.run_id, finished.info.status) == (running.info.run_id, "FINISHED")
    assert sum(key.startswith("curves/") for key in finished.data.metrics) == 4
    steps = Counter(
        (key, point.step)
        for key in finished.data.metrics
        for point in client.get_metric_history(run_id, key)
    )
    assert set(steps.values()) == {1}
    assert Tracker(workspace).find_run(result).accuracy == result.accuracy


def test_abort_leaves_no_run_and_no_watchdog(run, client):
    def count_watchdogs():
        children = psutil.Process().children()
        return sum("sys.stdin.read()" in " ".join(child.cmdline()) for child in children)

    wait_until(lambda: list_runs(client))
    assert count_watchdogs() == 1
    run.abort()
    assert (list_runs(client), count_watchdogs()) == ([], 0)


def test_run_deleted_while_running_is_logged_again(run, result, client):
    wait_until(lambda: list_runs(client))
    client.delete_experiment(list_runs(client)[0].info.experiment_id)
    run_id = run.finish(result, {}).run_id
    assert [(each.info.run_id, each.info.status) for each in list_runs(client)] == [
        (run_id, "FINISHED")
    ]


def test_failed_run_keeps_its_curves(run, result, client):
    run.log_points([MetricPoint("split 0", 0, "train_loss", 0, 9.0)])
    run.finish(result.model_copy(update={"outcomes": [], "error": "diverged"}), {})
    (failed,) = list_runs(client)
    assert (failed.info.status, list(failed.data.metrics.values())) == ("FAILED", [9.0])


@pytest.mark.parametrize(
    ("lease", "is_kept"),
    [
        (None, False),  # a run of release 0.1
        ({"pid": 2**22 + 1}, False),
        ({"pid": os.getppid()}, True),
        ({"host_id": "other"}, True),
        ({"host_id": "other", "renewed_at": 0}, False),
    ],
)
def test_next_command_discards_only_abandoned_runs(workspace, client, lease, is_kept):
    tracker = Tracker(workspace)
    run_id = tracker.log_result(make_result("first", takes=1)).run_id
    client.update_run(run_id, status="RUNNING")
    if lease:
        client.set_tag(run_id, LEASE_TAG, Lease(**lease).model_dump_json())
    tracker.log_result(make_result("second", takes=1))
    assert (run_id in [run.info.run_id for run in list_runs(client)]) == is_kept


def test_open_run_is_discarded_on_error(workspace, client):
    tracker = Tracker(workspace)
    with tracker.open_run("models", "kept", params={"seed": 1}):
        pass
    with pytest.raises(KeyboardInterrupt), tracker.open_run("models", "interrupted"):
        raise KeyboardInterrupt
    assert [(run.info.run_name, run.info.status) for run in list_runs(client)] == [
        ("kept", "FINISHED")
    ]
    assert tracker.list_results() == []


@pytest.mark.slow
def test_killed_study_leaves_nothing_running_and_resumes_as_one_run(toys, command, client):
    flags = [
        "--protocol",
        "all-halves",
        "--set",
        "dataset.subjects=6",
        "--set",
        "toy-ridge.pause=0.4",
    ]
    arguments = [*command, *toys.make_arguments("plain"), *flags, "--jobs", "1"]
    with subprocess.Popen(arguments, start_new_session=True) as process:
        wait_until(lambda: "splits_finished" in get_live_metrics(client))
        assert [run.info.status for run in list_runs(client)] == ["RUNNING"]
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not list_runs(client))
    (result,) = toys.run("plain", flags=flags)
    assert [run.info.run_id for run in list_runs(client)] == [result.run_id]
