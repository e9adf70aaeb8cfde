"""`actionbench compare`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from bench_core.cli import options
from bench_core.errors import InputError, format_unknown_name

if TYPE_CHECKING:
    from bench_core.analysis.comparison import Comparison
    from bench_core.config import Registry
    from bench_core.reporting.content import Section
    from bench_core.results import Result

logger = logging.getLogger(__name__)

Methods = Annotated[
    list[str] | None,
    Option("--method", metavar="NAME", help="Only this method. Repeatable. [default: all]"),
]
Baseline = Annotated[
    str | None,
    Option("--baseline", metavar="NAME", help="Test against this method. [default: the best]"),
]
Precomputed = Annotated[
    bool, Option("--precomputed", help="Add the built-in methods' results on the standard suite.")
]
Condition = Annotated[
    str | None,
    Option(
        "--condition",
        metavar="NAME[:LEVEL]",
        help="Compare under robustness, one perturbation, learning-curve or early.",
    ),
]


def handle_compare(
    dataset: options.Dataset = None,
    protocol: options.Protocol = None,
    methods: Methods = None,
    baseline: Baseline = None,
    overall: Annotated[
        bool, Option("--overall", help="Test each pair of methods over all shared datasets.")
    ] = False,
    precomputed: Precomputed = False,
    condition: Condition = None,
    output_format: Annotated[
        Literal["table", "markdown", "latex", "csv", "json"],
        Option(
            "--format",
            help="csv and json have a row for each run, with accuracies from 0 to 1. With "
            "--overall they have a row for each pair, and markdown and latex give one table.",
        ),
    ] = "table",
    table_name: Annotated[
        str | None,
        Option("--table", metavar="NAME", help="Print only this table, such as leaderboard."),
    ] = None,
    registry: options.Registry = None,
    workspace: options.Workspace = None,
) -> None:
    """Rank the recorded runs, with intervals and paired tests."""
    from bench_core.config import load_registry
    from bench_core.reporting.overall_sections import build_overall_section
    from bench_core.reporting.sections import build_sections, build_unranked_sections
    from bench_core.storage.workspace import Workspace
    from bench_core.workflows.compare import Selection, load_comparison

    if table_name and output_format in ("csv", "json"):
        raise InputError(f"--table needs --format table, markdown or latex, got {output_format}")
    selection = Selection(dataset, protocol, methods or (), baseline, precomputed, condition)
    comparison = load_comparison(selection, load_registry(registry), Workspace.from_path(workspace))
    if output_format in ("csv", "json") or (
        overall and output_format != "table" and not table_name
    ):
        _print_single_table(comparison, overall, output_format)
        return
    if overall:
        sections = [build_overall_section(comparison.overall), *build_unranked_sections(comparison)]
    else:
        sections = build_sections(comparison)
    _print_sections(_select_table(sections, table_name) if table_name else sections, output_format)


def print_overall(results: Sequence["Result"], registry: "Registry") -> None:
    """Print how the methods of `results` rank among the precomputed ones, with the verdicts."""
    from bench_core.reporting.overall_sections import build_standing_section
    from bench_core.reporting.terminal import print_sections
    from bench_core.workflows.compare import compare_with_precomputed

    comparison = compare_with_precomputed(results, registry)
    if not comparison.boards:
        return
    overall = comparison.overall
    local_rows = [
        row for row in overall.rows if not all(run.result.precomputed for run in row.runs.values())
    ]
    print()
    print_sections([build_standing_section(overall, local_rows)])
    print("For each dataset and pair: actionbench report --precomputed")


def _print_single_table(comparison: "Comparison", is_overall: bool, output_format: str) -> None:
    """Print the rows of CSV or JSON, or the table for a paper. The cautions go to the log."""
    from bench_core.analysis.frames import build_pair_frame, build_run_frame
    from bench_core.reporting import paper_table, tables
    from bench_core.reporting.escape import escape_terminal
    from bench_core.reporting.sections import list_all_cautions

    for caution in list_all_cautions(comparison, is_overall):
        logger.info(escape_terminal(caution))
    if output_format == "latex":
        text = paper_table.format_latex_table(comparison.overall)
    elif output_format == "markdown":
        text = paper_table.format_markdown_table(comparison.overall)
    else:
        frame = build_pair_frame(comparison.overall) if is_overall else build_run_frame(comparison)
        text = tables.to_csv(frame) if output_format == "csv" else tables.to_json(frame)
    print(text, end="")


def _print_sections(sections: Sequence["Section"], output_format: str) -> None:
    from bench_core.reporting import documents, terminal

    if output_format == "table":
        terminal.print_sections(sections)
    elif output_format == "latex":
        print(documents.format_latex(sections), end="")
    else:
        print(documents.format_markdown(sections), end="")


def _select_table(sections: Sequence["Section"], name: str) -> list["Section"]:
    names = {each for section in sections for each in section.tables}
    if name not in names:
        raise InputError(format_unknown_name("table", name, names))
    return [replace(s, tables={name: s.tables[name]}) for s in sections if name in s.tables]
