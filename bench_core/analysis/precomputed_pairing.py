"""Pairs precomputed results with the local runs that have the same clips, labels and splits."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from bench_core.analysis.comparable_runs import compute_test_set_key, have_equal_predictions
from bench_core.analysis.config_diff import get_base_name
from bench_core.analysis.versions import PRECOMPUTED_VERSION
from bench_core.results import Result


def pair_precomputed(local_runs: Sequence[Result], precomputed: Sequence[Result]) -> list[Result]:
    """Return `precomputed` and `local_runs` as one list that is ready for grouping.

    A precomputed result takes the dataset and protocol names of the local runs on its test set.
    A local version of a method counts as the precomputed model if it has the same fingerprint, or
    the same predictions wherever both ran. Any other version remains a separate method.
    """
    local_by_test_set: dict[Hashable, list[Result]] = defaultdict(list)
    for run in local_runs:
        if run.outcomes:
            local_by_test_set[compute_test_set_key(run)].append(run)
    paired_results = []
    agreements = defaultdict(list)
    for result in precomputed:
        candidates = local_by_test_set[compute_test_set_key(result)]
        matches = [run for run in candidates if _is_same_dataset(run, result)]
        for run in matches:
            if run.method == result.method and len(run.outcomes) == len(result.outcomes):
                agreements[_get_model_key(run)].append(have_equal_predictions(run, result))
        names = dict.fromkeys((run.dataset, run.protocol) for run in matches)
        for dataset, protocol in names or [(result.dataset, result.protocol)]:
            renamed = result.model_copy(update={"dataset": dataset, "protocol": protocol})
            paired_results.append(_mark_precomputed_version(renamed))
    model_keys = {key for key, is_equal in agreements.items() if all(is_equal)}
    model_keys |= {_get_model_key(result) for result in precomputed if result.method_fingerprint}
    return paired_results + [
        _mark_precomputed_version(run) if _get_model_key(run) in model_keys else run
        for run in local_runs
    ]


def _is_same_dataset(first: Result, second: Result) -> bool:
    """Return whether the name, the content or the people match, as clip ids may coincide."""
    return (
        get_base_name(first.dataset) == get_base_name(second.dataset)
        or first.data_fingerprint == second.data_fingerprint
        or first.population == second.population != ""
    )


def _get_model_key(result: Result) -> Hashable:
    return result.method, result.imported, result.method_fingerprint or result.code_fingerprint


def _mark_precomputed_version(result: Result) -> Result:
    return result.model_copy(update={"method_fingerprint": PRECOMPUTED_VERSION})
