"""A real `mlflow server` on loopback, behind a proxy that injects faults."""

import http.client
import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bench_core.tracking import Tracker
from bench_core.tracking.store import make_sqlite_uri
from tests.core.servers import find_free_port, run_module

pytestmark = pytest.mark.slow


class ProxyHandler(BaseHTTPRequestHandler):
    def forward_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content = self.server.get_fault(self.command, self.path), b"{}"
        if status is None:
            upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            status, content = response.status, response.read()
            upstream.close()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PATCH = do_POST = do_PUT = forward_request

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The port and the directory of the server."""
    directory, port = tmp_path_factory.mktemp("server"), find_free_port()
    arguments = ["mlflow", "server", "--backend-store-uri", make_sqlite_uri(directory / "team.db")]
    arguments += [
        "--artifacts-destination",
        directory / "artifacts",
        "--workers",
        1,
        "--port",
        port,
    ]
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    with run_module(*arguments, port=port, env=os.environ | settings, cwd=directory):
        yield port, directory


@pytest.fixture
def proxy(server, workspace, monkeypatch):
    """Set `get_fault(method, path)` to return an HTTP status in place of the server's response."""
    with ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler) as proxy:
        proxy.upstream_port, proxy.get_fault = server[0], lambda *_: None
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        monkeypatch.setenv(
            "MLFLOW_TRACKING_URI", f"http://ann:s3cret@127.0.0.1:{proxy.server_port}"
        )
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        tracker = Tracker(workspace)
        with tracker.connection.open_client() as client:
            for result in tracker.list_results():
                client.delete_run(result.run_id)
        yield proxy
        proxy.shutdown()


def run_methods(toys, *methods):
    output = toys.try_run(*methods)
    assert output.status == 0, output.err
    return [row["run_id"] for row in json.loads(output.out)]


def test_unavailable_artifact_is_an_error_and_not_a_damaged_run(proxy, toys, cli):
    run_ids = run_methods(toys, "plain", "tuned")
    artifact_path = f"{run_ids[0]}/artifacts/result.json"
    proxy.get_fault = lambda _, path: 503 if path.endswith(artifact_path) else None
    for output in (cli("compare"), toys.try_run("plain")):
        assert (output.status, output.out) == (2, "")
        assert "503" in output.err
        assert "s3cret" not in output.err
    proxy.get_fault = lambda *_: None
    rows = json.loads(cli("compare", "--format", "json").out)
    assert sorted(row["run_id"] for row in rows) == sorted(run_ids)
    assert run_methods(toys, "plain") == run_ids[:1]


def test_missing_artifact_leaves_only_its_run_out(proxy, server, toys, cli):
    damaged_id, valid_id = run_methods(toys, "plain", "tuned")
    shutil.rmtree(next(server[1].glob(f"artifacts/*/{damaged_id}")))
    output = cli("compare", "--format", "json")
    assert [row["run_id"] for row in json.loads(output.out)] == [valid_id]
    assert f"run {damaged_id} is left out" in output.err


def test_reusing_a_run_needs_no_write_permission(proxy, toys):
    run_ids = run_methods(toys, "plain")
    proxy.get_fault = lambda method, path: None if method == "GET" or "/search" in path else 403
    assert run_methods(toys, "plain") == run_ids


def test_outage_loses_no_work_and_no_password(proxy, toys, cli, workspace, tmp_path):
    event_file = tmp_path / "events"
    proxy.get_fault = lambda _, path: 503 if "fit" in event_file.read_text() else None
    first = toys.try_run("plain")
    assert (first.status, json.loads(first.out)[0]["run_id"]) == (1, None)
    assert "is not logged" in first.err
    assert toys.pop_work_counts()["fit"] == 1

    second, report, ui = toys.try_run("plain"), cli("report"), cli("ui")
    assert (second.status, report.status, toys.pop_work_counts()["fit"]) == (0, 0, 0)
    assert json.loads(second.out)[0]["accuracy"] == json.loads(first.out)[0]["accuracy"]
    assert ui.out.startswith(f"http://127.0.0.1:{proxy.server_port}/#/experiments/")
    for output in (first, second, report, ui):
        assert "s3cret" not in output.out + output.err
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if b"s3cret" in path.read_bytes()]


def test_failed_upload_leaves_no_partial_run(proxy, toys, workspace):
    proxy.get_fault = lambda method, _: 503 if method == "PUT" else None
    assert toys.try_run("plain").status == 1
    assert Tracker(workspace).list_running_runs() == Tracker(workspace).list_results() == []


def test_model_is_registered_on_the_server(proxy, toys, cli):
    import mlflow

    arguments = ["--dataset=toy", "--method=plain", "--output=toy.abm", "--jobs=0"]
    output = cli("train", *arguments, "--register=team-model")
    assert "models:/team-model/1" in output.out, output.err
    model = mlflow.pyfunc.load_model("models:/team-model/1")
    assert model.metadata.signature.outputs.input_names() == ["label", "a", "b", "c"]
