"""Selects the predictions of a test condition, so that every statistic applies to it.

A condition is named `KIND` or `KIND:LEVEL`. Without a level, it is the mean over the levels.

=================  ==========================================================================
`PERTURBATION`     A perturbation of the test clips. The level is the severity.
`robustness`       Every perturbation. The level is the severity.
`learning-curve`   Fewer training subjects. The level is their number.
`early`            Prefixes of the test clips. The level is the percentage observed.
=================  ==========================================================================
"""

from collections.abc import Sequence

from bench_core.results import FULL_LENGTH, Result, TrialResult

ROBUSTNESS = "robustness"
LEARNING_CURVE = "learning-curve"
EARLY = "early"

type _Level = tuple[str, int]


def list_conditions(result: Result) -> list[str]:
    """Return the name of every condition that `result` was tested under."""
    return list(dict.fromkeys(name for level in _list_levels(result) for name in _get_names(level)))


def select_condition(results: Sequence[Result], condition: str) -> list[Result | None]:
    """Return a copy of each result whose whole-clip predictions are those of `condition`.

    A copy has one trial for each original trial and level. Only the levels that all tested results
    have are used, so that their means are comparable. A result without the condition gives None.
    """
    level_lists = [
        [level for level in _list_levels(result) if condition in _get_names(level)]
        for result in results
    ]
    tested_lists = [levels for levels in level_lists if levels] or [[]]
    shared_levels = sorted(set(tested_lists[0]).intersection(*tested_lists[1:]))
    return [
        _select_levels(result, shared_levels) if levels and shared_levels else None
        for result, levels in zip(results, level_lists, strict=True)
    ]


def _select_levels(result: Result, levels: Sequence[_Level]) -> Result:
    trials = []
    for trial in result.outcomes:
        predictions = _index_predictions(trial)
        for level in levels:
            update = {"predicted": {FULL_LENGTH: predictions[level]}}
            trials.append(
                trial.model_copy(update=update | {"perturbed": {}, "by_subject_count": {}})
            )
    return result.model_copy(update={"outcomes": trials})


def _list_levels(result: Result) -> list[_Level]:
    """Return the levels that every trial has."""
    first, *others = [_index_predictions(trial) for trial in result.outcomes] or [{}]
    return [level for level in first if all(level in other for other in others)]


def _index_predictions(trial: TrialResult) -> dict[_Level, list[int]]:
    kinds = trial.perturbed | {LEARNING_CURVE: trial.by_subject_count}
    if len(trial.predicted) > 1:
        kinds[EARLY] = trial.predicted
    return {(kind, n): values for kind, levels in kinds.items() for n, values in levels.items()}


def _get_names(level: _Level) -> list[str]:
    kind, number = level
    kinds = [kind] if kind in (EARLY, LEARNING_CURVE) else [ROBUSTNESS, kind]
    return [*kinds, *(f"{name}:{number}" for name in kinds)]
