"""The content that every output format shares: sections of sentences and formatted tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from bench_core.analysis.intervals import Estimate
from bench_core.analysis.paired_tests import Difference
from bench_core.reporting.formats import format_estimate, format_p


@dataclass(frozen=True)
class IntervalPlot:
    """A plot inside a table, with an estimate for each row, so that sorting keeps them together."""

    #: The plot follows this column.
    column: str
    estimates: Sequence[Estimate | None]
    #: Each row's verdict, if the estimates are differences. The axis then includes zero.
    verdicts: Sequence[str] | None = None

    @classmethod
    def from_differences(cls, differences: Sequence[Difference | None]) -> IntervalPlot:
        estimates = [each.estimate if each else None for each in differences]
        return cls("Difference", estimates, [each.verdict if each else "" for each in differences])


@dataclass
class Table:
    """A table whose cells are formatted text."""

    title: str
    caption: str
    frame: pd.DataFrame
    plot: IntervalPlot | None = None
    #: The index of the first of the trailing columns that hold percentages to shade.
    first_shaded_column: int | None = None


@dataclass
class Section:
    title: str
    scope: str = ""
    finding: str = ""
    cautions: list[str] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)


def build_frame(rows: Sequence[Mapping[str, object]]) -> pd.DataFrame:
    """Return `rows` as a frame, without the columns that are empty in every row."""
    frame = pd.DataFrame(rows, dtype=object).fillna("")
    return frame.loc[:, (frame != "").any()]


def format_difference_cells(difference: Difference) -> dict[str, str]:
    """Return the cells that describe a paired test, by column."""
    return {
        "Difference": format_estimate(difference.estimate, signed=True),
        "Won–lost": f"{difference.wins}–{difference.losses}",
        "Corrected p": format_p(difference.corrected_p),
        "Verdict": difference.verdict,
    }
