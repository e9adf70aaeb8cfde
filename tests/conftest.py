"""Keeps every test away from the user's workspace and server, and skips what cannot run here."""

import io
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

from bench_core.cli.main import main
from bench_core.storage.workspace import Workspace
from bench_core.tracking.store import open_store

_MARKER_REQUIREMENTS = {
    "real_data": (os.environ.get("ACTIONBENCH_DATA"), "set ACTIONBENCH_DATA"),
    "browser": (shutil.which("chromium") and find_spec("playwright"), "needs Chromium, Playwright"),
    "slow": (os.environ.get("ACTIONBENCH_SLOW_TESTS"), "set ACTIONBENCH_SLOW_TESTS=1"),
}


def pytest_runtest_setup(item):
    for marker, (is_available, reason) in _MARKER_REQUIREMENTS.items():
        if item.get_closest_marker(marker) and not is_available:
            pytest.skip(reason)


@pytest.fixture(autouse=True)
def _isolated_environment(monkeypatch, tmp_path):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("ACTIONBENCH_WORKSPACE", str(tmp_path / "workspace"))


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("store"))
    open_store(workspace)
    return workspace.database


@pytest.fixture
def workspace(_empty_store, tmp_path, monkeypatch):
    """The default workspace, with tmp_path as the working directory.

    Its store is a copy, because creating one takes seconds.
    """
    workspace = Workspace.from_path()
    workspace.root.mkdir(exist_ok=True)
    shutil.copy(_empty_store, workspace.database)
    monkeypatch.chdir(tmp_path)
    yield workspace
    assert not (tmp_path / "mlflow.db").exists(), "MLflow fell back to its default store"


@dataclass
class CommandResult:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(workspace, monkeypatch):
    """Runs `main()` in this process, which saves the seconds that imports take."""

    def run_main(*arguments, stdin=""):
        stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="") for _ in range(2))
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        with redirect_stdout(stdout), redirect_stderr(stderr), pytest.raises(SystemExit) as exit_:
            main(list(map(str, arguments)))
        stdout.seek(0)
        stderr.seek(0)
        return CommandResult(exit_.value.code, stdout.read(), stderr.read())

    return run_main


@pytest.fixture
def command():
    """The installed command's arguments, for tests that need a real process."""
    return [str(Path(sys.executable).with_name("actionbench"))]


@pytest.fixture
def shell(workspace, command):
    """Runs `actionbench` as a subprocess."""

    def run_subprocess(*arguments):
        process = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)
        return CommandResult(process.returncode, process.stdout, process.stderr)

    return run_subprocess
