"""The sections that compare methods across datasets."""

from collections.abc import Sequence

import pandas as pd

from bench_core.analysis.overall import OverallComparison, OverallRow
from bench_core.analysis.ranks import Ranking
from bench_core.errors import format_list
from bench_core.reporting import board_summaries, overall_summaries
from bench_core.reporting.content import (
    IntervalPlot,
    Section,
    Table,
    build_frame,
    format_difference_cells,
)
from bench_core.reporting.formats import (
    MISSING_MARK,
    format_board_names,
    format_board_title,
    format_count,
    format_estimate,
    format_method,
    format_percent,
    join_names,
)


def build_overall_section(overall: OverallComparison) -> Section:
    """Return the ranked verdicts, the accuracy on each dataset, and the closest pair's forest."""
    tables = {
        "overall": _build_verdict_table(overall, overall.reference),
        "datasets": _build_accuracy_table(overall),
    }
    if paired_rows := list_paired_rows(overall):
        tables["forest"] = build_forest_table(overall, paired_rows[0], overall.reference)
    return Section(
        _format_title(overall),
        overall_summaries.describe_scope(overall),
        overall_summaries.describe_finding(overall),
        overall_summaries.list_cautions(overall),
        tables,
    )


def build_standing_section(overall: OverallComparison, rows: Sequence[OverallRow]) -> Section:
    """Return a short section on how `rows` rank. With one row, the table is paired with it."""
    is_few = len(rows) <= 3
    findings = [overall_summaries.describe_standing(overall, row) for row in rows if is_few]
    reference = rows[0] if len(rows) == 1 else overall.reference
    return Section(
        _format_title(overall),
        overall_summaries.describe_scope(overall),
        " ".join(findings) or overall_summaries.describe_finding(overall),
        overall_summaries.list_cautions(overall),
        {"overall": _build_verdict_table(overall, reference)},
    )


def list_paired_rows(overall: OverallComparison) -> list[OverallRow]:
    """Return the methods that share a test set with the reference, best first."""
    return [row for row in overall.rows if overall.get_difference(row, overall.reference)]


def build_forest_table(overall: OverallComparison, row: OverallRow, reference: OverallRow) -> Table:
    """Return the accuracy of `row` minus that of `reference` on each dataset, and overall."""
    names = format_board_names(overall.boards)
    by_board = overall.compute_board_differences(row, reference)
    total = overall.get_difference(row, reference)
    assert total is not None
    cells = [
        {
            "Dataset": names[board] if board else "Overall",
            "Difference": format_estimate(each.estimate, signed=True),
            "Won–lost": f"{each.wins}–{each.losses}",
            "Tested": format_count(each.subject_count, board.subject_unit) if board else "",
        }
        for board, each in [*by_board.items(), (None, total)]
    ]
    estimates = [each.estimate for each in [*by_board.values(), total]]
    plot = IntervalPlot("Difference", estimates, [""] * len(by_board) + [total.verdict])
    caption = "Accuracy points, with uncorrected 95% intervals."
    title = f"{row.label} minus {reference.label}, by dataset"
    return Table(title, caption, build_frame(cells), plot)


def build_rank_section(ranking: Ranking) -> Section:
    """Return the mean ranks, and name the test sets and methods that they leave out."""
    cells = [
        {"Method": format_method(row), "Mean rank": f"{rank:.2f}"}
        for row, rank in zip(ranking.rows, ranking.mean_ranks, strict=True)
    ]
    cautions = []
    if titles := [format_board_title(board) for board in ranking.omitted_boards]:
        cautions.append(
            "Ranks need every method on every dataset, under one protocol each. "
            f"Left out: {'; '.join(titles)}."
        )
    if labels := [row.label for row in ranking.omitted_rows]:
        cautions.append(f"Not ranked, for lack of a dataset: {format_list(labels, 40)}.")
    synthetic = " (synthetic data)" if ranking.boards[0].synthetic else ""
    return Section(
        f"Ranks across {len(ranking.boards)} datasets{synthetic}",
        "; ".join(map(format_board_title, ranking.boards)),
        overall_summaries.describe_rank_finding(ranking),
        cautions,
        {"ranks": Table("Mean ranks", "Rank 1 is best.", build_frame(cells))},
    )


def _format_title(overall: OverallComparison) -> str:
    condition = overall.boards[0].condition
    synthetic = " (synthetic data)" if overall.synthetic else ""
    return f"Overall{f', under {condition}' if condition else ''}{synthetic}"


def _build_verdict_table(overall: OverallComparison, reference: OverallRow) -> Table:
    differences = [overall.get_difference(row, reference) for row in overall.rows]
    cells = []
    for row, difference in zip(overall.rows, differences, strict=True):
        test_cells = dict.fromkeys(["Difference", "Won–lost", "Corrected p"], "")
        test_cells["Verdict"] = "reference" if row is reference else "no shared test set"
        cells.append(
            {
                "#": str(row.rank) if row.is_ranked else f"({row.rank})",
                "Method": format_method(row),
                "Accuracy": format_percent(overall.compute_mean_accuracy(row)),
                "Datasets": difference.dataset_count if difference else overall.count_datasets(row),
            }
            | (format_difference_cells(difference) if difference else test_cells)
        )
    units = join_names([f"{unit}s" for unit in overall.count_subjects()])
    family = "each pair with the baseline" if overall.baseline else "every pair of methods"
    caption = (
        "Mean accuracy in percent; the difference in points, with an uncorrected 95% interval; and "
        f"test {units} won and lost. p is corrected for {family}. "
        f"{overall_summaries.WEIGHTING_NOTE}"
    )
    if not all(row.is_ranked for row in overall.rows):
        caption += " A rank in parentheses rests on half of the datasets or fewer."
    if any(row.precomputed for row in overall.rows):
        caption += f" {board_summaries.PRECOMPUTED_NOTE}"
    plot = IntervalPlot.from_differences(differences) if any(differences) else None
    return Table(f"Paired with {reference.label}", caption, build_frame(cells), plot)


def _build_accuracy_table(overall: OverallComparison) -> Table:
    cells = [
        [
            format_method(row),
            *(
                format_percent(row.runs[board].accuracy) if board in row.runs else MISSING_MARK
                for board in overall.boards
            ),
        ]
        for row in overall.rows
    ]
    frame = pd.DataFrame(cells, columns=["Method", *format_board_names(overall.boards).values()])
    caption = f"In percent, as the mean over splits and seeds. {MISSING_MARK} means no run."
    return Table("Accuracy by dataset", caption, frame, first_shaded_column=1)
