"""Assembles the sections of a comparison."""

import pandas as pd

from bench_core.analysis.comparison import Comparison
from bench_core.errors import format_list
from bench_core.reporting import board_summaries, overall_summaries
from bench_core.reporting.board_sections import build_board_section
from bench_core.reporting.content import Section, Table
from bench_core.reporting.formats import format_board_title, format_count
from bench_core.reporting.overall_sections import build_overall_section, build_rank_section


def build_sections(comparison: Comparison) -> list[Section]:
    """Return a section for each leaderboard, then those across datasets, then the unranked runs."""
    sections = [build_board_section(board) for board in comparison.boards]
    if comparison.ranking:
        sections.append(build_rank_section(comparison.ranking))
        sections.append(build_overall_section(comparison.overall))
    return sections + build_unranked_sections(comparison)


def build_unranked_sections(comparison: Comparison) -> list[Section]:
    """Return a section for the runs that are on no leaderboard, or nothing if there are none."""
    section = Section("Runs not ranked")
    if comparison.replaced_count:
        runs = format_count(comparison.replaced_count, "older run")
        section.scope = f"{runs} replaced by a newer one with the same options"
    if comparison.untested_runs:
        names = [f"{run.method} on {run.dataset}" for run in comparison.untested_runs]
        section.cautions.append(f"Not tested under this condition: {format_list(names, 12)}.")
    if comparison.failed_runs:
        rows = [
            [run.dataset, run.protocol, run.method, (run.error or "").strip().partition("\n")[0]]
            for run in comparison.failed_runs
        ]
        frame = pd.DataFrame(rows, columns=["Dataset", "Protocol", "Method", "Error"])
        section.tables["failed"] = Table("Failed runs", "No figure includes them.", frame)
    return [section] if section.scope or section.cautions or section.tables else []


def list_all_cautions(comparison: Comparison, is_overall: bool) -> list[str]:
    """Return the cautions, for a format that prints only a table."""
    cautions = [
        each for section in build_unranked_sections(comparison) for each in section.cautions
    ]
    if not is_overall:
        return cautions + [
            f"{format_board_title(board)}: {caution}"
            for board in comparison.boards
            for caution in board_summaries.list_cautions(board)
        ]
    if names := [f"{run.method} on {run.dataset}" for run in comparison.failed_runs]:
        cautions.append(f"Failed, and so not compared: {format_list(names, 12)}.")
    return cautions + overall_summaries.list_cautions(comparison.overall)
