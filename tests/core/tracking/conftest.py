import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from bench_core.tracking.store import make_sqlite_uri
from tests.core.reporting.conftest import browser  # noqa: F401
from tests.core.servers import restore_sigint


@pytest.fixture
def client(workspace):
    """MLflow's own client on the workspace's store."""
    from mlflow import MlflowClient

    return MlflowClient(make_sqlite_uri(workspace.database))


@pytest.fixture(scope="session")
def start_ui():
    """A context manager that runs `actionbench ui`, and yields its process and its first link."""

    @contextmanager
    def run_ui(workspace):
        command = [Path(sys.executable).with_name("actionbench"), "ui", "--port", "0"]
        with subprocess.Popen(
            [*command, "--workspace", workspace.root],
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=restore_sigint,
        ) as process:
            try:
                yield process, process.stdout.readline().strip()
            finally:
                process.kill()

    return run_ui
