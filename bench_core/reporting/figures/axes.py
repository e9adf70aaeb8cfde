"""Scales, and the grid lines and labels that show them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, inf, isfinite, log10

from bench_core.analysis.intervals import Estimate
from bench_core.reporting.figures.canvas import Canvas, Text
from bench_core.reporting.figures.palette import GRID, MUTED


@dataclass
class Scale:
    """Maps the first tick to the pixel `start`, and the last tick to `end`."""

    ticks: list[float]
    start: float
    end: float
    is_logarithmic: bool = False

    @classmethod
    def from_percentages(cls, values: Iterable[float], start: float, end: float) -> Scale:
        """Return a linear scale with up to seven round ticks that cover the finite `values`."""
        finite_values = [value for value in values if isfinite(value)]
        low, high = min(finite_values), max(finite_values)
        step = next(step for step in (1, 2, 5, 10, 20, 50) if high - low <= 5 * step)
        last = ceil(high / step - 1e-9)
        first = min(floor(low / step + 1e-9), last - 1)
        return cls([step * index for index in range(first, last + 1)], start, end)

    @classmethod
    def from_estimates(
        cls, estimates: Iterable[Estimate | None], start: float, end: float, includes_zero: bool
    ) -> Scale:
        """Return a scale in percent that covers the intervals of `estimates`."""
        values = [100 * v for e in estimates if e for v in (e.value, e.low, e.high)]
        return cls.from_percentages([*values, 0] if includes_zero else values, start, end)

    @classmethod
    def from_magnitudes(cls, values: Sequence[float], start: float, end: float) -> Scale:
        """Return a log scale with ticks at powers of ten, and at 2 and 5 times those if few."""
        low, high = min(values), max(values)
        powers = range(floor(log10(low)) - 1, floor(log10(high)) + 2)
        factors = (1, 2, 5) if high < 500 * low else (1,)
        ticks = [factor * 10.0**power for power in powers for factor in factors]
        first, last = bisect_left(ticks, low) - 1, bisect_right(ticks, high)
        return cls(ticks[max(first, 0) : last + 1], start, end, is_logarithmic=True)

    def __call__(self, value: float) -> float:
        values = self.ticks[0], self.ticks[-1], value
        low, high, value = map(log10, values) if self.is_logarithmic else values
        return self.start + (value - low) / (high - low or 1) * (self.end - self.start)


def draw_x_axis(
    canvas: Canvas,
    scale: Scale,
    top: float,
    bottom: float,
    title: str,
    tick_labels: Mapping[float, str] | None = None,
) -> None:
    """Draw vertical grid lines, and labels in the 44 pixels below `bottom`."""
    for tick in scale.ticks:
        label = (tick_labels or {}).get(tick, format_tick(tick))
        canvas.add_line([(scale(tick), top), (scale(tick), bottom)], GRID)
        canvas.add_marks(Text(scale(tick), bottom + 12, label, "middle", MUTED, 11))
    canvas.add_marks(Text((scale.start + scale.end) / 2, bottom + 32, title, "middle", MUTED))


def draw_y_axis(canvas: Canvas, scale: Scale, left: float, right: float, title: str) -> None:
    """Draw horizontal grid lines, and labels in the 48 pixels before `left`."""
    for tick in scale.ticks:
        canvas.add_line([(left, scale(tick)), (right, scale(tick))], GRID)
        canvas.add_marks(Text(left - 6, scale(tick), format_tick(tick), "end", MUTED, 11))
    center_y = (scale.start + scale.end) / 2
    canvas.add_marks(Text(left - 38, center_y, title, "middle", MUTED, is_rotated=True))


def separate_labels(positions: list[float], min_gap: float, max_position: float) -> list[float]:
    """Return `positions` in the same order, `min_gap` apart and none beyond `max_position`."""
    order = sorted(range(len(positions)), key=positions.__getitem__)
    separated, previous = list(positions), -inf
    for rank, index in enumerate(order):
        upper_bound = max_position - min_gap * (len(order) - 1 - rank)
        separated[index] = previous = min(max(positions[index], previous + min_gap), upper_bound)
    return separated


def format_tick(tick: float) -> str:
    return f"{tick:,g}".replace("-", "−")
