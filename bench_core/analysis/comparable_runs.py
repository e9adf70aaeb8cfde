"""Groups the runs that may be ranked together: those on the same data, clips and splits."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from bench_core.analysis.config_diff import find_differing_keys, get_option_texts
from bench_core.analysis.versions import PRECOMPUTED_VERSION, get_version
from bench_core.results import FULL_LENGTH, Result


@dataclass(frozen=True)
class GroupMismatch:
    """Why a group of runs cannot be ranked with another of the same dataset and protocol."""

    extra_clips: list[str]
    missing_clips: list[str]
    #: Clips whose label or subject differs.
    changed_clips: list[str]
    #: Any of "skeletons", "depth", "classes", "synthetic" and "splits".
    aspects: list[str]
    #: Dataset and protocol options, with this group's value and the other's.
    options: dict[str, tuple[str, str]]


def group_comparable_runs(results: Iterable[Result]) -> list[list[Result]]:
    """Return the finished runs in groups, each oldest first.

    Of runs with the same name and options, the newest is kept. If the depth files differ, a run
    that read none belongs to every group. So does a precomputed result if the content differs.
    """
    runs_by_test_set = defaultdict(list)
    for result in sorted(results, key=get_age_key):
        if result.outcomes:
            names = result.dataset, result.protocol, result.synthetic
            runs_by_test_set[names, compute_test_set_key(result)].append(result)
    groups = []
    for runs in runs_by_test_set.values():
        precomputed_runs = [run for run in runs if run.precomputed]
        for local_runs in _split_by_content([run for run in runs if not run.precomputed]) or [[]]:
            groups.append(_keep_newest([*precomputed_runs, *local_runs]))
    return sorted(groups, key=lambda g: (g[0].synthetic, g[0].dataset, g[0].protocol, -len(g)))


def find_current_failures(results: Iterable[Result]) -> list[Result]:
    """Return the failed runs that no later run of the same configuration has replaced."""
    newest_runs = {
        (run.dataset, run.protocol, run.config.get("early"), run.method, _get_options_key(run)): run
        for run in sorted(results, key=get_age_key)
    }
    return [result for result in newest_runs.values() if not result.outcomes]


def find_group_mismatch(group: Sequence[Result], other_group: Sequence[Result]) -> GroupMismatch:
    """Return what differs between two groups from `group_comparable_runs`."""
    first, second = max(group, key=get_age_key), max(other_group, key=get_age_key)
    clips, other_clips = _index_clips(first), _index_clips(second)
    depths = [{run.depth_fingerprint for run in runs} - {None} for runs in (group, other_group)]
    aspects = {
        "skeletons": first.data_fingerprint != second.data_fingerprint,
        "depth": all(depths) and depths[0] != depths[1],
        "classes": first.classes != second.classes,
        "synthetic": first.synthetic != second.synthetic,
        "splits": _digest_splits(first) != _digest_splits(second),
    }
    options, other_options = get_option_texts(first.config), get_option_texts(second.config)
    return GroupMismatch(
        extra_clips=sorted(clips.keys() - other_clips.keys()),
        missing_clips=sorted(other_clips.keys() - clips.keys()),
        changed_clips=[name for name, clip in clips.items() if other_clips.get(name, clip) != clip],
        aspects=[name for name, differs in aspects.items() if differs and clips == other_clips],
        options={
            key: (options[key], other_options[key])
            for key in find_differing_keys([options, other_options])
            if key.startswith(("dataset.", "protocol."))
        },
    )


def compute_test_set_key(result: Result) -> Hashable:
    """Return a key that is equal for results with the same classes, clips, labels and splits."""
    return tuple(result.classes), frozenset(_index_clips(result).items()), _digest_splits(result)


def have_equal_predictions(first: Result, second: Result) -> bool:
    """Return whether two results predict the same on clean, whole clips, trial by trial."""
    return [trial.predicted[FULL_LENGTH] for trial in first.outcomes] == [
        trial.predicted[FULL_LENGTH] for trial in second.outcomes
    ]


def merge_test_conditions(older: Result, newer: Result) -> Result:
    """Return `newer`, with the test conditions that only `older` has if it is the same model.

    Both must have the same test set. They count as one model if their predictions are equal.
    """
    if not have_equal_predictions(older, newer):
        return newer
    trials = [
        trial.model_copy(
            update={
                name: getattr(older_trial, name) | getattr(trial, name)
                for name in ("predicted", "perturbed", "by_subject_count")
            }
        )
        for older_trial, trial in zip(older.outcomes, newer.outcomes, strict=True)
    ]
    perturbations = older.perturbations | newer.perturbations
    return newer.model_copy(update={"outcomes": trials, "perturbations": perturbations})


def get_age_key(result: Result) -> tuple[bool, int]:
    """Return a key that sorts results oldest first. Precomputed ones precede all local runs."""
    return not result.precomputed, result.logged_at or 0


def _split_by_content(runs: Sequence[Result]) -> list[list[Result]]:
    runs_by_skeletons = defaultdict(list)
    for run in runs:
        runs_by_skeletons[run.data_fingerprint].append(run)
    groups = []
    for candidates in runs_by_skeletons.values():
        depths = dict.fromkeys(run.depth_fingerprint for run in candidates if run.depth_fingerprint)
        for depth in depths or [None]:
            groups.append([run for run in candidates if run.depth_fingerprint in (None, depth)])
    return groups


def _keep_newest(runs: Iterable[Result]) -> list[Result]:
    """Return the last run of each configuration, with the test conditions of its equal runs."""
    newest_runs: dict[Hashable, Result] = {}
    for run in runs:
        version = get_version(run)
        # Editing a plugin replaces its runs. Another import or the precomputed model is no edit.
        is_distinct = run.imported or version == PRECOMPUTED_VERSION
        key = run.method, run.imported, _get_options_key(run), is_distinct and version
        older = newest_runs.pop(key, None)
        newest_runs[key] = merge_test_conditions(older, run) if older else run
    return list(newest_runs.values())


def _get_options_key(result: Result) -> Hashable:
    options = get_option_texts(result.config)
    if result.method_fingerprint == PRECOMPUTED_VERSION:
        return options.get("seeds")
    return frozenset(options.items())


def _index_clips(result: Result) -> dict[str, tuple[str, str]]:
    return {clip.id: (result.classes[clip.label], clip.subject) for clip in result.clips}


def _digest_splits(result: Result) -> tuple[bytes, ...]:
    """Return a digest of each split that ignores its name, and the order of clips and splits."""
    ranks = np.argsort(np.argsort([clip.id for clip in result.clips]))
    digests = []
    for split in result.splits:
        membership = np.zeros(len(ranks), dtype=np.uint8)
        membership[ranks[split.train]] += 1
        membership[ranks[split.test]] += 2
        digests.append(sha256(membership.tobytes()).digest())
    return tuple(sorted(digests))
