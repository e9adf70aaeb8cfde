"""Renders a comparison as one HTML page that needs no network."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bench_core.analysis import misclassifications
from bench_core.analysis.comparison import Comparison
from bench_core.analysis.leaderboard import Leaderboard, LeaderboardRow
from bench_core.reporting import figure_index, formats, tables
from bench_core.reporting.animations import SkeletonAnimation, SkeletonExcerpt, build_animations
from bench_core.reporting.board_sections import build_board_section, build_error_table
from bench_core.reporting.content import Section, Table
from bench_core.reporting.escape import escape_terminal, make_file_names
from bench_core.reporting.figures import joint_weights, palette, ranks
from bench_core.reporting.figures.axes import Scale, format_tick
from bench_core.reporting.figures.canvas import Canvas
from bench_core.reporting.overall_sections import (
    build_forest_table,
    build_overall_section,
    build_rank_section,
    list_paired_rows,
)
from bench_core.reporting.sections import build_unranked_sections

#: Every page starts with this title, by which it is known to be safe to replace.
SIGNATURE = b"<title>actionbench report"

type Excerpts = Mapping[Leaderboard, Mapping[str, SkeletonExcerpt]]


@dataclass(frozen=True)
class _MethodView:
    row: LeaderboardRow
    figures: dict[str, Canvas]
    confusions: list[misclassifications.Confusion]
    error_table: Table | None
    animations: list[SkeletonAnimation]
    weight_figures: list[Canvas]


@dataclass(frozen=True)
class _BoardView:
    slug: str
    name: str
    board: Leaderboard
    section: Section
    figures: dict[str, Canvas]
    methods: list[_MethodView]


@dataclass(frozen=True)
class _OverallView:
    section: Section
    forest_tables: dict[str, Table]
    pair_matrix: Canvas | None
    rank_section: Section | None
    rank_figure: Canvas | None


def render_page(comparison: Comparison, excerpts: Excerpts | None = None) -> str:
    """Return the page. It holds no recording but `excerpts`, which are by board and clip id."""
    environment = Environment(
        loader=PackageLoader("bench_core.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: escape_terminal(value) if type(value) is str else value,
    )
    environment.filters |= {
        "svg": lambda canvas: Markup(canvas.to_svg()),
        "percent": formats.format_percent,
        "tick": format_tick,
        "cells": tables.format_cells,
        "numeric_columns": tables.find_numeric_columns,
    }
    environment.globals["make_scale"] = Scale.from_estimates
    boards = comparison.boards
    names = formats.format_board_names(boards)
    slugs = make_file_names(map(formats.format_board_title, boards))
    return environment.get_template("page.html").render(
        overall=_build_overall_view(comparison) if len(boards) > 1 else None,
        board_views=[
            _build_board_view(slug, names[board], board, (excerpts or {}).get(board, {}))
            for slug, board in zip(slugs, boards, strict=True)
        ],
        unranked_sections=build_unranked_sections(comparison),
        dark_colors=palette.DARK_COLORS,
        version=version("actionbench"),
    )


def _build_overall_view(comparison: Comparison) -> _OverallView:
    overall, ranking = comparison.overall, comparison.ranking
    rows = list_paired_rows(overall)[: figure_index.MAX_DRAWN_METHODS]
    has_rank_figure = ranking and len(ranking.rows) <= figure_index.MAX_DRAWN_METHODS
    return _OverallView(
        build_overall_section(overall),
        {row.label: build_forest_table(overall, row, overall.reference) for row in rows},
        figure_index.draw_pair_matrix(overall) if len(overall.differences) > len(rows) else None,
        build_rank_section(ranking) if ranking else None,
        ranks.draw_critical_difference(ranking) if ranking and has_rank_figure else None,
    )


def _build_board_view(
    slug: str, name: str, board: Leaderboard, excerpts: Mapping[str, SkeletonExcerpt]
) -> _BoardView:
    quality = misclassifications.collect_tracking_quality(board.results)
    methods = []
    for row in figure_index.select_drawn_rows(board):
        result = row.result
        weighted_classes = len(result.classes) if joint_weights.has_joint_weights(result) else 0
        examples = misclassifications.select_example_clips(result) if excerpts else []
        methods.append(
            _MethodView(
                row,
                figure_index.draw_method_figures(board, row),
                misclassifications.find_top_confusions(result),
                build_error_table(result, quality) if quality else None,
                build_animations(examples, excerpts),
                [joint_weights.draw_joint_weights(result, [i]) for i in range(weighted_classes)],
            )
        )
    section, figures = build_board_section(board), figure_index.draw_board_figures(board)
    return _BoardView(slug, name, board, section, figures, methods)
