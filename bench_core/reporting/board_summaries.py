"""Sentences that state what one leaderboard shows, and what it cannot show."""

from collections.abc import Mapping, Sequence

from bench_core.analysis.leaderboard import Leaderboard
from bench_core.analysis.paired_tests import MIN_SUBJECT_COUNT
from bench_core.errors import format_list
from bench_core.reporting.formats import (
    PRECOMPUTED_MARK,
    format_board_title,
    format_count,
    format_percent,
    join_names,
)
from bench_core.results import Result

PRECOMPUTED_NOTE = f"{PRECOMPUTED_MARK} marks precomputed results, which were not run here."
SYNTHETIC_CAUTION = "The clips are synthetic: these figures say nothing about real recordings."
_UNIT_REASONS = {
    "pair": "Each clip shows two people",
    "recording": "The data has no subject ids",
    "clip": "The data has no subject ids",
}


def describe_scope(board: Leaderboard) -> str:
    """Return the numbers of methods, classes, test clips, test subjects and splits."""
    counts = {
        "method": len(board.rows),
        "class": len(board.newest_result.classes),
        "test clip": board.rows[0].counts.clip_count,
        f"test {board.subject_unit}": len(board.subjects),
        "split": len(board.newest_result.splits),
    }
    return ", ".join(format_count(count, noun) for noun, count in counts.items())


def describe_finding(board: Leaderboard) -> str:
    """Return which method is best, and which differences from the reference are significant."""
    best, reference = board.rows[0], board.reference
    leaders = [row.label for row, rank in zip(board.rows, board.ranks, strict=True) if rank == 1]
    if len(board.rows) == 1:
        return f"{best.label} scores {best.accuracy:.1%}. No other method has run on these splits."
    if reference and board.baseline:
        opening = f"The baseline, {reference.label}, scores {reference.accuracy:.1%}."
    elif len(leaders) > 1:
        opening = f"{format_tie(leaders)} tie for the highest accuracy, {best.accuracy:.1%}."
    else:
        opening = f"The highest accuracy is {best.accuracy:.1%}, by {best.label}."
    if reference is None:
        return opening
    verdicts = {row.label: difference.verdict for row, difference in board.differences.items()}
    return f"{opening} {describe_verdicts(verdicts, reference.label)}"


def format_tie(labels: list[str]) -> str:
    return join_names(labels) if len(labels) <= 5 else format_list(labels, 4)


def describe_verdicts(verdicts: Mapping[str, str], reference: str, max_names: int = 4) -> str:
    """List the methods by their verdict against the method `reference`."""
    if set(verdicts.values()) <= {"unsettled"}:
        return f"No difference from {reference} is significant."
    headings = {
        "better": f"Significantly better than {reference}",
        "worse": f"Significantly worse than {reference}",
        "unsettled": "Unsettled",
    }
    return " ".join(
        f"{heading}: {format_list(labels, max_names)}."
        for verdict, heading in headings.items()
        if (labels := [label for label, each in verdicts.items() if each == verdict])
    )


def list_cautions(board: Leaderboard) -> list[str]:
    """Return what a reader must know before quoting the leaderboard."""
    cautions = list_test_set_cautions(board)
    if board.synthetic:
        cautions.append(SYNTHETIC_CAUTION)
    if board.reference is None:
        cautions.append(f"The baseline, {board.baseline}, has no run here, so nothing is paired.")
    elif len(board.rows) > 1 and len(board.subjects) < MIN_SUBJECT_COUNT:
        cautions.append(_describe_subject_shortage(board))
    return cautions + list_run_cautions([(row.label, row.result) for row in board.rows])


def list_test_set_cautions(board: Leaderboard) -> list[str]:
    """Return the cautions about the board's data and splits, which also hold across datasets."""
    result, unit = board.newest_result, board.subject_unit
    cautions = [_describe_mismatch(board), result.protocol_note]
    if unit in _UNIT_REASONS:
        opening = "The" if result.protocol_note else f"{_UNIT_REASONS[unit]}, so the"
        cautions.append(f"{opening} unit of the statistics is the {unit}.")
    if board.shares_subjects:
        cautions.append(f"Test {unit}s also train here, so the figures do not measure new people.")
    if classes := result.untrained_classes:
        cautions.append(
            "A split tests classes that it has no training clip of, and their clips count as "
            f"errors: {format_list(classes, 12)}."
        )
    if names := board.differing_content:
        cautions.append(
            "The precomputed results have the same clip ids, labels and splits, but the content "
            f"of their data differs from this copy's ({join_names(names)})."
        )
    return list(filter(None, cautions))


def list_run_cautions(runs: Sequence[tuple[str, Result]]) -> list[str]:
    """Return the cautions about imported and unconverged runs, given with their labels."""
    cautions = []
    if labels := dict.fromkeys(label for label, result in runs if result.imported):
        cautions.append(
            f"Trained elsewhere, so only the test clips were checked: {format_list(labels)}."
        )
    if labels := dict.fromkeys(label for label, result in runs if not result.converged):
        cautions.append(f"A solver stopped before converging in: {format_list(labels)}.")
    return cautions


def format_pooled_accuracy(result: Result) -> str:
    """Return the pooled accuracy in percent, or "" if it prints as the mean over splits does."""
    pooled = format_percent(result.pooled_accuracy or 0)
    return "" if pooled == format_percent(result.accuracy or 0) else pooled


def _describe_subject_shortage(board: Leaderboard) -> str:
    test_count, unit = len(board.subjects), board.subject_unit
    total_count = len({clip.subject for clip in board.newest_result.clips})
    problem = (
        f"With {format_count(test_count, f'test {unit}')}, no difference can be significant: even "
        f"a win on every one gives p = {2 ** (1 - test_count):.3g}."
    )
    if total_count < MIN_SUBJECT_COUNT:
        return f"{problem} That takes at least {MIN_SUBJECT_COUNT} {unit}s."
    return (
        f"{problem} The overall comparison pools datasets, and the protocol leave-one-subject-out "
        f"tests all {total_count}."
    )


def _describe_mismatch(board: Leaderboard) -> str:
    if board.mismatch is None:
        return ""
    other, mismatch = board.mismatch
    clip_lists = {
        "clips only here": mismatch.extra_clips,
        "clips only there": mismatch.missing_clips,
        "clips with another label or subject": mismatch.changed_clips,
    }
    sizes = " against ".join(_describe_splits(each.newest_result) for each in (board, other))
    aspects = {
        "skeletons": "the skeletons differ",
        "depth": "the depth files differ",
        "classes": "the lists of classes differ",
        "synthetic": "only one is synthetic",
        "splits": f"the splits differ ({sizes})",
    }
    reasons = [f"{kind}: {format_list(ids, 3)}" for kind, ids in clip_lists.items() if ids]
    reasons += [aspects[name] for name in mismatch.aspects]
    reasons += [f"{key} is {a} against {b}" for key, (a, b) in mismatch.options.items()]
    explanation = "; ".join(reasons) or "the names differ"
    return f"Not ranked with {format_board_title(other)}: {explanation}."


def _describe_splits(result: Result) -> str:
    if len(result.splits) > 1:
        return f"{len(result.splits)} splits"
    (split,) = result.splits
    return f"{len(split.train)} training and {len(split.test)} test clips"
