"""`precompute`: exports finished runs as precomputed results."""

import logging
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from bench_core.analysis.comparable_runs import compute_test_set_key, merge_test_conditions
from bench_core.analysis.config_diff import get_base_name
from bench_core.config import Registry
from bench_core.config.jobs import Request, make_jobs
from bench_core.errors import InputError, format_list
from bench_core.results import Result
from bench_core.storage.precomputed import read_precomputed, write_precomputed
from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker

logger = logging.getLogger(__name__)


def split_request(request: Request, datasets: Sequence[str], registry: Registry) -> list[Request]:
    """Return a request for each dataset, so that each is exported as soon as it has finished.

    Named methods stay in one request, which skips the datasets that they cannot apply to.
    """
    if not datasets and not request.methods:
        jobs = make_jobs(registry, request)
        datasets = list(dict.fromkeys(get_base_name(job.source.name) for job in jobs))
    return [replace(request, dataset=dataset) for dataset in datasets] or [request]


def find_finished_runs(request: Request, registry: Registry, workspace: Workspace) -> list[Result]:
    """Return the workspace's finished runs for `request`, oldest first, without running anything.

    Runs on other clips or splits than the newest one of their dataset and protocol are omitted.
    """
    tracker, results = Tracker(workspace), []
    for job in make_jobs(registry, request):
        methods = {method.name for method in job.methods}
        runs = [
            run
            for run in tracker.list_results(job.source.name, job.protocol_name)
            if (run.dataset, run.protocol) == (job.source.name, job.protocol_name)
            and run.method in methods
            and run.outcomes
            and not run.imported
        ]
        keys = [compute_test_set_key(run) for run in runs]
        results += [run for run, key in zip(runs, keys, strict=True) if key == keys[-1]]
    return results


def load_run(reference: str, workspace: Workspace) -> Result:
    """Return the run with the id `reference`, or the one in the `result.json` at that path."""
    path = Path(reference).expanduser()
    if path.suffix != ".json":
        return Tracker(workspace).get(reference)
    try:
        return Result.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError.at(path, None, f"cannot be read: {error.strerror}") from None
    except ValidationError:
        raise InputError.at(path, None, "is not a run's result.json") from None


def check_same_test_sets(results: Sequence[Result], directory: Path) -> None:
    """Refuse a result whose export would invalidate the other results under `directory`."""
    stored = {(each.dataset, each.protocol): each for each in read_precomputed(directory)}
    for result in results:
        other = stored.setdefault((result.dataset, result.protocol), result)
        if compute_test_set_key(other) != compute_test_set_key(result):
            raise InputError(
                f"the run of {result.method} has other clips, labels or splits than the results "
                f"for {result.dataset}, {result.protocol} in {directory}"
            )


def export_results(results: Sequence[Result], directory: Path) -> None:
    """Write each finished result under `directory`.

    If the predictions are unchanged, the stored perturbations and learning curve are kept.
    """
    stored = {_get_key(result): result for result in read_precomputed(directory)}
    for result in results:
        if not result.outcomes:
            continue
        key = _get_key(result)
        stored[key] = merge_test_conditions(stored[key], result) if key in stored else result
        if deleted_paths := write_precomputed(stored[key], directory):
            names = format_list((path.stem for path in deleted_paths), 12)
            logger.warning(f"the clips or splits of {result.dataset} changed; deleted: {names}")


def _get_key(result: Result) -> Hashable:
    return result.dataset, result.protocol, result.method, compute_test_set_key(result)
