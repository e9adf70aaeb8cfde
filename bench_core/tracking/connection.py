"""Selects the MLflow store of a workspace, and turns MLflow's errors into `TrackingError`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from bench_core.errors import InputError, redact_credentials
from bench_core.storage.workspace import Workspace
from bench_core.tracking.settings import MLFLOW_SETTINGS
from bench_core.tracking.store import open_store

if TYPE_CHECKING:
    from mlflow import MlflowClient


class TrackingError(InputError):
    """The MLflow store could not be read or written."""


def get_server_uri(workspace: Workspace) -> str | None:
    """Return `$MLFLOW_TRACKING_URI`, or None if runs belong in the store of `workspace`.

    `mlflow.set_tracking_uri` also sets that variable. It configures the caller's own MLflow
    session, so an explicit workspace takes precedence over it.
    """
    uri = os.environ.get("MLFLOW_TRACKING_URI") or None
    session = sys.modules.get("mlflow.tracking._tracking_service.utils")
    is_session_uri = session is not None and session._tracking_uri == uri
    return None if is_session_uri and workspace.is_explicit else uri


class Connection:
    """A lazily created MLflow client.

    Parameters
    ----------
    workspace : Workspace
    server_uri : str or None
        The tracking URI; None selects the store of `workspace`.
    """

    def __init__(self, workspace: Workspace, server_uri: str | None) -> None:
        self.workspace = workspace
        self.server_uri = server_uri

    @cached_property
    def uri(self) -> str:
        """The tracking URI. The workspace's store is created or migrated if necessary."""
        with self.translate_errors():
            return self.server_uri or open_store(self.workspace)

    @contextmanager
    def open_client(self) -> Iterator["MlflowClient"]:
        """Yield the client. Errors inside the block are raised as `TrackingError`."""
        with self.translate_errors(), MLFLOW_SETTINGS:
            yield self._client

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise SQL, HTTP and file errors as `TrackingError`, without the URI's credentials."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            location = self.server_uri or self.workspace.database
            message = f"MLflow at {location} failed: {type(error).__name__}: {error}"
            raise TrackingError(redact_credentials(message)) from None

    @cached_property
    def _client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        return MlflowClient(tracking_uri=self.uri, registry_uri=self.uri)
