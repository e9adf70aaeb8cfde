"""A registered model predicts in MLflow what `actionbench predict` does."""

import json
import os
import sys
from http.client import HTTPConnection
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from bench_core.tracking import Tracker
from tests.core.inference.helpers import load_clips
from tests.core.servers import find_free_port, run_module
from tests.core.toys import Toy

CLIPS = list(load_clips(Toy()).values())


def stack_padded(arrays, fill_value=np.nan):
    batch = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), fill_value)
    for row, array in zip(batch, arrays, strict=True):
        row[: len(array)] = array
    return batch.astype(arrays[0].dtype)


POSITIONS = stack_padded([clip.positions[0] for clip in CLIPS])


@pytest.fixture
def mlflow_environment(workspace):
    """Points MLflow's own functions at the workspace. `train` must work without it."""
    variables = {"MLFLOW_TRACKING_URI": Tracker(workspace).uri, "MLFLOW_DISABLE_TELEMETRY": "true"}
    return os.environ | variables


def predict_with_cli(cli):
    rows = json.loads(cli("predict", "toy.abm", "--format", "json").out)
    return pd.DataFrame({"label": row["label"]} | row["probabilities"] for row in rows)


def load_pyfunc(uri, environment):
    with patch.dict(os.environ, environment):
        import mlflow

        return mlflow.pyfunc.load_model(uri)


def test_pyfunc_equals_predict_and_versions_accumulate(
    train_toy, cli, mlflow_environment, workspace
):
    assert "models:/my.model/1" in train_toy("deep", "--register", "my.model").out
    inputs = {
        "positions": POSITIONS,
        "pixels": stack_padded([clip.pixels[0] for clip in CLIPS]),
        "depth": stack_padded([clip.depth for clip in CLIPS], 0),
        "focal": np.array([clip.focal for clip in CLIPS]),
    }
    table = load_pyfunc("models:/my.model/1", mlflow_environment).predict(inputs)
    pd.testing.assert_frame_equal(table, predict_with_cli(cli))

    assert "models:/my.model/2" in train_toy("plain", "--register", "my.model", "--overwrite").out
    model = load_pyfunc("models:/my.model/latest", mlflow_environment)
    pd.testing.assert_frame_equal(model.predict(POSITIONS), predict_with_cli(cli))
    signature = model.metadata.signature
    assert signature.inputs.inputs[0].shape == (-1, -1, 4, 3)
    assert signature.outputs.input_names() == ["label", "a", "b", "c"]
    suffixes = {file.suffix for file in workspace.artifacts.rglob("*")}
    assert suffixes <= {"", ".abm", ".txt", ".yaml"}


@pytest.mark.parametrize("name", ["", "a/b", "a@b", "a:b"])
def test_invalid_name_is_rejected_before_training(train_toy, toys, name):
    result = train_toy("plain", "--register", name)
    assert (result.status, Path("toy.abm").exists()) == (2, False)
    assert repr(name) in result.err


@pytest.mark.slow
def test_served_model_equals_predict(train_toy, cli, mlflow_environment):
    assert train_toy("plain", "--register", "served").status == 0
    port = find_free_port()
    arguments = f"models serve -m models:/served/latest --env-manager local -h 127.0.0.1 -p {port}"
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    body = json.dumps({"inputs": np.where(np.isnan(POSITIONS), None, POSITIONS).tolist()})
    with run_module(
        "mlflow", *arguments.split(), port=port, env=mlflow_environment | {"PATH": search_path}
    ):
        connection = HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
        response = json.load(connection.getresponse())
    pd.testing.assert_frame_equal(pd.DataFrame(response["predictions"]), predict_with_cli(cli))
