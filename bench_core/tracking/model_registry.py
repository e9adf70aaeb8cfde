"""Logs a saved model as an MLflow pyfunc model, and adds it to the model registry."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from bench_core.errors import InputError
from bench_core.tracking import fields
from bench_core.tracking.tracker import Tracker

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.models import ModelSignature

EXPERIMENT_NAME = "actionbench models"
MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class PyfuncPackage:
    """What MLflow needs to load a model file, without a pickle."""

    content: bytes
    #: The module whose `_load_pyfunc(path, model_config)` loads `content`.
    loader_module: str
    #: The defaults of the keys that `mlflow.pyfunc.load_model(model_config=...)` may override.
    model_config: Mapping[str, Any]
    #: The shape and dtype of each input array; -1 is any size. A single input is unnamed.
    inputs: Mapping[str, tuple[tuple[int, ...], str]]
    #: A column of strings, followed by columns of floats.
    output_columns: Sequence[str]
    requirements: Sequence[str]


def validate_model_name(name: str) -> None:
    """Raise `InputError` unless `name` can be used in a "models:/NAME/VERSION" URI."""
    if len(name) > MAX_NAME_LENGTH or not re.fullmatch(r"\w([\w .-]*\w)?", name):
        raise InputError(
            f"invalid registered model name {name!r}: expected up to {MAX_NAME_LENGTH} letters, "
            "digits and underscores, with spaces, hyphens or periods between them"
        )


def register_model(
    tracker: Tracker,
    name: str,
    package: PyfuncPackage,
    params: Mapping[str, Any],
    metrics: Mapping[str, float],
) -> str:
    """Log the model in a new run, and return the URI of its new version under `name`."""
    with tracker.open_run(EXPERIMENT_NAME, name, params) as (client, run_id):
        from mlflow.entities import LoggedModelOutput

        experiment_id = client.get_run(run_id).info.experiment_id
        model_id = client.create_logged_model(
            experiment_id,
            name=name.replace(".", "-"),  # a logged model's name cannot contain a period
            source_run_id=run_id,
            params=fields.format_fields(params),
        ).model_id
        try:
            _upload_package(client, package, run_id, model_id)
            client.log_outputs(run_id, [LoggedModelOutput(model_id, step=0)])
            for key, value in metrics.items():
                client.log_metric(run_id, key, value, model_id=model_id)
            _ensure_registered_model(client, name)
            # MLflow would look up a "models:/" source in its global store, not in this client's.
            source = client.finalize_logged_model(model_id, "READY").artifact_location
            version = client.create_model_version(
                name, source, run_id, await_creation_for=0, model_id=model_id
            ).version
        except BaseException:
            client.delete_logged_model(model_id)
            raise
    return f"models:/{name}/{version}"


def _upload_package(
    client: "MlflowClient", package: PyfuncPackage, run_id: str, model_id: str
) -> None:
    from mlflow import pyfunc
    from mlflow.models import Model

    with TemporaryDirectory() as directory, warnings.catch_warnings():
        # An input example would be a frame of the user's recordings.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        model_file, model_directory = Path(directory, "model.abm"), Path(directory, "model")
        model_file.write_bytes(package.content)
        pyfunc.save_model(
            str(model_directory),
            loader_module=package.loader_module,
            data_path=str(model_file),
            mlflow_model=Model(run_id=run_id, model_id=model_id),
            signature=_build_signature(package),
            pip_requirements=list(package.requirements),
            model_config=dict(package.model_config),
        )
        client.log_model_artifacts(model_id, str(model_directory))


def _build_signature(package: PyfuncPackage) -> "ModelSignature":
    import numpy as np
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema, TensorSpec

    inputs = [
        TensorSpec(np.dtype(dtype), shape, name if len(package.inputs) > 1 else None)
        for name, (shape, dtype) in package.inputs.items()
    ]
    label_column, *class_columns = package.output_columns
    outputs = [ColSpec("string", label_column), *(ColSpec("double", c) for c in class_columns)]
    return ModelSignature(Schema(inputs), Schema(outputs))


def _ensure_registered_model(client: "MlflowClient", name: str) -> None:
    from mlflow.exceptions import MlflowException

    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
