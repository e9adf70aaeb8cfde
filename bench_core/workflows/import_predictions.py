"""`import`: turns a table of predictions from a model trained elsewhere into a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bench_core.config import Registry
from bench_core.config.jobs import get_prefixed_options, make_job
from bench_core.config.sources import find_source
from bench_core.digest import compute_bytes_digest, compute_digest
from bench_core.errors import InputError
from bench_core.evaluation.preparation import prepare_jobs
from bench_core.evaluation.result_builder import build_base_result
from bench_core.reporting.artifacts import build_run_artifacts
from bench_core.results import Result, TrialResult
from bench_core.storage.cache import Cache
from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker
from bench_core.workflows.pool import start_pool
from bench_core.workflows.prediction_file import ClassOrder, read_trials


def load_base_result(
    registry: Registry,
    workspace: Workspace,
    dataset: str,
    protocol: str | None,
    data: Path | None,
    subset: str | None,
    settings: Mapping[str, Any],
) -> Result:
    """Return a result with the clips and splits of `protocol`, and no trials.

    The parameters are the options of `actionbench import`.
    """
    for key in settings:
        if not key.startswith(("dataset.", "protocol.")):
            raise InputError(f"import can set only dataset.OPTION and protocol.OPTION, got {key!r}")
    source = find_source(registry, dataset, data, subset, get_prefixed_options("dataset", settings))
    job = make_job(registry, source, protocol, settings)
    with start_pool(registry, jobs=0) as pool:
        (prepared,) = prepare_jobs(registry, [job], Cache(workspace.cache), pool)
    return build_base_result(prepared)


def build_template(base: Result) -> pd.DataFrame:
    """Return the training and test clips of every split, with an empty `predicted` column."""
    rows = [
        (split.name, subset, clip.id, clip.subject, base.classes[clip.label], "")
        for split in base.splits
        for subset, indices in (("train", split.train), ("test", split.test))
        for clip in (base.clips[index] for index in indices)
    ]
    return pd.DataFrame(rows, columns=["split", "side", "clip", "subject", "label", "predicted"])


def import_predictions(
    path: Path,
    base: Result,
    workspace: Workspace,
    method: str | None = None,
    first_class: int | None = None,
    class_order: ClassOrder | None = None,
) -> Result:
    """Log the predictions in `path` as a run named `method`, by default after the file.

    See `prediction_file.read_trials` for the other parameters. Importing the same content under
    the same name again returns the first run.
    """
    trials = read_trials(path, base, first_class, class_order)
    named = base.model_copy(update={"method": method or path.stem})
    return log_imported_trials(Tracker(workspace), named, trials)


def log_imported_trials(tracker: Tracker, base: Result, trials: list[TrialResult]) -> Result:
    """Log `base` with `trials`, identified by their content, unless that run exists already."""
    predictions = [(trial.split, trial.seed, trial.predicted) for trial in trials]
    score_digests = [
        compute_bytes_digest(trial.scores.tobytes()) for trial in trials if trial.scores is not None
    ]
    update = {
        "imported": True,
        "outcomes": trials,
        "method_fingerprint": compute_digest(predictions, score_digests),
        # `Result.key` covers this, and of the trials only the predicted classes.
        "code_fingerprint": compute_digest(score_digests) if score_digests else "",
    }
    result = base.model_copy(update=update)
    with tracker.acquire_lock():
        return tracker.find_run(result) or tracker.log_result(result, build_run_artifacts(result))
