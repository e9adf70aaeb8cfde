"""The columns of MLflow's runs table, which by default has no metric, and links to that table."""

import json
from collections.abc import Sequence
from urllib.parse import urlencode

_VIEW_ID = "accuracy"
_COLUMN_WIDTHS = {
    "attributes.`Dataset`": 250,
    "params.`protocol`": 170,
    "metrics.`accuracy`": 100,
    "metrics.`macro_f1`": 100,
    "metrics.`seconds`": 90,
}
#: In the format of the UI's saved views and of its state in the browser's local storage.
VIEW_STATE = {
    "selectedColumns": list(_COLUMN_WIDTHS),
    "columnOrder": ["attributes.`Run Name`", "runDateAndNestInfo", *_COLUMN_WIDTHS, "duration"],
    "columnWidths": _COLUMN_WIDTHS,
    "orderByKey": "metrics.`accuracy`",
    "orderByAsc": False,
}


def build_view_tags() -> dict[str, str]:
    """Return the experiment tag that adds `VIEW_STATE` to the UI's saved views."""
    view = {"name": "Accuracy", "createdAt": 0, "state": json.dumps(VIEW_STATE)}
    return {f"mlflow.sharedViewState.{_VIEW_ID}": json.dumps(view)}


def format_runs_route(experiment_ids: Sequence[str], *, use_saved_view: bool) -> str:
    """Return the URL fragment of one table with the runs of all `experiment_ids`."""
    query = {"workflowType": "machine_learning"}  # without it, MLflow shows its tracing page
    if not experiment_ids:
        return f"#/experiments?{urlencode(query)}"
    if use_saved_view:
        query["viewStateShareKey"] = _VIEW_ID
    if len(experiment_ids) == 1:
        return f"#/experiments/{experiment_ids[0]}/runs?{urlencode(query)}"
    query["experiments"] = json.dumps(sorted(experiment_ids), separators=(",", ":"))
    return f"#/compare-experiments/s?{urlencode(query)}"
