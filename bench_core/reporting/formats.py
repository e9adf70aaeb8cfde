"""Formats the numbers and names that every table and sentence shares."""

from collections.abc import Mapping
from math import isnan

from bench_core.analysis.intervals import Estimate
from bench_core.analysis.leaderboard import Leaderboard, LeaderboardRow
from bench_core.analysis.overall import OverallRow

#: Follows the name of a method with precomputed results.
PRECOMPUTED_MARK = "†"
#: A method has no run on this test set.
MISSING_MARK = "–"


def format_percent(fraction: float, *, signed: bool = False) -> str:
    """Return `fraction` in percent with one decimal, or "" if it is NaN."""
    text = "" if isnan(fraction) else f"{100 * fraction:{'+' if signed else ''}z.1f}"
    return text.replace("-", "−")


def format_estimate(estimate: Estimate, *, signed: bool = False) -> str:
    """Return the value in percent, followed by its interval if it has one."""
    fractions = estimate.value, estimate.low, estimate.high
    value, low, high = (format_percent(fraction, signed=signed) for fraction in fractions)
    return f"{value} ({low}{' to ' if signed else '–'}{high})" if low else value


def format_p(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def format_p_clause(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by the singular or plural of `noun`."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def format_subject_counts(counts_by_unit: Mapping[str, int]) -> str:
    """Return a phrase such as "19 test subjects and 1,068 test clips"."""
    return join_names([format_count(n, f"test {unit}") for unit, n in counts_by_unit.items()])


def format_quantity(value: float | None, unit: str = "") -> str:
    """Return `value` to three digits with an SI prefix, or "" if it is None."""
    if value is None:
        return ""
    value = float(f"{value:.3g}")
    prefixes = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3, "": 1}
    prefix = next((name for name, factor in prefixes.items() if value >= factor), "")
    return f"{value / prefixes[prefix]:g} {prefix}{unit}".strip()


def join_names(names: list[str]) -> str:
    """Return "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def format_method(row: LeaderboardRow | OverallRow) -> str:
    """Return the row's label, marked if it is precomputed."""
    is_precomputed = row.precomputed if isinstance(row, OverallRow) else row.result.precomputed
    return f"{row.label}{PRECOMPUTED_MARK if is_precomputed else ''}"


def format_board_title(board: Leaderboard) -> str:
    group = f", group {board.group_number}" if board.group_number else ""
    condition = f", under {board.condition}" if board.condition else ""
    synthetic = " (synthetic data)" if board.synthetic else ""
    return f"{board.dataset}, {board.protocol}{group}{condition}{synthetic}"


def format_board_names(boards: list[Leaderboard]) -> dict[Leaderboard, str]:
    """Return each board's dataset, or its whole title if another board has that dataset."""
    datasets = [board.dataset for board in boards]
    return {
        board: board.dataset if datasets.count(board.dataset) == 1 else format_board_title(board)
        for board in boards
    }
