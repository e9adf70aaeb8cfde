"""Editing a plugin invalidates the cache entries that depend on it, and no others."""

import os
import sys
from pathlib import Path

import pytest

# With GAIN = 0 all descriptors are equal, so the accuracy shows which version of the code ran.
CHANCE = pytest.approx(1 / 3)
FEATURE = """
from bench_core import Feature, hookimpl
{module_body}

class Spread(Feature):
    def describe(self, clip):
        {method_body}
        with open("described.log", "a") as log:
            log.write("{name}\\n")
        return GAIN * clip.pose().std(axis=0).ravel()

@hookimpl
def register_features():
    return {{"{name}": Spread}}
"""
LEARNER = """
from sklearn.linear_model import RidgeClassifier
from bench_core import hookimpl

class Counted(RidgeClassifier):
    def fit(self, X, y):
        with open("fitted.log", "a") as log:
            log.write(f"{self.alpha}\\n")
        return super().fit(1 * X, y)

@hookimpl
def register_learners():
    return {"counted": Counted}
"""
METHODS = "methods: {mine: {features: [spread], learners: [{counted: {alpha: 0.001}}]}}"


def render_feature(module_body="GAIN = 1", method_body="", name="spread"):
    return FEATURE.format(module_body=module_body, method_body=method_body, name=name)


def replace_text(name, old, new):
    """Preserves the file's size and modification time, as restoring a backup can."""
    file = Path(name)
    before = file.stat()
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def consume_log(name):
    """Return the lines logged since the last call."""
    lines = Path(name).read_text().split() if Path(name).exists() else []
    Path(name).unlink(missing_ok=True)
    return lines


@pytest.fixture(autouse=True)
def _plugin_files(write_file):
    write_file("spread.py", render_feature())
    write_file("counted.py", LEARNER)
    write_file("registry.yaml", f"plugins: [spread.py, counted.py]\n{METHODS}")


@pytest.mark.parametrize(
    ("files", "edited"),
    [
        ({}, "spread.py"),
        (
            {"spread.py": render_feature("from gains import GAIN"), "gains.py": "GAIN = 1"},
            "gains.py",
        ),
        (
            {"spread.py": render_feature("", "from gains import GAIN"), "gains.py": "GAIN = 1"},
            "gains.py",
        ),
        (
            {
                "spread.py": render_feature("from kit import GAIN"),
                "kit/__init__.py": "from .deep import GAIN",
                "kit/deep.py": "GAIN = 1",
            },
            "kit/deep.py",
        ),
        (
            {
                "a/spread.py": render_feature("from gains import GAIN"),
                "a/gains.py": "GAIN = 1",
                "b/counted.py": f"import gains\n{LEARNER}",
                "b/gains.py": "OTHER = 2",
                "registry.yaml": f"plugins: [a/spread.py, b/counted.py]\n{METHODS}",
            },
            "a/gains.py",
        ),
    ],
    ids=["plugin", "helper", "helper imported late", "helper's helper", "helpers with one name"],
)
def test_edit_invalidates_cached_result(write_file, run_methods, files, edited):
    for name, text in files.items():
        write_file(name, text)
    assert run_methods("mine")["mine"]["accuracy"] > 0.5
    replace_text(edited, "GAIN = 1", "GAIN = 0")
    assert run_methods("mine")["mine"]["accuracy"] == CHANCE


def test_learner_edit_keeps_cached_descriptors(run_methods):
    assert run_methods("mine")["mine"]["accuracy"] > 0.5
    assert consume_log("described.log")
    replace_text("counted.py", "1 * X", "0 * X")
    assert run_methods("mine")["mine"]["accuracy"] == CHANCE
    assert not consume_log("described.log")


@pytest.mark.slow
def test_workers_and_new_processes_load_edited_helper(write_file, run_methods, shell):
    write_file("spread.py", render_feature("from gains import GAIN"))
    write_file("gains.py", "GAIN = 1")
    first = run_methods("mine", jobs=2, runner=shell)["mine"]
    assert first["accuracy"] > 0.5
    assert run_methods("mine", jobs=2, runner=shell)["mine"]["run_id"] == first["run_id"]
    replace_text("gains.py", "1", "0")
    assert run_methods("mine", jobs=2, runner=shell)["mine"]["accuracy"] == CHANCE


@pytest.mark.slow
def test_plugin_reinstalled_with_same_version_invalidates_cache(
    write_file, install_package, run_methods, shell
):
    write_file("registry.yaml", f"plugins: [counted.py]\n{METHODS}")
    package = {"idea/__init__.py": render_feature("from .gains import GAIN\n__version__ = '1.0'")}
    install_package("actionbench-idea", "idea", package | {"idea/gains.py": "GAIN = 1"})
    assert run_methods("mine", runner=shell)["mine"]["accuracy"] > 0.5
    install_package("actionbench-idea", "idea", package | {"idea/gains.py": "GAIN = 0.0"})
    assert run_methods("mine", runner=shell)["mine"]["accuracy"] == CHANCE


@pytest.mark.slow
def test_library_reinstalled_with_same_version_invalidates_cache(
    write_file, install_package, run_methods, shell
):
    write_file("spread.py", render_feature("from gains import GAIN"))
    install_package("some-library", None, {"gains/__init__.py": "GAIN = 1"})
    assert run_methods("mine", runner=shell)["mine"]["accuracy"] > 0.5
    install_package("some-library", None, {"gains/__init__.py": "GAIN = 0.0"})
    assert run_methods("mine", runner=shell)["mine"]["accuracy"] == CHANCE


def test_plugin_can_import_main_module(write_file, run_methods, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "__spec__", None)  # as under a console script
    write_file("spread.py", render_feature("import __main__\nGAIN = 1"))
    assert run_methods("mine")["mine"]["accuracy"] > 0.5


def test_adding_and_reordering_methods_recomputes_only_new_ones(write_file, run_methods):
    write_file(
        "registry.yaml",
        """
        plugins: [spread.py, counted.py]
        methods:
          a: {features: [spread], learners: [{counted: {alpha: 1, tol: 0.01}}]}
          b:
            features: [spread]
            learners: [counted]
            grid: {counted.alpha: [2, 3], counted.tol: [0.1, 0.01]}
        """,
    )
    before = run_methods("a", "b")
    assert len(consume_log("described.log")) == 24  # once for each clip, for both methods
    assert set(consume_log("fitted.log")) == {"1", "2", "3"}
    write_file("other.py", render_feature(name="other"))
    write_file(
        "registry.yaml",
        """
        methods:
          c: {features: [other, spread], learners: [{counted: {alpha: 4}}]}
          b:
            description: Now with a description.
            grid: {counted.tol: [0.1, 0.01], counted.alpha: [2, 3]}
            learners: [counted]
            features: [spread]
          a: {learners: [{counted: {tol: 0.01, alpha: 1}}], features: [spread]}
        plugins: [other.py, counted.py, spread.py]
        """,
    )
    after = run_methods("c", "b", "a")
    assert set(consume_log("described.log")) == {"other"}
    assert consume_log("fitted.log") == ["4"]
    assert [after[name]["run_id"] for name in "ab"] == [before[name]["run_id"] for name in "ab"]
