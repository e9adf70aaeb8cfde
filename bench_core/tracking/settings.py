"""MLflow's process-wide settings, overridden only while this package calls MLflow."""

import importlib
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

#: Defaults for MLflow's environment variables. A variable that the user has set takes precedence.
DEFAULT_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": True,
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": False,
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": True,
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": 2,  # MLflow's 7 retries take minutes
}


class SharedContext:
    """A process-wide context that the first caller enters and the last one exits.

    Parameters
    ----------
    factory : callable
        Returns the context manager to share between threads and nested calls.
    """

    def __init__(self, factory: Callable[[], AbstractContextManager[Any]]) -> None:
        self._factory = factory
        self._lock = threading.RLock()
        self._exit_stack = ExitStack()
        self._reference_count = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._reference_count == 0:
                self._exit_stack.enter_context(self._factory())
            self._reference_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if self._reference_count == 0:
                self._exit_stack.close()


@contextmanager
def override_attribute(target: object, name: str, value: object) -> Iterator[None]:
    """Set `target.name` to `value`, and restore it on exit."""
    original = getattr(target, name)
    setattr(target, name, value)
    try:
        yield
    finally:
        setattr(target, name, original)


def _import_mlflow() -> None:
    """Import MLflow without the telemetry client that it otherwise creates on import."""
    variable = "MLFLOW_DISABLE_TELEMETRY"
    if "mlflow" in sys.modules or variable in os.environ:
        return
    os.environ[variable] = "true"
    try:
        importlib.import_module("mlflow")
    finally:
        del os.environ[variable]


@contextmanager
def _override_settings() -> Iterator[None]:
    _import_mlflow()
    from mlflow import environment_variables

    with ExitStack() as stack:
        # Changing the defaults leaves os.environ, which worker processes inherit, untouched.
        for name, value in DEFAULT_SETTINGS.items():
            variable = getattr(environment_variables, name)
            stack.enter_context(override_attribute(variable, "default", value))
        if "MLFLOW_LOGGING_LEVEL" not in os.environ:
            mlflow_logger = logging.getLogger("mlflow")
            stack.callback(mlflow_logger.setLevel, mlflow_logger.level)
            mlflow_logger.setLevel(logging.WARNING)
        yield


#: Imports MLflow and applies `DEFAULT_SETTINGS`. Every call to MLflow is made inside it.
MLFLOW_SETTINGS = SharedContext(_override_settings)
