"""A result is never reused after a file or a variable that its plugins read has changed."""

import json
import os

import pytest

import bench_core
from bench_core.tracking import Tracker
from bench_plugins.datasets.synthetic.dataset import Synthetic

PLUGIN = """
import functools, os
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifier

from bench_core import Feature, hookimpl

{module_code}

class Scaled(Feature):
    def describe(self, clip):
        return clip.pose().mean(axis=0).ravel() * ({feature_scale})

class ScaledRidge:
    def fit(self, X, y):
        self.ridge_ = RidgeClassifier().fit(X * ({learner_scale}), y)
        return self

    def predict(self, X):
        return self.ridge_.predict(X)

@hookimpl
def register_features():
    return {{"scaled": Scaled}}

@hookimpl
def register_learners():
    return {{"scaled-ridge": ScaledRidge}}
"""
REGISTRY = """
plugins: [toys.py, scaled.py]
methods: {scaled: {features: [scaled], learners: [scaled-ridge]}}
"""
READ_FILE = "float(Path('sca' + 'le').read_text())"
READ_VARIABLE = "float(os.environ.get('TOY_SCALE', 1))"
CHANCE = pytest.approx(1 / 3)


def write_plugin(directory, module_code="", feature_scale="1", learner_scale="1"):
    code = PLUGIN.format(
        module_code=module_code, feature_scale=feature_scale, learner_scale=learner_scale
    )
    (directory / "scaled.py").write_text(code)
    os.utime(directory / "scaled.py", (0, 0))  # as if written before this process started
    (directory / "registry.yaml").write_text(REGISTRY)
    (directory / "scale").write_text("1")


@pytest.mark.parametrize(
    "code",
    [
        {"feature_scale": READ_FILE},
        {"feature_scale": "np.loadtxt('sca' + 'le')"},
        {"feature_scale": READ_VARIABLE},
        {"learner_scale": READ_FILE},
        {"module_code": f"SCALE = {READ_VARIABLE}", "feature_scale": "SCALE"},
        {"module_code": f"load = functools.cache(lambda: {READ_FILE})", "learner_scale": "load()"},
    ],
    ids=["file", "through a library", "variable", "in fit", "on import", "memoized"],
)
def test_changed_input_is_recomputed(toys, tmp_path, monkeypatch, code):
    write_plugin(tmp_path, **code)
    (first,) = toys.run("scaled")
    assert first.accuracy > 0.5
    assert toys.run("scaled")[0].run_id == first.run_id
    (tmp_path / "scale").write_text("0")
    monkeypatch.setenv("TOY_SCALE", "0")
    (second,) = toys.run("scaled")
    assert second.accuracy == CHANCE
    assert second.method_fingerprint != first.method_fingerprint


@pytest.mark.slow
def test_changed_input_is_seen_by_workers_after_cache_prune(toys, cli, tmp_path):
    write_plugin(tmp_path, feature_scale=READ_FILE)
    assert toys.run("scaled", flags=["--jobs", 1])[0].accuracy > 0.5
    cli("cache", "prune")
    (tmp_path / "scale").write_text("0")
    assert toys.run("scaled", flags=["--jobs", 1])[0].accuracy == CHANCE


def test_file_opened_by_compiled_code_is_tracked_by_its_name(toys, tmp_path):
    read_natively = "float(pyarrow.OSFile(str(Path(__file__).with_name('scale.bin'))).read())"
    write_plugin(tmp_path, module_code="import pyarrow", feature_scale=read_natively)
    (tmp_path / "scale.bin").write_text("1")
    assert toys.run("scaled")[0].accuracy > 0.5
    (tmp_path / "scale.bin").write_text("0")
    assert toys.run("scaled")[0].accuracy == CHANCE


def test_run_does_not_store_variable_values(toys, tmp_path, monkeypatch):
    write_plugin(tmp_path, feature_scale=READ_VARIABLE)
    monkeypatch.setenv("TOY_SCALE", "1.2345678")
    (result,) = toys.run("scaled")
    assert list(result.inputs) == ["env:TOY_SCALE"]
    assert "1.2345678" not in result.model_dump_json()


def test_repeat_reports_its_own_outcome(toys, cli, tmp_path):
    write_plugin(tmp_path, feature_scale=READ_FILE)
    (original,) = toys.run("scaled")

    def repeat_run():
        command_result = cli("run", "--repeat", original.run_id, "--jobs", 0, "--format", "json")
        return command_result, json.loads(command_result.out)[0]

    (tmp_path / "scale").write_text("0")
    command_result, row = repeat_run()
    assert "predictions differ" in command_result.err
    assert "file:scale" in command_result.err
    assert row["accuracy"] == CHANCE
    assert row["run_id"] != original.run_id
    (tmp_path / "scale").unlink()
    command_result, row = repeat_run()
    assert (command_result.status, row["status"]) == (1, "FAILED")


def test_force_recomputes_from_raw_files_and_logs_new_run(toys):
    (first,) = toys.run("plain")
    toys.pop_work_counts()
    (forced,) = toys.run("plain", flags=["--force"])
    assert toys.pop_work_counts() == {"load": 72, "describe": 36, "fit": 1}
    assert forced.run_id != first.run_id
    assert toys.run("plain")[0].run_id == forced.run_id


def test_descriptors_and_compiled_sources_are_not_inputs(workspace):
    """These load descriptors lazily and run numba kernels. Their identity must not vary."""
    fingerprints = []
    for seed in (0, 1):
        dataset = Synthetic(subjects=4, classes=2, takes=1, frames=10, depth=False, seed=seed)
        methods = ["best-skeleton", "eigenjoints", "mp-skeleton"]
        run_ids = bench_core.run(dataset=dataset, methods=methods, jobs=0).run_id
        results = list(map(Tracker(workspace).get, run_ids))
        assert [result.inputs for result in results] == [{}] * 3
        fingerprints.append([result.method_fingerprint for result in results])
    assert fingerprints[0] == fingerprints[1]
