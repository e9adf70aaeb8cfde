"""A benchmark skips, with the reason, what cannot run. A method that is named is refused."""

import json
import logging

import pytest

import bench_core

PLUGINS = """
from sklearn.svm import SVC
from bench_core import Feature, hookimpl

class Toes(Feature):
    def describe(self, clip):
        return clip.pose(["left_foot"]).mean(axis=0).ravel()

class Optional(SVC):
    extra = ("toys[absent]", "absent_library")

@hookimpl
def register_features():
    return {"toes": Toes}

@hookimpl
def register_learners():
    return {"optional": Optional}
"""
ENTRIES = """
  toes: {extends: plain, features: [toes]}
  optional: {extends: plain, learners: [optional]}
datasets:
  flat: {use: toy, depth: none}
benchmarks:
  everything: {datasets: [flat], methods: [plain, deep, toes, optional]}
  suite: {suite: true, datasets: [flat, toy, utkinect], methods: [plain]}
  absent: {suite: true, datasets: [utkinect], methods: [plain]}
"""
REASONS = {"deep": "depth", "toes": "lacks left_foot", "optional": 'pip install "toys[absent]"'}


@pytest.fixture(autouse=True)
def _registry(toys, tmp_path, monkeypatch):
    monkeypatch.setenv("ACTIONBENCH_DATA", str(tmp_path))
    (tmp_path / "more.py").write_text(PLUGINS)
    registry = tmp_path / "registry.yaml"
    text = registry.read_text().replace("[toys.py]", "[toys.py, more.py]")
    registry.write_text(text.replace("\nbenchmarks:\n", ENTRIES))


def test_benchmark_skips_inapplicable_methods_with_reasons(cli):
    command_result = cli("run", "everything", "--jobs", 0, "--format", "json")
    assert command_result.status == 0
    assert [row["method"] for row in json.loads(command_result.out)] == ["plain"]
    for method, reason in REASONS.items():
        (line,) = [line for line in command_result.err.splitlines() if f"skipping {method}" in line]
        assert reason in line


@pytest.mark.parametrize("method", REASONS)
def test_named_method_is_refused_before_training(cli, toys, method):
    command_result = cli("run", "everything", "--method", "plain", "--method", method, "--jobs", 0)
    assert command_result.status == 2
    assert REASONS[method] in command_result.err
    assert not toys.pop_work_counts()["fit"]


def test_suite_names_absent_datasets_and_runs_method_where_it_applies(cli):
    command_result = cli("run", "suite", "--method", "deep", "--jobs", 0, "--format", "json")
    assert [row["dataset"] for row in json.loads(command_result.out)] == ["toy"]
    assert "not in ACTIONBENCH_DATA: utkinect" in command_result.err
    assert "skipping deep on flat" in command_result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "found none of its datasets"),
        (["suite", "--method", "toes"], "nothing can run"),
    ],
)
def test_suite_with_nothing_to_run_is_refused(cli, arguments, message):
    command_result = cli("run", *arguments, "--jobs", 0)
    assert command_result.status == 2
    assert message in command_result.err


def test_python_callers_can_silence_messages(capsys):
    logger = logging.getLogger("bench_core")
    logger.setLevel("ERROR")
    try:
        bench_core.run("everything", jobs=0)
    finally:
        logger.setLevel("INFO")
    assert capsys.readouterr().err == ""
