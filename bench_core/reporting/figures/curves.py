"""Draws accuracy against a test condition, and against time."""

from collections.abc import Iterator, Mapping
from math import cos, pi, sin

from bench_core.reporting.figures.axes import Scale, draw_x_axis, draw_y_axis, separate_labels
from bench_core.reporting.figures.canvas import Canvas, Dot, Point, Shape, Text, estimate_text_width
from bench_core.reporting.figures.palette import BLUE, FAINT, MUTED, SERIES
from bench_core.results import PerturbationInfo

_LEFT, _TOP = 50, 16
_LINE_HEIGHT = 15
# Markers distinguish lines without colour: (corner count, rotation, radius of every other corner).
_MARKERS = [
    (16, 0, 1),
    (3, 0, 1),
    (4, pi / 4, 1),
    (3, pi, 1),
    (4, 0, 1),
    (10, 0, 0.5),
    (8, pi / 4, 0.4),
    (8, 0, 0.4),
]
type _Bounds = tuple[float, float, float, float]  # left, top, right, bottom
#: For up to eight methods, the accuracy as a fraction at each x.
type Series = Mapping[str, Mapping[int, float]]


def draw_early_curves(series: Series) -> Canvas:
    """Draw accuracy by the percentage of each clip that was observed."""
    scale = Scale.from_percentages([0, 100], _LEFT, 390)
    return _draw_lines(series, "Early prediction", scale, "Part of the clip observed, %", 280)


def draw_learning_curves(series: Series, subject_unit: str) -> Canvas:
    """Draw accuracy by the number of training subjects, on a logarithmic axis."""
    counts = sorted({count for curve in series.values() for count in curve})
    scale = Scale(list(counts), _LEFT, 390, is_logarithmic=True)
    return _draw_lines(series, "Learning curve", scale, f"Training {subject_unit}s", 280)


def draw_severity_curves(series: Series, name: str, info: PerturbationInfo | None) -> Canvas:
    """Draw accuracy by the severity of the perturbation `name`, labelled in its unit."""
    severities = sorted({severity for curve in series.values() for severity in curve})
    labels: dict[float, str] = {0: "clean"}
    labels |= {i: f"{value:g}" for i, value in enumerate(info.strengths if info else [], 1)}
    x_title = f"{name}, {info.unit if info else 'severity'}"
    scale = Scale(list(severities), _LEFT, 230)
    return _draw_lines(series, f"Accuracy under {name}", scale, x_title, 190, labels)


def _draw_lines(
    series: Series,
    description: str,
    x_scale: Scale,
    x_title: str,
    bottom: float,
    tick_labels: Mapping[float, str] | None = None,
) -> Canvas:
    """Draw a labelled line for each method. An empty curve still uses up its colour."""
    right = x_scale.end
    canvas = Canvas(right + 36 + estimate_text_width(series), bottom + 44, description)
    percentages = [100 * accuracy for curve in series.values() for accuracy in curve.values()]
    y_scale = Scale.from_percentages(percentages, bottom, _TOP)
    draw_x_axis(canvas, x_scale, _TOP, bottom, x_title, tick_labels)
    draw_y_axis(canvas, y_scale, _LEFT, right, "Accuracy, %")
    lines = {
        name: (style, [(x_scale(x), y_scale(100 * y)) for x, y in sorted(curve.items())])
        for style, (name, curve) in enumerate(series.items())
        if curve
    }
    end_ys = [points[-1][1] for _, points in lines.values()]
    label_ys = separate_labels(end_ys, _LINE_HEIGHT, bottom)
    for (name, (style, points)), label_y in zip(lines.items(), label_ys, strict=True):
        centers = [*points, (right + 20, label_y)]
        markers = [_make_marker(center, *_MARKERS[style]) for center in centers]
        canvas.add_line(points, SERIES[style], 1.6)
        canvas.add_marks(
            Shape(markers, SERIES[style], tooltip=name), Text(right + 30, label_y, name)
        )
    return canvas


def _make_marker(center: Point, corner_count: int, rotation: float, ratio: float) -> list[Point]:
    x, y = center
    radii = [4, 4] if corner_count > 10 else [5.2, 5.2 * ratio]
    angles = (rotation + 2 * pi * corner / corner_count for corner in range(corner_count))
    return [(x + radii[i % 2] * sin(a), y - radii[i % 2] * cos(a)) for i, a in enumerate(angles)]


def draw_accuracy_against_time(runs: Mapping[str, tuple[float, float]]) -> Canvas:
    """Draw each method's (seconds, accuracy), with a line through the Pareto front."""
    runs = {name: (max(seconds, 0.01), 100 * value) for name, (seconds, value) in runs.items()}
    right, bottom = _LEFT + min(300 + 20 * len(runs), 680), _TOP + min(220 + 8 * len(runs), 460)
    canvas = Canvas(right + 24, bottom + 44, "Accuracy against time")
    x_scale = Scale.from_magnitudes([seconds for seconds, _ in runs.values()], _LEFT, right)
    y_scale = Scale.from_percentages([value for _, value in runs.values()], bottom, _TOP)
    draw_x_axis(canvas, x_scale, _TOP, bottom, "Processor seconds, from an empty cache")
    draw_y_axis(canvas, y_scale, _LEFT, right, "Accuracy, %")
    points = {name: (x_scale(seconds), y_scale(value)) for name, (seconds, value) in runs.items()}
    pareto_front: list[Point] = []
    for point in sorted(points.values()):
        if not pareto_front or point[1] < pareto_front[-1][1]:
            pareto_front.append(point)
    canvas.add_marks(Shape([pareto_front], BLUE, 1.6, opacity=0.4))
    occupied = [(x - 4, y - 4, x + 4, y + 4) for x, y in points.values()]
    for name, (x, y) in points.items():
        color, radius = (BLUE, 4.5) if (x, y) in pareto_front else (MUTED, 3.2)
        anchor, bounds = min(
            _iter_label_positions(x, y, estimate_text_width([name], 11), bottom),
            key=lambda candidate: sum(_have_overlap(candidate[1], other) for other in occupied),
        )
        occupied.append(bounds)
        canvas.width = max(canvas.width, bounds[2])
        if abs(anchor[1] - y) > 8:
            canvas.add_line([(x, y), anchor], FAINT, 0.8)
        canvas.add_marks(
            Dot(x, y, radius, color, tooltip=f"{name}: {runs[name][0]:,.1f} s"),
            Text(*anchor, name, "start" if anchor[0] > x else "end", color, 11),
        )
    return canvas


def _iter_label_positions(
    x: float, y: float, width: float, bottom: float
) -> Iterator[tuple[Point, _Bounds]]:
    """Yield the anchors that a point's label could have, with their bounds, nearest first."""
    for offset in sorted(range(-70, 71, 7), key=abs):
        gap, label_y = 8 + abs(offset) / 4, y + offset
        if 6 <= label_y <= bottom:
            yield (x + gap, label_y), (x + gap, label_y - 6, x + gap + width, label_y + 6)
            if x - gap - width > _LEFT:
                yield (x - gap, label_y), (x - gap - width, label_y - 6, x - gap, label_y + 6)


def _have_overlap(a: _Bounds, b: _Bounds) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
