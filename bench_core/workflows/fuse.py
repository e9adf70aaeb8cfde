"""`fuse`: averages the class scores of logged runs by clip id, and logs the outcome as a run."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bench_core.errors import InputError, format_list, format_unknown_name
from bench_core.evaluation.fusion import estimate_score_scale, fuse_scores, get_fused_kind
from bench_core.reporting.score_file import SCORE_FILE, attach_scores
from bench_core.results import FULL_LENGTH, Result, ScoreKind, SplitInfo, TrialResult
from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker
from bench_core.workflows.import_predictions import log_imported_trials

#: What a fused run takes from its first member. The rest describes that member's own model.
_SHARED_FIELDS = (
    *("dataset", "protocol", "synthetic", "classes", "clips", "splits", "subject_unit"),
    *("population", "protocol_note", "excluded", "data_fingerprint", "joints"),
)
_SHARED_CONFIG_KEYS = ("dataset", "protocol", "subset", "only_classes")


def fuse_runs(
    references: Sequence[str],
    workspace: Workspace,
    dataset: str | None = None,
    protocol: str | None = None,
    weights: Sequence[float] | None = None,
    method: str | None = None,
) -> list[Result]:
    """Log the weighted mean of several runs' scores on full-length clips.

    Parameters
    ----------
    references : sequence of str
        Each member's run id or method name. Names are fused on every dataset and protocol that
        has a run for each of them.
    workspace : Workspace
    dataset, protocol : str, optional
        Consider only these runs.
    weights : sequence of float, optional
        One for each member; by default, equal.
    method : str, optional
        The new run's name; by default, the members' names joined by " + ".

    Returns
    -------
    list of Result
        The logged runs. They are marked as imported, because nothing verifies that the members
        and weights were chosen without the test clips.

    Raises
    ------
    InputError
        Before anything is logged, if a member is unknown, ambiguous, without scores, or tested on
        other clips.
    """
    if len(references) < 2:
        raise InputError(f"fuse needs at least 2 runs, got {len(references)}")
    weights = [1.0] * len(references) if weights is None else list(weights)
    is_valid = all(math.isfinite(weight) and weight >= 0 for weight in weights) and any(weights)
    if len(weights) != len(references) or not is_valid:
        raise InputError(
            f"weights must be {len(references)} numbers >= 0 and not all 0, got {weights}"
        )
    tracker = Tracker(workspace)
    finished = [result for result in tracker.list_results(dataset, protocol) if not result.error]
    groups = _select_members(finished, references)
    trials_by_group = [
        _fuse_trials([_load_scores(tracker, member) for member in members], weights)
        for members in groups
    ]
    return [
        log_imported_trials(tracker, _build_base_result(members, weights, method), trials)
        for members, trials in zip(groups, trials_by_group, strict=True)
    ]


def _select_members(results: Sequence[Result], references: Sequence[str]) -> list[list[Result]]:
    """Return the members of each fusion. `results` are ordered from oldest to newest."""
    by_id = {result.run_id: result for result in results}
    if all(reference in by_id for reference in references):
        return [[by_id[reference] for reference in references]]
    by_experiment = defaultdict(list)
    for result in results:
        by_experiment[result.dataset, result.protocol].append(result)
    names = {name for result in results for name in _get_references(result)}
    for reference in references:
        if reference not in names:
            methods = {result.method for result in results}
            raise InputError(format_unknown_name("finished run or method", reference, methods))
    groups = []
    for experiment_results in by_experiment.values():
        matches = [
            [result for result in experiment_results if reference in _get_references(result)]
            for reference in references
        ]
        if all(matches):
            groups.append(list(map(_select_newest, matches)))
    if not groups:
        raise InputError(f"no dataset and protocol has a run of each of {format_list(references)}")
    return groups


def _get_references(result: Result) -> set[str | None]:
    label = f"{result.method} (imported)" if result.imported else result.method
    return {result.run_id, result.method, label}


def _select_newest(results: Sequence[Result]) -> Result:
    """A later run of a method replaces an earlier one, but each import is a different model."""
    newest = results[-1]
    if len(results) > 1 and any(result.imported for result in results):
        raise InputError(
            f"{len(results)} runs on {newest.dataset}, {newest.protocol} are named "
            f"{newest.method!r}; give one of the ids {format_list(r.run_id for r in results)}"
        )
    return newest


def _load_scores(tracker: Tracker, result: Result) -> Result:
    content = tracker.read_artifact(result.run_id or "", SCORE_FILE)
    if content is None:
        remedy = "import a score for each class" if result.imported else "run it again"
        raise InputError(f"{_describe_run(result)} has no class scores; {remedy}")
    try:
        return attach_scores(result, content)
    except (ValueError, OSError) as error:
        raise InputError(f"{SCORE_FILE} of {_describe_run(result)} is damaged: {error}") from None


def _fuse_trials(members: Sequence[Result], weights: Sequence[float]) -> list[TrialResult]:
    base = members[0]
    seeds_by_member = [sorted({trial.seed for trial in member.outcomes}) for member in members]
    seeds = max(seeds_by_member, key=len)
    for member, member_seeds in zip(members, seeds_by_member, strict=True):
        _check_same_splits(base, member)
        if len(member_seeds) > 1 and member_seeds != seeds:
            raise InputError(
                f"{_describe_run(member)} has the seeds {format_list(member_seeds)}, but another "
                f"run has {format_list(seeds)}; each needs the same seeds, or only one"
            )
    aligned = [_align_scores(member, base) for member in members]
    trials = []
    for split in base.splits:
        for seed in seeds:
            scores, kinds = zip(
                *(
                    by_trial[split.name, seed if len(member_seeds) > 1 else member_seeds[0]]
                    for by_trial, member_seeds in zip(aligned, seeds_by_member, strict=True)
                ),
                strict=True,
            )
            fused = fuse_scores(scores, kinds, weights)
            trials.append(
                TrialResult(
                    split=split.name,
                    seed=seed,
                    predicted={FULL_LENGTH: fused.argmax(axis=1).tolist()},
                    scores=fused,
                    score_kind=get_fused_kind(kinds),
                )
            )
    return trials


def _check_same_splits(base: Result, member: Result) -> None:
    def describe_split(result: Result, split: SplitInfo) -> list[set[tuple[str, str]]]:
        clips = result.clips
        return [
            {(clips[index].id, result.classes[clips[index].label]) for index in indices}
            for indices in (split.train, split.test)
        ]

    member_splits = {split.name: split for split in member.splits}
    if set(member.classes) != set(base.classes):
        problem = "classes"
    elif member_splits.keys() != {split.name for split in base.splits}:
        problem = "splits"
    elif any(
        describe_split(base, split) != describe_split(member, member_splits[split.name])
        for split in base.splits
    ):
        problem = "training clips, test clips or labels"
    else:
        return
    raise InputError(f"{_describe_run(base)} and {_describe_run(member)} differ in their {problem}")


def _align_scores(
    member: Result, base: Result
) -> dict[tuple[str, int], tuple[np.ndarray, ScoreKind]]:
    """Return each (split, seed)'s scores and their kind, in the clip and class order of `base`."""
    columns = [member.classes.index(name) for name in base.classes]
    test_ids = {split.name: [base.clips[i].id for i in split.test] for split in base.splits}
    aligned = {}
    for trial, indices, _ in member.iter_predictions():
        assert trial.scores is not None and trial.score_kind is not None
        row_by_id = {member.clips[index].id: row for row, index in enumerate(indices)}
        scores = trial.scores[np.ix_([row_by_id[id_] for id_ in test_ids[trial.split]], columns)]
        # Imported margins are taken as logits. A learner's margins have an arbitrary scale.
        if not member.imported:
            scores = scores * estimate_score_scale(scores, trial.score_kind)
        aligned[trial.split, trial.seed] = scores, trial.score_kind
    return aligned


def _build_base_result(
    members: Sequence[Result], weights: Sequence[float], method: str | None
) -> Result:
    first, names = members[0], [member.method for member in members]
    default_name = " + ".join(names)
    if len(set(weights)) > 1:
        default_name += f" (weights={','.join(f'{weight:g}' for weight in weights)})"
    config = {key: value for key, value in first.config.items() if key in _SHARED_CONFIG_KEYS}
    return Result(
        method=method or default_name,
        config=config | {"members": names, "weights": list(weights)},
        depth_fingerprint=next(filter(None, (each.depth_fingerprint for each in members)), None),
        **{name: getattr(first, name) for name in _SHARED_FIELDS},
    )


def _describe_run(result: Result) -> str:
    return f"{result.method!r} (run {result.run_id})"
