"""actionbench installed outside its checkout, with a generated plugin beside it.

Each environment links to this one's libraries and build tools, so no index is needed.
"""

import json
import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.core.devtools.manual import read_code_blocks

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[3]
SOURCE_PATHS = ("bench_core", "plugins", "registry.yaml", "pyproject.toml", "README.md", "LICENSE")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a git repository of its own, uncommitted changes included."""
    for tool in ("hatchling", "editables", "pip"):
        pytest.importorskip(tool)
    directory = tmp_path_factory.mktemp("repository")
    for name in (*SOURCE_PATHS, ".gitignore"):
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, directory / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]):
        subprocess.run(["git", *arguments], cwd=directory, check=True, capture_output=True)
    return directory


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory]
    subprocess.run(build, cwd=repository, check=True)
    return next(directory.glob("*.whl"))


@pytest.fixture
def terminal(workspace, tmp_path):
    """Runs a line in an empty directory, inside a new environment without actionbench."""
    environment_directory, directory = tmp_path / "environment", tmp_path / "empty directory"
    directory.mkdir()
    venv.create(environment_directory, symlinks=True)
    shared_packages = tmp_path / "shared_packages"
    shared_packages.mkdir()
    for entry in (
        entry
        for site_directory in site.getsitepackages()
        for entry in Path(site_directory).glob("*")
    ):
        if "actionbench" not in entry.name and not entry.name.startswith("bench_"):
            (shared_packages / entry.name).symlink_to(entry)
    packages = sysconfig.get_path("purelib", "venv", vars={"base": environment_directory})
    Path(packages, "shared.pth").write_text(str(shared_packages))
    for tool in ("pip", "pytest"):
        (environment_directory / "bin" / tool).write_text(
            f'#!/bin/sh\nexec python -m {tool} "$@"\n'
        )
        (environment_directory / "bin" / tool).chmod(0o755)
    environment = os.environ | {
        "PATH": f"{environment_directory / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": "",
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip inverts this variable: 0 disables isolation
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }

    def run_line(line, *arguments):
        arguments = ["sh", "-c", f'{line} "$@"', "sh", *map(str, arguments)]
        result = subprocess.run(
            arguments, cwd=directory, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, f"{line}\n{result.stdout}{result.stderr}"
        return result.stdout

    return run_line


def test_wheel_includes_data_files(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {"bench_core/py.typed", "bench_plugins/py.typed", "bench_plugins/registry.yaml"} <= names
    assert {name.partition("/")[0].partition("-")[0] for name in names} == {
        "actionbench",
        "bench_core",
        "bench_plugins",
    }


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_quickstart_and_package_tutorial(terminal, request, repository, tmp_path, source):
    requirement = (
        request.getfixturevalue("wheel") if source == "wheel" else f"git+{repository.as_uri()}"
    )
    terminal("pip install", requirement)
    module_file = terminal("python -c", "import bench_core; print(bench_core.__file__)")
    assert Path(module_file).is_relative_to(tmp_path / "environment")

    rows = json.loads(terminal("actionbench run quickstart --format json"))
    assert [row["method"] for row in rows] == ["l1", "l2", "mp", "mmmp"]
    assert all(row["accuracy"] > 0.5 for row in rows)
    assert terminal("ls -A") == ""

    ((_, code),) = read_code_blocks("add-a-method.md", "As a package")
    *_, pytest_output, list_output, table = map(terminal, code.splitlines())
    assert " passed" in pytest_output
    assert "actionbench-my-method" in list_output
    assert {"my-method", "mmmp"} <= set(table.split())
    assert "FAILED" not in table
