"""The page that tests the papers' claims about sparse parts and depth under a bad skeleton.

Action3D's usual split has five test subjects, whose smallest p-value is 1/16. The page therefore
adds the reverse split, so that all ten are tested.
"""

from collections.abc import Callable, Sequence

from pages import embed_figures, format_commands, format_sections, keep_tables, write_page

from bench_core.analysis.comparison import Comparison
from bench_core.analysis.conditions import ROBUSTNESS
from bench_core.analysis.degradation import Question, compare_degradation
from bench_core.analysis.leaderboard import Leaderboard
from bench_core.reporting.board_sections import build_board_section
from bench_core.reporting.content import Section, Table, build_frame, format_difference_cells
from bench_core.reporting.figure_index import draw_board_figures
from bench_core.reporting.formats import format_count, format_percent
from bench_core.results import Result

ARGUMENTS = "robustness-questions --registry reports/registry.yaml"
LOST_JOINTS = ("joint-loss", "limb-loss")
BAD_SKELETON = ("joint-jitter", "joint-loss", "skeleton-drift")
#: Each question's perturbations, and its pairs of a method and the reference to compare it with.
QUESTIONS = {
    "Are MP and MMMP more robust than L2 to lost joints?": (
        LOST_JOINTS,
        [("mp", "l2"), ("mmmp", "l2"), ("mp-skeleton", "l2-skeleton")],
    ),
    "Does depth make up for a bad skeleton?": (
        BAD_SKELETON,
        [("mp", "mp-skeleton"), ("l2", "l2-skeleton"), ("best", "best-skeleton")],
    ),
}


def write_questions_page(
    run_command: Callable[[str], list[Result]], precomputed: Sequence[Result]
) -> None:
    """Answer from new runs on Action3D, and from `precomputed` on the other datasets."""
    runs = run_command(ARGUMENTS)
    (board,) = Comparison.from_results(runs).boards
    others = Comparison.from_results([r for r in precomputed if r.dataset != board.dataset])
    sections = [
        _answer_question(
            [board, *others.boards], title, [(name, *pair) for name in names for pair in pairs]
        )
        for title, (names, pairs) in QUESTIONS.items()
    ]
    section = keep_tables(build_board_section(board), ["leaderboard", ROBUSTNESS])
    sections.append(Section(section.title, section.scope, tables=section.tables))
    figures = {
        f"{board.dataset}/{name}": figure
        for name, figure in draw_board_figures(board).items()
        if name.startswith(ROBUSTNESS)
    }
    blocks = [format_commands([ARGUMENTS]), format_sections(sections)]
    write_page(
        "robustness-questions",
        "Do sparse parts or depth help with a bad skeleton?",
        "this run on Action3D, and the precomputed results on the other datasets",
        [*blocks, *embed_figures(figures)],
    )


def _answer_question(
    boards: Sequence[Leaderboard], title: str, questions: Sequence[Question]
) -> Section:
    answers = compare_degradation(boards, questions)
    rows = [
        {
            "Perturbation": condition,
            "Method": method,
            "Change": format_percent(answer.method_change, signed=True),
            "Reference": reference,
            "Its change": format_percent(answer.reference_change, signed=True),
            "Datasets": answer.difference.dataset_count,
        }
        | format_difference_cells(answer.difference)
        for (condition, method, reference), answer in answers.items()
    ]
    verdicts = [answer.difference.verdict for answer in answers.values()]
    finding = (
        f"Of {format_count(len(answers), 'comparison')}, the method loses significantly less than "
        f"its reference in {verdicts.count('better')}, and significantly more in "
        f"{verdicts.count('worse')}."
    )
    caption = (
        "Accuracy points against the clean clips, as the mean over three severities. A positive "
        "difference means that the method loses less than its reference. Intervals are 95% and "
        "uncorrected; p is corrected for the rows of this table."
    )
    table = Table("Change in accuracy", caption, build_frame(rows))
    return Section(title, finding=finding, tables={"changes": table})
