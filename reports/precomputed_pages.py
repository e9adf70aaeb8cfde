"""The pages that come from the precomputed results."""

import sys
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from pages import embed_figures, format_sections, keep_tables, write_page

from bench_core.analysis.comparison import Comparison
from bench_core.analysis.conditions import LEARNING_CURVE, ROBUSTNESS, list_conditions
from bench_core.analysis.leaderboard import Leaderboard
from bench_core.reporting.board_sections import build_board_section
from bench_core.reporting.content import Section, Table, build_frame
from bench_core.reporting.figure_index import draw_board_figures, draw_pair_matrix
from bench_core.reporting.formats import format_estimate, format_percent
from bench_core.reporting.overall_sections import build_overall_section, build_rank_section

SOURCE = "the precomputed results"
#: Some skeleton methods and the camera angle do not apply to it.
DATASET_2D = "penn-action"


def write_leaderboard(comparison: Comparison) -> None:
    overall = format_sections([build_overall_section(comparison.overall)])
    figures = embed_figures({"overall/pairs": draw_pair_matrix(comparison.overall)})
    sections = [build_rank_section(comparison.ranking)] if comparison.ranking else []
    if len((gaps := _build_gap_table(comparison)).frame):
        sections.append(Section("Against the published figures", tables={"gaps": gaps}))
    sections += [
        keep_tables(build_board_section(board), ["leaderboard", "cost"])
        for board in comparison.boards
    ]
    blocks = [overall, *figures, format_sections(sections)]
    write_page("leaderboard", "Every method on the standard suite", SOURCE, blocks)


def write_robustness(comparison: Comparison) -> None:
    results = [result for board in comparison.boards for result in board.results]
    recorded = {name for result in results for name in list_conditions(result)}
    conditions = [name for name in (ROBUSTNESS, LEARNING_CURVE) if name in recorded]
    if not conditions:
        print("robustness.md is not written: no result has perturbations", file=sys.stderr)
        return
    retained = _build_retained_table(comparison.boards)
    sections = [Section("Skeleton methods, by perturbation", tables={"retained": retained})]
    for condition in conditions:
        section = build_overall_section(comparison.select_condition(condition).overall)
        sections.append(replace(keep_tables(section, ["overall"]), cautions=[]))
    blocks = [format_sections(sections)]
    for board in comparison.boards:
        section = keep_tables(build_board_section(board), conditions)
        if section.tables:
            blocks.append(format_sections([Section(section.title, tables=section.tables)]))
        if figure := draw_board_figures(board).get(LEARNING_CURVE):
            blocks += embed_figures({f"{board.dataset}/{LEARNING_CURVE}": figure})
    write_page("robustness", "Robustness and learning curves", SOURCE, blocks)


def _build_retained_table(boards: Sequence[Leaderboard]) -> Table:
    """Average over the datasets and perturbations that every skeleton method shares."""
    retained = {
        (row.label, board.dataset): row.result.retained_accuracy
        for board in boards
        if board.dataset != DATASET_2D
        for row in board.rows
        if row.result.robustness
    }
    frame = pd.DataFrame.from_dict(retained, orient="index").drop(columns="overall")
    dataset_count = frame.index.get_level_values(1).nunique()
    by_method = frame.dropna(axis=1).groupby(level=0)
    means = by_method.mean()[by_method.size() == dataset_count]
    means.insert(0, "overall", means.mean(axis=1))
    cells = means.sort_values("overall", ascending=False).map(format_percent)
    caption = (
        f"In percent of the clean accuracy, as the mean over three severities and the "
        f"{dataset_count} datasets with 3D skeletons. Overall is the mean of the row."
    )
    return Table("Accuracy retained", caption, cells.reset_index(names="Method"))


def _build_gap_table(comparison: Comparison) -> Table:
    rows = [
        {
            "Dataset": board.dataset,
            "Protocol": board.protocol,
            "Method": row.label,
            "Measured": format_estimate(row.metrics["accuracy"]),
            "Published": f"{figure.accuracy:g}",
            "Gap": format_percent(row.accuracy - figure.accuracy / 100, signed=True),
            "Source": figure.source,
        }
        for board in comparison.boards
        for row in board.rows
        if (figure := board.get_published(row))
    ]
    return Table(
        "Accuracy", "In percent, with 95% intervals over test subjects.", build_frame(rows)
    )


PAGE_WRITERS = {"leaderboard": write_leaderboard, "robustness": write_robustness}
