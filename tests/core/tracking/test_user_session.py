"""The user's own MLflow session and a benchmark must not affect each other."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from bench_core.tracking import Tracker

LEARNER = """
from sklearn.linear_model import RidgeClassifier
from bench_core import hookimpl

class LoggingRidge(RidgeClassifier):
    def fit(self, X, y):
        import mlflow
        mlflow.log_metric("objective", 3.0, step=1)
        mlflow.log_metrics({"objective": 2.0}, step=2)
        mlflow.log_param("ignored", 1)
        return super().fit(X, y)

@hookimpl
def register_learners():
    return {"logging-ridge": LoggingRidge}
"""
REGISTRY = """
plugins: [toys.py, learner.py]
methods:
  logging: {features: [mean-pose], learners: [logging-ridge]}
"""
SESSION = """
import os, mlflow, bench_core

mlflow.set_tracking_uri("sqlite:///own.db")
mlflow.sklearn.autolog()
model = mlflow.set_active_model(name="own")
with mlflow.start_run() as own_run:
    environment = dict(os.environ)
    rows = bench_core.run(dataset="toy", methods="logging", workspace="workspace", jobs=0)
    assert dict(os.environ) == environment
    assert mlflow.active_run() is own_run
    assert mlflow.get_active_model_id() == model.model_id
    mlflow.log_metric("own", 1)
runs = mlflow.search_runs(search_all_experiments=True, output_format="list")
assert [(run.data.metrics, run.data.params) for run in runs] == [({"own": 1}, {})], runs
print(rows.run_id[0])
"""


@pytest.fixture
def logging_learner(toys, tmp_path):
    (tmp_path / "learner.py").write_text(LEARNER)
    (tmp_path / "registry.yaml").write_text(REGISTRY)


def get_objective(client, run_id):
    history = client.get_metric_history(run_id, "curves/objective/seed_0")
    return [(point.step, point.value) for point in history]


@pytest.mark.parametrize("jobs", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_mlflow_metrics_in_fit_go_to_the_benchmark_run(
    logging_learner, toys, cli, client, tmp_path, jobs
):
    output = cli(*toys.make_arguments("logging"), "--jobs", jobs)
    assert output.status == 0, output.err
    assert get_objective(client, json.loads(output.out)[0]["run_id"]) == [(1, 3.0), (2, 2.0)]
    assert not (tmp_path / "mlflow.db").exists()
    assert not (tmp_path / "mlruns").exists()


@pytest.mark.slow
def test_active_session_and_explicit_workspace_stay_apart(logging_learner, workspace, client):
    shutil.copy(workspace.database, "own.db")
    process = subprocess.run([sys.executable, "-c", SESSION], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    (result,) = Tracker(workspace).list_results()
    assert result.run_id == process.stdout.strip()
    assert get_objective(client, result.run_id) == [(1, 3.0), (2, 2.0)]


@pytest.mark.slow
def test_logging_sets_no_environment_variable_and_no_telemetry(toys):
    script = """
import os, bench_core.tracking, bench_core
bench_core.run(dataset="toy", methods="plain", jobs=0)
from mlflow.telemetry import get_telemetry_client
assert get_telemetry_client() is None
assert not [name for name in os.environ if "MLFLOW" in name], os.environ
"""
    environment = {name: value for name, value in os.environ.items() if "MLFLOW" not in name}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


@pytest.mark.slow
def test_metrics_arrive_from_a_dask_worker(logging_learner, toys, cli, client, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        output = cli(*toys.make_arguments("logging"), "--scheduler", cluster.scheduler_address)
    assert output.status == 0, output.err
    assert get_objective(client, json.loads(output.out)[0]["run_id"]) == [(1, 3.0), (2, 2.0)]
    assert not (tmp_path / "mlflow.db").exists()
