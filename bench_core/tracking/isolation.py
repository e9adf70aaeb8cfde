"""Keeps plugin code from writing to the user's own MLflow session.

This module imports MLflow only after a plugin or the user has.
"""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType, SimpleNamespace
from typing import Any

import bench_core
from bench_core.tracking.settings import SharedContext, override_attribute

logger = logging.getLogger(__name__)

_PLACEHOLDER_RUN_ID = "actionbench-task"
#: Stands in for the run that MLflow's fluent API would otherwise start, and never end.
_PLACEHOLDER_RUN = SimpleNamespace(
    info=SimpleNamespace(run_id=_PLACEHOLDER_RUN_ID), inputs=None, outputs=None
)


def isolate_user_session() -> AbstractContextManager[None]:
    """Return a reentrant, thread-safe context for code that calls plugins.

    Inside it, autologging is off, and `mlflow.log_metric` and `mlflow.log_metrics` go to
    `bench_core.log_metric`. Params, tags and artifacts are ignored with a warning. A run that a
    plugin starts itself works as usual, and is ended on exit if the plugin has left it open.
    """
    return _ISOLATION


class _ClientProxy:
    """An `MlflowClient` that intercepts calls on the placeholder run without opening a store."""

    def __init__(self, create_client: Callable[[], Any]) -> None:
        self._get_client = cache(create_client)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "tracking_uri":
            return getattr(self._get_client(), name)

        def call_method(*arguments: Any, **keywords: Any) -> Any:
            run_id = arguments[0] if arguments else keywords.get("run_id")
            if run_id != _PLACEHOLDER_RUN_ID:
                return getattr(self._get_client(), name)(*arguments, **keywords)
            if name == "log_metric":
                _, key, value, _, step = arguments
                bench_core.log_metric(key, value, step)
            elif name == "log_batch" and keywords.get("metrics"):
                for metric in keywords["metrics"]:
                    bench_core.log_metric(metric.key, metric.value, metric.step)
            elif name != "log_inputs":
                _warn_ignored_call()
            return None

        return call_method


@cache
def _warn_ignored_call() -> None:
    logger.warning(
        "a plugin logs MLflow params, tags or artifacts without starting a run; they are ignored, "
        "and only its metrics are recorded"
    )


@contextmanager
def _patch_mlflow() -> Iterator[None]:
    from mlflow.tracking import fluent
    from mlflow.utils import autologging_utils

    user_run, client_class = fluent.active_run(), fluent.MlflowClient

    def get_plugin_run() -> Any:
        run = fluent.active_run()
        return _PLACEHOLDER_RUN if run is None or run is user_run else run

    def create_client(*arguments: Any, **keywords: Any) -> _ClientProxy:
        return _ClientProxy(lambda: client_class(*arguments, **keywords))

    with (
        override_attribute(autologging_utils, "_AUTOLOGGING_GLOBALLY_DISABLED", True),
        override_attribute(fluent, "_get_or_start_run", get_plugin_run),
        override_attribute(fluent, "MlflowClient", create_client),
    ):
        try:
            yield
        finally:
            while get_plugin_run() is not _PLACEHOLDER_RUN:
                fluent.end_run()


class _ImportHook:
    """A meta path finder that calls `callback` after MLflow is imported, as inside a `fit`."""

    def __init__(self, callback: Callable[[], object]) -> None:
        self._callback = callback

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "mlflow" else None
        if spec is None or spec.loader is None:
            return None
        execute_module = spec.loader.exec_module

        def execute_and_notify(module: ModuleType) -> None:
            execute_module(module)
            if self in sys.meta_path:
                self._callback()

        spec.loader.exec_module = execute_and_notify  # type: ignore[method-assign]
        return spec


@contextmanager
def _install_isolation() -> Iterator[None]:
    with ExitStack() as stack:
        if "mlflow" in sys.modules:
            stack.enter_context(_patch_mlflow())
        else:
            hook = _ImportHook(lambda: stack.enter_context(_patch_mlflow()))
            sys.meta_path.insert(0, hook)
            stack.callback(sys.meta_path.remove, hook)
        yield


_ISOLATION = SharedContext(_install_isolation)
