"""`plugin new`."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench_core import InputError
from bench_core.devtools.scaffold import render_package_files

EXAMPLE = Path(__file__).parents[3] / "plugins" / "example"
RELEASED_PACKAGE = Path(__file__).parents[2] / "stored/format-1/plugin-package.tar.xz"


def read_files(directory):
    tool_caches = ("__pycache__", ".pytest_cache", ".ruff_cache")
    return {
        file.relative_to(directory): file.read_text("utf-8")
        for file in directory.rglob("*")
        if file.is_file() and not set(tool_caches) & set(file.parts)
    }


def test_example_equals_generated_package(cli, tmp_path):
    assert cli("plugin", "new", "example").status == 0
    assert read_files(tmp_path / "example") == read_files(EXAMPLE)


def test_generated_package_is_listed_passes_checks_and_runs(cli, install_package, run_methods):
    files = {str(path): text for path, text in render_package_files("my-idea").items()}
    install_package("actionbench-my-idea", "actionbench_my_idea", files)
    assert "actionbench-my-idea (actionbench_my_idea)" in cli("show", "method", "my-idea").out
    checked = cli("plugin", "check", "my-idea")
    assert checked.status == 0
    assert "feature my-idea-paths: 10 passed" in checked.out
    assert run_methods("my-idea")["my-idea"]["accuracy"] > 0.6  # of three classes


@pytest.mark.slow
def test_example_test_suite_passes():
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=EXAMPLE, check=True)


@pytest.mark.parametrize("name", ["My_Idea", "actionbench-my-idea"])
def test_name_is_normalized(cli, name):
    assert cli("plugin", "new", name, "--output", "a directory").status == 0
    assert 'name = "actionbench-my-idea"' in Path("a directory/pyproject.toml").read_text()


@pytest.mark.parametrize("name", ["../up", "a b", 'a"b', "3d", "a--b", "null", "x" * 41, "mmmp"])
def test_invalid_or_existing_name_writes_nothing(cli, tmp_path, name):
    before = set(tmp_path.rglob("*"))
    result = cli("plugin", "new", name)
    assert result.status == 2
    assert repr(name) in result.err
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("existing", ["mine/README.md", "mine"])
def test_existing_files_are_not_overwritten(cli, write_file, existing):
    write_file(existing, "my notes")
    assert cli("plugin", "new", "mine").status == 2
    assert Path(existing).read_text() == "my notes"


def test_package_generated_by_release_works_unchanged(cli, install_package, run_methods, tmp_path):
    shutil.unpack_archive(RELEASED_PACKAGE, tmp_path / "released")
    files = {str(path): text for path, text in read_files(tmp_path / "released/example").items()}
    install_package("actionbench-example", "actionbench_example", files)
    assert cli("plugin", "check", "example").status == 0
    assert run_methods("example")["example"]["accuracy"] > 0.6  # of three classes

    package_tests = runpy.run_path(tmp_path / "released/example/tests/test_plugin.py")
    package_tests["test_the_dataset_reads_its_files"](tmp_path / "arrays")
    (tmp_path / "arrays/1/wave/a.npy").write_bytes(b"")
    dataset = package_tests["ArrayFolder"]()
    with pytest.raises(InputError, match=r"a\.npy: "):
        list(map(dataset.load, dataset.list(tmp_path / "arrays").records))
