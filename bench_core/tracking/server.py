"""Serves the MLflow UI on loopback. It runs in the calling process, so it cannot outlive it."""

import json
import logging
import os
import signal
import socket
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from bench_core.errors import InputError
from bench_core.tracking import views
from bench_core.tracking.experiments import find_experiments
from bench_core.tracking.tracker import Tracker

HOST = "127.0.0.1"
DEFAULT_PORT = 5000
REPORT_PATH = "report"


@contextmanager
def open_listener(port: int | None) -> Iterator[socket.socket]:
    """Yield a socket that listens on `port`; by default on 5000, or on any free port."""
    for candidate in (DEFAULT_PORT, 0) if port is None else (port,):
        with suppress(OSError):
            listener = socket.create_server((HOST, candidate))
            break
    else:
        raise InputError(f"port {port} is in use or not allowed; choose another with --port")
    with listener:
        yield listener


def create_server(
    tracker: Tracker, render_report: Callable[[], str]
) -> Callable[[socket.socket], None]:
    """Return a function that serves the UI on a listening socket until it is interrupted.

    It sets environment variables and makes SIGTERM raise `KeyboardInterrupt`, so it is for the
    command line only.

    Parameters
    ----------
    tracker : Tracker
    render_report : callable
        Returns the comparison report of the current runs as HTML, or raises `InputError`.
    """
    with tracker.connection.open_client():
        import uvicorn
        from mlflow.server import constants

        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        os.environ |= {
            constants.BACKEND_STORE_URI_ENV_VAR: tracker.uri,
            constants.ARTIFACT_ROOT_ENV_VAR: tracker.workspace.artifacts.as_uri(),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "_MLFLOW_SGI_NAME": "uvicorn",
        }
        app = _create_app(tracker, render_report)
    # MLflow logs an error for requests that its own UI expects to fail.
    tracker.workspace.root.mkdir(parents=True, exist_ok=True)
    log_handler = logging.FileHandler(tracker.workspace.root / "ui.log", "w", "utf-8")
    logging.getLogger("mlflow").handlers = [log_handler]
    # The app's lifespan only manages MLflow's assistant and job runners.
    config = uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=2)
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    return lambda listener: uvicorn.Server(config).run([listener])


def _create_app(tracker: Tracker, render_report: Callable[[], str]) -> Any:
    from mlflow.server import app as flask_app

    with warnings.catch_warnings(action="ignore"):  # MLflow's own use of deprecated Starlette
        from mlflow.server.fastapi_app import create_fastapi_app

    def serve_index() -> str:
        experiment_ids = [each.experiment_id for each in find_experiments(tracker.catalog)]
        settings = {
            "viewState": views.VIEW_STATE,
            "homeRoute": views.format_runs_route(experiment_ids, use_saved_view=False),
            "reportPath": REPORT_PATH,
        }
        function = files(__package__).joinpath("defaults.js").read_text("utf-8")
        page = Path(flask_app.static_folder, "index.html").read_text("utf-8")
        return page.replace(
            "</head>", f"<script>{function}({json.dumps(settings)})</script></head>"
        )

    def serve_report() -> str | tuple[str, int, dict[str, str]]:
        try:
            return render_report()
        except InputError as error:
            return str(error), 404, {"Content-Type": "text/plain; charset=utf-8"}

    flask_app.view_functions["serve"] = serve_index
    flask_app.add_url_rule(f"/{REPORT_PATH}", view_func=serve_report)
    return _disable_assistant(create_fastapi_app(flask_app))


def _disable_assistant(app: Any) -> Any:
    """Wrap an ASGI app. On each page load, MLflow's assistant would probe for model providers."""
    from starlette.responses import JSONResponse

    async def route_request(scope: Any, receive: Any, send: Any) -> None:
        if "/mlflow/assistant/" in scope["path"]:
            await JSONResponse({"detail": "The assistant is disabled"}, 403)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return route_request
