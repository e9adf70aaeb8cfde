"""One MLflow experiment for each dataset and protocol, identified by its tags."""

from collections.abc import Mapping

from bench_core.digest import compute_digest
from bench_core.tracking.catalog import Catalog, ExperimentRecord
from bench_core.tracking.connection import Connection
from bench_core.tracking.store import get_workspace_lock

DATASET_TAG = "actionbench.dataset"
PROTOCOL_TAG = "actionbench.protocol"
_MAX_NAME_LENGTH = 200


def format_experiment_name(dataset: str, protocol: str) -> str:
    """Return a name without "/", because MLflow's UI shows only what follows the last one."""
    name = f"{dataset} | {protocol}".replace("/", "∕")
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    return f"{name[: _MAX_NAME_LENGTH - 10]}… {compute_digest(name)[:8]}"


def find_experiments(
    catalog: Catalog, dataset: str | None = None, protocol: str | None = None
) -> list[ExperimentRecord]:
    """Return our experiments. A name also matches itself with options or a subset."""
    return [
        experiment
        for experiment in catalog.list_experiments()
        if _matches_name(experiment.tags.get(DATASET_TAG), dataset)
        and _matches_name(experiment.tags.get(PROTOCOL_TAG), protocol)
    ]


def find_experiment_ids(catalog: Catalog, dataset: str, protocol: str) -> list[str]:
    """Return the ids of the experiments tagged with exactly `dataset` and `protocol`."""
    return [
        experiment.experiment_id
        for experiment in find_experiments(catalog, dataset, protocol)
        if (experiment.tags[DATASET_TAG], experiment.tags[PROTOCOL_TAG]) == (dataset, protocol)
    ]


def ensure_experiment(connection: Connection, name: str, tags: Mapping[str, str]) -> str:
    """Return the id of the active experiment `name`, which is created with `tags` if necessary."""
    workspace = connection.workspace
    with connection.open_client() as client, get_workspace_lock(workspace):
        experiment = client.get_experiment_by_name(name)
        if experiment and experiment.lifecycle_stage == "active":
            for key in tags.keys() - experiment.tags.keys():  # someone created it by hand
                client.set_experiment_tag(experiment.experiment_id, key, tags[key])
            return experiment.experiment_id
        if experiment:  # a deleted experiment still reserves its name
            deleted_id = experiment.experiment_id
            client.restore_experiment(deleted_id)
            client.rename_experiment(deleted_id, f"{name} ({deleted_id})")
            client.delete_experiment(deleted_id)
        artifact_location = None  # a server has its own artifact store
        if connection.uri.startswith("sqlite"):
            artifact_location = (workspace.artifacts / compute_digest(name)[:12]).as_uri()
        tags = {**tags, "mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(name, artifact_location, tags)


def _matches_name(name: str | None, requested: str | None) -> bool:
    if name is None or requested is None:
        return name is not None
    return name == requested or name.startswith((f"{requested} (", f"{requested}@"))
