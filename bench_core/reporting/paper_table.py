"""One table for a paper: methods × datasets, in LaTeX or Markdown."""

from dataclasses import dataclass

from bench_core.analysis.intervals import ALPHA
from bench_core.analysis.leaderboard import Leaderboard
from bench_core.analysis.overall import OverallComparison, OverallRow
from bench_core.reporting import board_summaries
from bench_core.reporting.escape import escape_latex, escape_markdown
from bench_core.reporting.formats import (
    MISSING_MARK,
    format_board_names,
    format_method,
    format_percent,
    format_subject_counts,
)
from bench_core.reporting.tables import (
    LATEX_HEADER,
    format_latex_float,
    format_latex_tabular,
    format_markdown_rows,
)

LABEL = "tab:overall"


@dataclass(frozen=True)
class _Cell:
    text: str
    is_best: bool = False
    seed_sd: str = ""
    is_significant: bool = False


def format_latex_table(overall: OverallComparison) -> str:
    """Return a `table*` float that is at most as wide as the text."""

    def format_cell(cell: _Cell) -> str:
        text = rf"\textbf{{{escape_latex(cell.text)}}}" if cell.is_best else escape_latex(cell.text)
        text += rf"\,{{\scriptsize$\pm${cell.seed_sd}}}" if cell.seed_sd else ""
        return text + (r"\rlap{$^{*}$}" if cell.is_significant else "")

    rows = [[format_cell(cell) for cell in row] for row in _build_cells(overall)]
    tabular = format_latex_tabular(rows, [False] + [True] * (len(rows[0]) - 1))
    table = format_latex_float("table*", "small", _build_caption(overall), LABEL, tabular)
    return f"{LATEX_HEADER}\n{table}\n"


def format_markdown_table(overall: OverallComparison) -> str:
    """Return the caption, with an anchor to link to, and the table."""

    def format_cell(cell: _Cell) -> str:
        text = f"**{escape_markdown(cell.text)}**" if cell.is_best else escape_markdown(cell.text)
        text += f" ± {cell.seed_sd}" if cell.seed_sd else ""
        return text + (r"\*" if cell.is_significant else "")

    rows = [[format_cell(cell) for cell in row] for row in _build_cells(overall)]
    table = format_markdown_rows(rows, [False] + [True] * (len(rows[0]) - 1))
    return f'<a id="{LABEL}"></a>{escape_markdown(_build_caption(overall))}\n\n{table}'


def _build_cells(overall: OverallComparison) -> list[list[_Cell]]:
    header = ["Method", *format_board_names(overall.boards).values(), "Mean", "Difference"]
    rows = [[_Cell(title) for title in header]]
    for row in overall.rows:
        mean = format_percent(overall.compute_mean_accuracy(row))
        is_best = mean == format_percent(overall.compute_mean_accuracy(overall.rows[0]))
        cells = [_Cell(format_method(row))]
        cells += [_build_accuracy_cell(overall, row, board) for board in overall.boards]
        cells.append(_Cell(mean or MISSING_MARK, is_best))
        if difference := overall.get_difference(row, overall.reference):
            text = format_percent(difference.estimate.value, signed=True)
            cells.append(_Cell(text, is_significant=difference.verdict != "unsettled"))
        else:
            cells.append(_Cell("" if row is overall.reference else MISSING_MARK))
        rows.append(cells)
    return rows


def _build_accuracy_cell(overall: OverallComparison, row: OverallRow, board: Leaderboard) -> _Cell:
    if board not in row.runs:
        return _Cell(MISSING_MARK)
    run = row.runs[board]
    best_accuracy = max(each.runs[board].accuracy for each in overall.rows if board in each.runs)
    text = format_percent(run.accuracy)
    return _Cell(text, text == format_percent(best_accuracy), format_percent(run.seed_sd))


def _build_caption(overall: OverallComparison) -> str:
    runs = [run for row in overall.rows for run in row.runs.values()]
    condition = overall.boards[0].condition
    protocols = "; ".join(f"{board.dataset}: {board.protocol}" for board in overall.boards)
    sentences = [
        f"Test accuracy (%){f' under {condition}' if condition else ''}, with the best in bold."
    ]
    if seed_counts := sorted({run.seed_count for run in runs} - {1}):
        counts = " or ".join(map(str, seed_counts))
        sentences.append(f"± is the standard deviation over {counts} seeds.")
    if len(runs) < len(overall.rows) * len(overall.boards):
        sentences.append(f"{MISSING_MARK} means no run.")
    family = "the pairs with it" if overall.baseline else "all pairs"
    sentences.append(
        f"Difference is the accuracy minus that of {overall.reference.label}, on the datasets that "
        f"the two share, each with the same weight. * marks a significant difference (paired "
        f"sign-flip test over {format_subject_counts(overall.count_subjects())}, family-wise "
        f"{ALPHA:.0%} over {family})."
    )
    if any(row.precomputed for row in overall.rows):
        sentences.append(board_summaries.PRECOMPUTED_NOTE)
    if overall.synthetic:
        sentences.append(board_summaries.SYNTHETIC_CAUTION)
    return " ".join([*sentences, f"Protocols: {protocols}."])
