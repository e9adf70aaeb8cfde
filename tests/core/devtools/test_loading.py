"""Plugins that fail to import, have duplicate names, or miss a library."""

import json
import sys

import pytest

PLUGIN = """
from bench_core import Feature, hookimpl

class Mean(Feature):
    def describe(self, clip):
        return clip.pose().mean(axis=0).ravel()

@hookimpl
def register_features():
    return {"mean": Mean}
"""
METHOD = "methods: {mine: {features: [mean], learners: [l2]}}"
BROKEN_SOURCES = {
    "ModuleNotFoundError: No module named 'no_such_library'": "import no_such_library",
    "ZeroDivisionError: division by zero": "1 / 0",
    "SyntaxError": "def f(:",
    "SystemExit: 3": "raise SystemExit(3)",
    "put @hookimpl above register_features": PLUGIN.replace("@hookimpl", ""),
    "unknown hook 'register_feature'": PLUGIN.replace("features", "feature"),
    "not a feature class": PLUGIN.replace(": Mean}", ": Mean()}"),
    "it registers nothing": "x = 1",
}


@pytest.mark.parametrize("cause", BROKEN_SOURCES)
def test_broken_file_is_listed_with_its_exception(cli, write_file, tmp_path, cause):
    write_file("bad.py", BROKEN_SOURCES[cause])
    write_file("registry.yaml", "plugins: [bad.py]")
    result = cli("list", "features", "--format", "json")
    assert result.status == 0
    *valid, bad = json.loads(result.out)
    assert "skeleton-ftp" in [info["name"] for info in valid]
    assert (bad["kind"], bad["origin"]) == ("broken", str(tmp_path / "bad.py"))
    assert cause in bad["problem"]


def test_broken_plugin_affects_only_dependent_methods(
    cli, write_file, install_package, run_methods
):
    install_package("bad-package", "bad_package", {"bad_package.py": "import os\nos.no_such_thing"})
    write_file("bad.py", "1 / 0")
    write_file("good.py", PLUGIN)
    dependent = METHOD.replace("}}", "}, dependent: {features: [missing], learners: [l2]}}")
    write_file("registry.yaml", f"plugins: [bad.py, good.py]\n{dependent}")
    assert run_methods("mine")["mine"]["status"] == "FINISHED"
    result = cli("run", "--method", "dependent")
    assert result.status == 2
    for fragment in ("bad-package", "no_such_thing", "bad_package.py, line 2", "division by zero"):
        assert fragment in result.err.partition("error:")[2]


TYPE_CHECKING_PLUGIN = """
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sklearn.linear_model import RidgeClassifier

from bench_core import Feature, hookimpl

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from bench_core import Clip

@dataclass
class Mean(Feature):
    scale: ArrayLike = 1

    def describe(self, clip: Clip) -> ArrayLike:
        return self.scale * clip.pose().mean(axis=0).ravel()

class Ridge(RidgeClassifier):
    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike = None):
        return super().fit(X, y)

@hookimpl
def register_features() -> dict[str, type[Feature]]:
    return {"mean": Mean}

@hookimpl
def register_learners():
    return {"my-ridge": Ridge}
"""


@pytest.mark.parametrize("jobs", [0, 1])
def test_annotations_with_type_checking_imports(write_file, run_methods, jobs):
    write_file("typed.py", TYPE_CHECKING_PLUGIN)
    write_file("registry.yaml", f"plugins: [typed.py]\n{METHOD.replace('l2', 'my-ridge')}")
    assert run_methods("mine", jobs=jobs)["mine"]["status"] == "FINISHED"


def test_duplicate_plugin_name_error_lists_both_origins(cli, write_file, install_package):
    install_package("their-package", "their_package", {"their_package.py": PLUGIN})
    write_file("mine.py", PLUGIN)
    write_file("registry.yaml", "plugins: [mine.py]")
    result = cli("list")
    assert result.status == 2
    assert all(fragment in result.err for fragment in ("'mean'", "their-package", "mine.py"))


def test_method_cannot_redefine_built_in_name(cli, write_file):
    write_file("registry.yaml", "methods:\n  mmmp: {extends: l2}")
    result = cli("list")
    assert result.status == 2
    assert "registry.yaml, line 2: methods.mmmp" in result.err


@pytest.mark.parametrize(("method", "extra"), [("minirocket", "aeon"), ("st-gcn", "torch")])
def test_missing_extra_reports_install_command(cli, monkeypatch, method, extra):
    monkeypatch.setitem(sys.modules, extra, None)
    install_command = f'pip install "actionbench[{extra}]"'
    result = cli("run", "--method", method)
    assert result.status == 2
    assert install_command in result.err
    assert install_command in cli("show", method).out
    checked = cli("plugin", "check", method)
    assert checked.status == 0
    assert install_command in checked.out


@pytest.mark.parametrize(
    ("line", "fragments"),
    [
        ("lerners: [l2]", ["methods.mine.lerners", "'learners'"]),
        ("learners: [{l2: {strenth: 1}}]", ["l2.strenth", "'strength'"]),
        ("learners: [{l2: {strength: -1}}]", ["l2.strength", "greater than 0"]),
        ("learners: [sklearn.svm.SVD]", ["cannot import sklearn.svm.SVD"]),
    ],
)
def test_registry_error_reports_file_line_and_key(cli, write_file, line, fragments):
    write_file("registry.yaml", f"methods:\n  mine:\n    features: [skeleton-ftp]\n    {line}\n")
    result = cli("run", "--method", "mine")
    assert result.status == 2
    assert all(fragment in result.err for fragment in ["registry.yaml, line 4", *fragments])
