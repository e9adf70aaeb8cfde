"""`compare`: loads recorded and precomputed runs and compares them, without running anything."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench_core.analysis.comparison import Comparison
from bench_core.analysis.config_diff import get_base_name
from bench_core.analysis.frames import build_pair_frame, build_run_frame
from bench_core.analysis.precomputed_pairing import pair_precomputed
from bench_core.config import Registry, load_registry
from bench_core.errors import InputError, format_unknown_name
from bench_core.results import Result
from bench_core.storage.precomputed import read_precomputed
from bench_core.storage.workspace import Workspace


@dataclass(frozen=True)
class Selection:
    """Which runs to compare, and how. The fields are the parameters of `compare`."""

    dataset: str | None = None
    protocol: str | None = None
    methods: str | Sequence[str] = ()
    baseline: str | None = None
    precomputed: bool = False
    condition: str | None = None


def compare(
    dataset: str | None = None,
    protocol: str | None = None,
    methods: str | Sequence[str] = (),
    *,
    baseline: str | None = None,
    overall: bool = False,
    precomputed: bool = False,
    condition: str | None = None,
    registry: str | Path | None = None,
    workspace: str | Path | None = None,
) -> pd.DataFrame:
    """Compare the recorded runs, with intervals and paired tests over test subjects.

    Parameters
    ----------
    dataset, protocol : str, optional
        Only the runs with this name, or with a variant of it.
    methods : str or sequence of str, optional
        Only these methods and their variants.
    baseline : str, optional
        A method, chosen in advance, to test the others against. By default it is the best one.
    overall : bool
        Test each pair of methods once, over all the datasets that it shares.
    precomputed : bool
        Add the results that ship with the installed plugins.
    condition : str, optional
        Compare the accuracies under a test condition: "robustness", a perturbation's name,
        "learning-curve" or "early", optionally followed by ":LEVEL".
    registry, workspace : str or Path, optional
        As for `run`.

    Returns
    -------
    DataFrame
        A row for each run; rows are comparable only within one `dataset`, `protocol` and `group`.
        With `overall`, a row for each pair of methods. Accuracies and differences are fractions.

    Raises
    ------
    InputError
        If there are no runs, or a name matches none.
    """
    selection = Selection(dataset, protocol, methods, baseline, precomputed, condition)
    comparison = load_comparison(selection, load_registry(registry), Workspace.from_path(workspace))
    return build_pair_frame(comparison.overall) if overall else build_run_frame(comparison)


def load_comparison(selection: Selection, registry: Registry, workspace: Workspace) -> Comparison:
    """Return the comparison of the runs that `selection` describes."""
    from bench_core.tracking import Tracker

    tracker = Tracker(workspace)
    # If nothing matches, the other runs supply the names to suggest.
    results = tracker.list_results(selection.dataset, selection.protocol) or tracker.list_results()
    if selection.precomputed:
        if not (precomputed := load_precomputed(registry)):
            raise InputError("no installed plugin has precomputed results")
        results = pair_precomputed(results, precomputed)
    if not results:
        raise InputError(
            "there are no runs to compare yet; make some with `actionbench run`, or add "
            "--precomputed to see the built-in methods' results"
        )
    selected = _filter_results(results, selection)
    comparison = Comparison.from_results(selected, registry.published, selection.baseline)
    return comparison.select_condition(selection.condition) if selection.condition else comparison


def compare_with_precomputed(results: Sequence[Result], registry: Registry) -> Comparison:
    """Compare `results` with the precomputed results for their datasets and protocols."""
    names = {(result.dataset, result.protocol) for result in results}
    paired_results = pair_precomputed(results, load_precomputed(registry))
    selected = [each for each in paired_results if (each.dataset, each.protocol) in names]
    return Comparison.from_results(selected, registry.published)


def load_precomputed(registry: Registry) -> list[Result]:
    """Return the results in the directories that the installed plugins register."""
    directories = registry.plugins.precomputed_directories
    return [result for directory in directories for result in read_precomputed(directory)]


def _filter_results(results: list[Result], selection: Selection) -> list[Result]:
    """Keep the requested names. A base name also matches its variants and subsets."""
    methods = {selection.methods} if isinstance(selection.methods, str) else set(selection.methods)
    if methods and (baseline := selection.baseline):
        # The baseline may be a label, which appends options or a version to the method's name.
        is_method = any(result.method == baseline for result in results)
        methods.add(baseline if is_method else get_base_name(baseline).partition(" #")[0])
    requested_names = {
        "dataset": {selection.dataset} if selection.dataset else set(),
        "protocol": {selection.protocol} if selection.protocol else set(),
        "method": methods,
    }
    for field, requested in requested_names.items():
        name_sets = [{name := getattr(result, field), get_base_name(name)} for result in results]
        recorded = set().union(*name_sets)
        for name in sorted(requested - recorded):
            raise InputError(f"no runs match: {format_unknown_name(field, name, recorded)}")
        if requested:
            results = [r for r, names in zip(results, name_sets, strict=True) if names & requested]
    return results
