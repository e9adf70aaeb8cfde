"""Sentences that state what the comparison across datasets shows, and what it cannot show."""

from math import isnan

from bench_core.analysis.intervals import ALPHA
from bench_core.analysis.overall import OverallComparison, OverallRow
from bench_core.analysis.paired_tests import MIN_SUBJECT_COUNT
from bench_core.analysis.ranks import Ranking
from bench_core.errors import format_list
from bench_core.reporting import board_summaries
from bench_core.reporting.formats import (
    format_board_names,
    format_board_title,
    format_count,
    format_p_clause,
    format_percent,
    format_subject_counts,
)

WEIGHTING_NOTE = (
    "Each pair of methods is compared on the datasets that it shares. Every dataset has the same "
    "weight, and a person who is tested under several protocols or variants counts once. A verdict "
    "is about these trained models on new people recorded as in these datasets, not about new "
    "datasets."
)
_OMISSION_REASONS = {
    "synthetic": "Left out, because synthetic data is not pooled with real data",
    "tuning": "Left out, because methods are tuned on the validation protocol",
    "baseline": "Left out, because the baseline has no run there",
}


def describe_scope(overall: OverallComparison) -> str:
    """Return the numbers of methods, datasets, test subjects and significant pairs."""
    methods = format_count(len(overall.rows), "method")
    datasets = format_count(overall.dataset_count, "dataset")
    scope = f"{methods} on {datasets}, with {format_subject_counts(overall.count_subjects())}."
    if not overall.differences:
        return scope
    count = sum(each.verdict != "unsettled" for each in overall.differences.values())
    pairs = format_count(len(overall.differences), "pair")
    return f"{scope} Significant at a family-wise {ALPHA:.0%}: {count:,} of {pairs} of methods."


def describe_finding(overall: OverallComparison) -> str:
    """Return which method is best overall, and whether its lead is significant."""
    if overall.baseline is not None:
        return describe_standing(overall, overall.reference)
    best, *others = overall.rows
    accuracy = f"a mean accuracy of {overall.compute_mean_accuracy(best):.1%}"
    differences = {row: each for row in others if (each := overall.get_difference(best, row))}
    if not differences:
        return f"{best.label} has {accuracy}. No other method has run on the same test sets."
    leaders = [row.label for row in overall.rows if row.is_ranked and row.rank == 1]
    runner_up, lead = next(iter(differences.items()))
    if len(leaders) > 1:
        finding = f"{board_summaries.format_tie(leaders)} tie for first overall"
        is_equal = lead.estimate.value == 0
        finding += f", with {accuracy}." if is_equal else ": they lead on different datasets."
    elif runner_up.is_ranked:
        finding = (
            f"{best.label} is first overall, with {accuracy}. Its lead of "
            f"{format_percent(lead.estimate.value)} points over {runner_up.label} is "
            f"{'significant' if lead.verdict == 'better' else 'not significant'} "
            f"(corrected {format_p_clause(lead.corrected_p)})."
        )
    else:
        finding = f"Only {best.label} has run on more than half of the datasets, with {accuracy}."
    if len(differences) > 1:
        count = sum(each.verdict == "better" for each in differences.values())
        quantity = "all" if count == len(differences) else f"{count or 'none'} of the"
        finding += f" {best.label} is significantly better than {quantity} "
        finding += f"{len(differences)} other methods."
    if ahead := [row.label for row, each in differences.items() if each.estimate.value < 0]:
        finding += f" More accurate on the datasets that they share with it: {format_list(ahead)}."
    return finding


def describe_standing(overall: OverallComparison, row: OverallRow) -> str:
    """Return the rank of `row`, and every other method's verdict against it."""
    ranked_rows = [each for each in overall.rows if each.is_ranked or each is row]
    is_tied = row.is_ranked and sum(each.rank == row.rank for each in ranked_rows) > 1
    standing = f"{row.label} {'ties for' if is_tied else 'has'} rank {row.rank} of "
    standing += f"{len(ranked_rows)} on {format_count(overall.count_datasets(row), 'dataset')}"
    if not isnan(accuracy := overall.compute_mean_accuracy(row)):
        standing += f", with a mean accuracy of {accuracy:.1%}"
    verdicts = {
        other.label: difference.verdict
        for other in overall.rows
        if (difference := overall.get_difference(other, row))
    }
    if not verdicts:
        return f"{standing}. No other method has run on the same test sets."
    return f"{standing}. {board_summaries.describe_verdicts(verdicts, row.label, 6)}"


def list_cautions(overall: OverallComparison) -> list[str]:
    """Return what a reader must know before quoting the overall comparison."""
    cautions = []
    if overall.synthetic:
        cautions.append(board_summaries.SYNTHETIC_CAUTION)
    if overall.differences and sum(overall.count_subjects().values()) < MIN_SUBJECT_COUNT:
        cautions.append(
            f"No difference can be significant with under {MIN_SUBJECT_COUNT} subjects."
        )
    for board, name in format_board_names(overall.boards).items():
        if notes := board_summaries.list_test_set_cautions(board):
            cautions.append(f"{name}: {' '.join(notes)}")
    for reason, sentence in _OMISSION_REASONS.items():
        boards = [board for board, each in overall.omitted_boards.items() if each == reason]
        if boards:
            cautions.append(f"{sentence}: {'; '.join(map(format_board_title, boards))}.")
    methods = [row.method for row in overall.rows]
    if labels := [row.label for row in overall.rows if methods.count(row.method) > 1]:
        cautions.append(
            "Runs with one name but different options, code or imported predictions are separate "
            f"methods: {format_list(labels, 12)}."
        )
    if labels := [
        row.label
        for row in overall.rows
        if len(row.runs) > 1 and all(run.result.imported for run in row.runs.values())
    ]:
        cautions.append(f"Imports are joined across datasets by name: {format_list(labels)}.")
    runs = [(row.label, run.result) for row in overall.rows for run in row.runs.values()]
    return cautions + board_summaries.list_run_cautions(runs)


def describe_rank_finding(ranking: Ranking) -> str:
    """Return the best mean rank, with the results of Friedman's and Nemenyi's tests."""
    best_rank = ranking.mean_ranks[0]
    pairs = zip(ranking.rows, ranking.mean_ranks, strict=True)
    leaders = board_summaries.format_tie([row.label for row, rank in pairs if rank == best_rank])
    finding = (
        f"The lowest mean rank is {best_rank:.2f}, by {leaders}. With the dataset as the unit, the "
        f"ranks {'differ' if ranking.p <= ALPHA else 'do not differ'} significantly "
        f"(Friedman permutation test, {format_p_clause(ranking.p)})."
    )
    if ranking.p > ALPHA:
        return finding
    if ranking.mean_ranks[-1] - best_rank < ranking.critical_difference - 1e-9:
        return f"{finding} The post-hoc test cannot attribute that to any one pair."
    distance = f"{ranking.critical_difference:.2f}"
    return f"{finding} Two methods differ if their mean ranks are {distance} or more apart."
