"""Shapes and text, written as SVG or PDF.

Matplotlib takes a tenth of a second or more for a figure, and a report holds hundreds, so SVG is
written directly. Only PDF, which must embed its fonts, goes through Matplotlib.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING, Literal

from bench_core.reporting.escape import escape_terminal
from bench_core.reporting.figures.palette import BACKGROUND, FOREGROUND, RED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FONTS = ("Helvetica", "Arial", "Liberation Sans", "DejaVu Sans")
FONT_SIZE = 12
#: Every figure file contains this, by which it is known to be safe to replace.
GENERATOR = "actionbench figure"
type Point = tuple[float, float]
type Anchor = Literal["start", "middle", "end"]


def estimate_text_width(labels: Iterable[str], size: float = FONT_SIZE) -> float:
    """Return an upper estimate of the widest label's width, in pixels."""

    def get_em_width(char: str) -> float:
        if char in "fijlrt .,:;()[]-":
            return 0.36
        return 1.0 if char in "mwMW%@" or char > "\u2000" else 0.74 if char.isupper() else 0.6

    return size * max((sum(map(get_em_width, label)) for label in labels), default=0)


@dataclass
class Shape:
    """Strokes through each list of points, or their filled outline if `width` is 0."""

    strokes: Sequence[Sequence[Point]]
    color: str
    width: float = 0
    opacity: float = 1
    tooltip: str = ""

    def to_svg(self) -> str:
        path = "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in s) for s in self.strokes)
        paint = f'fill="{self.color}"'
        if self.width:
            paint = f'fill="none" stroke="{self.color}" stroke-width="{self.width:g}"'
        return _format_element(
            "path", f'd="{path.replace(".0", "")}" {paint}', self.opacity, self.tooltip
        )

    def draw_on(self, axes: "Axes") -> None:
        from matplotlib.patches import Polygon

        for stroke in self.strokes:
            patch = Polygon(stroke, closed=False, fill=not self.width, linewidth=self.width)
            patch.set(color=self.color, alpha=self.opacity, capstyle="round", joinstyle="round")
            axes.add_artist(patch).set(clip_on=False, in_layout=False)


@dataclass
class Dot:
    x: float
    y: float
    radius: float
    color: str
    opacity: float = 1
    tooltip: str = ""

    def to_svg(self) -> str:
        attributes = f'cx="{self.x:.1f}" cy="{self.y:.1f}" r="{self.radius:.1f}"'
        return _format_element(
            "circle", f'{attributes} fill="{self.color}"', self.opacity, self.tooltip
        )

    def draw_on(self, axes: "Axes") -> None:
        from matplotlib.patches import Circle

        patch = Circle((self.x, self.y), self.radius, color=self.color, alpha=self.opacity, lw=0)
        axes.add_artist(patch).set(clip_on=False, in_layout=False)


@dataclass
class Text:
    """One line, centred vertically on `y`. If `is_rotated`, it reads from bottom to top."""

    x: float
    y: float
    text: str
    anchor: Anchor = "start"
    color: str = FOREGROUND
    size: float = FONT_SIZE
    is_rotated: bool = False

    def to_svg(self) -> str:
        attributes = f'x="{self.x:.0f}" y="{self.y + 0.35 * self.size:.0f}" fill="{self.color}"'
        if self.anchor != "start":
            attributes += f' text-anchor="{self.anchor}"'
        if self.size != FONT_SIZE:
            attributes += f' font-size="{self.size:g}"'
        if self.is_rotated:
            attributes += f' transform="rotate(-90 {self.x:.0f} {self.y:.0f})"'
        return f"<text {attributes}>{escape(escape_terminal(self.text))}</text>"

    def draw_on(self, axes: "Axes") -> None:
        axes.text(
            self.x,
            self.y,
            escape_terminal(self.text),
            color=self.color,
            size=self.size,
            ha={"start": "left", "middle": "center", "end": "right"}[self.anchor],
            va="center_baseline",
            rotation=90 if self.is_rotated else 0,
            rotation_mode="anchor",
            parse_math=False,
        )


def _format_element(tag: str, attributes: str, opacity: float, tooltip: str) -> str:
    if opacity < 1:
        attributes += f' opacity="{opacity:.2f}"'
    if not tooltip:
        return f"<{tag} {attributes}/>"
    return f"<{tag} {attributes}><title>{escape(escape_terminal(tooltip))}</title></{tag}>"


@dataclass
class Canvas:
    """A figure in pixels, with y down. Later marks cover earlier ones."""

    width: float
    height: float
    description: str
    marks: list[Shape | Dot | Text] = field(default_factory=list)

    def add_marks(self, *marks: Shape | Dot | Text) -> None:
        self.marks.extend(marks)

    def add_line(self, points: Iterable[Point], color: str, width: float = 1) -> None:
        self.add_marks(Shape([list(points)], color, width))

    def add_synthetic_label(self, is_synthetic: bool) -> Canvas:
        """Return a labelled copy if `is_synthetic`, as a figure is often shown without caption."""
        if not is_synthetic:
            return self
        label = Text(4, self.height + 6, "Synthetic data", color=RED, size=11)
        return replace(self, height=self.height + 16, marks=[*self.marks, label])

    def to_svg(self) -> str:
        width, height = round(self.width), round(self.height)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" role="img" data-generator="{GENERATOR}" '
            f'aria-label="{escape(escape_terminal(self.description))}" '
            f'font-family="{", ".join(FONTS)}, sans-serif" font-size="{FONT_SIZE}" '
            f'stroke-linecap="round" stroke-linejoin="round">'
            f'<rect width="{width}" height="{height}" fill="{BACKGROUND}"/>'
            f"{''.join(mark.to_svg() for mark in self.marks)}</svg>"
        )

    def to_pdf(self) -> bytes:
        """Return a PDF with a point for each pixel, and TrueType fonts as publishers require."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        file = BytesIO()
        with rc_context({"pdf.fonttype": 42, "font.sans-serif": list(FONTS), "text.usetex": False}):
            figure = Figure(figsize=(self.width / 72, self.height / 72))
            axes = figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(self.height, 0))
            axes.set_axis_off()
            for mark in self.marks:
                mark.draw_on(axes)
            metadata = {"Creator": GENERATOR, "CreationDate": None}
            figure.savefig(file, format="pdf", bbox_inches="tight", metadata=metadata)
        return file.getvalue()


def make_rectangle(x: float, y: float, width: float, height: float) -> list[list[Point]]:
    """Return a rectangle's outline, for a `Shape`."""
    return [[(x, y), (x + width, y), (x + width, y + height), (x, y + height)]]
