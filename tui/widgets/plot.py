"""Curves on linear or logarithmic axes, in the theme's colours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from textual.content import Content
from textual.widget import Widget

from toktui.themes import SERIES_COLORS
from toktui.tui.widgets.axis import Axis, Scale
from toktui.tui.widgets.canvas import Canvas, Dot, dots_between

Point = tuple[float, float]

_COLUMNS_PER_TICK = 9
_ROWS_PER_TICK = 2


@dataclass(frozen=True)
class Series:
    points: Sequence[Point]
    name: str = ""
    color: int = 0
    dashed: bool = False
    filled: bool = False

    @property
    def style(self) -> str:
        return f"$series-{self.color % SERIES_COLORS}"


@dataclass(frozen=True)
class Chart:
    series: Sequence[Series] = ()
    limit: tuple[float, str] | None = None
    """A height to rule off, and its label."""
    marked: Point | None = None
    reach: float | None = None
    """How far right the curves will grow, so that the axis holds still meanwhile."""


class Plot(Widget):
    """Draws in blocks where the app has the class `-blocks`, else in braille."""

    ALLOW_SELECT = False

    def __init__(self, title: str, x: Axis, y: Axis, *, empty: str = "", id: str) -> None:
        super().__init__(id=id, classes="panel")
        self.border_title = title
        self.chart = Chart()
        self._caption: Content | str = ""
        self._x, self._y, self._empty = x, y, empty

    def show(self, chart: Chart, caption: Content | str = "") -> None:
        if caption != self._caption:
            self.border_subtitle = self._caption = caption
        if chart != self.chart:
            self.chart = chart
            self.refresh()

    def set_y(self, title: str, y: Axis) -> None:
        if y is not self._y:
            self.border_title, self._y = title, y

    def mark(self, point: Point | None) -> None:
        self.show(replace(self.chart, marked=point), self._caption)

    def render(self) -> Content:
        width, height = self.size
        series = [drawable for each in self.chart.series if (drawable := self._drawable(each))]
        if not series or width < 12 or height < 2:
            hint = "" if series else self._empty.center(width)
            return Content.styled("\n" * ((height - 1) // 2) + hint, "$muted")
        x, y = self._scales([point for each in series for point in each.points])
        rows = height - 1
        labels = self._y_labels(y, rows)
        margin = max(map(len, labels.values()))
        braille = not self.app.has_class("-blocks")
        canvas = Canvas(max(width - margin - 2, 1), rows, braille=braille)
        self._draw(canvas, series, x, y)
        lines = [
            Content.assemble(
                (labels.get(row, "").rjust(margin), "$muted"),
                (" ┤" if row in labels else " │", "$line"),
                canvas.row(row),
            )
            for row in range(rows)
        ]
        lines.append(Content.styled(" " * (margin + 2) + _x_labels(x, canvas.columns), "$muted"))
        return Content("\n").join(lines)

    def _drawable(self, series: Series) -> Series | None:
        points = [(x, y) for x, y in series.points if self._x.shows(x) and self._y.shows(y)]
        return replace(series, points=points) if points else None

    def _scales(self, points: Sequence[Point]) -> tuple[Scale, Scale]:
        xs, ys = [x for x, _ in points], [y for _, y in points]
        if self.chart.reach:
            xs.append(self.chart.reach)
        if self.chart.limit:
            ys.append(self.chart.limit[0])
        return self._x.over(xs), self._y.over(ys)

    def _y_labels(self, y: Scale, rows: int) -> dict[int, str]:
        ticks = y.ticks(rows // _ROWS_PER_TICK + 1)
        return {min(int((1 - y.fraction(t)) * rows), rows - 1): self._y.label(t) for t in ticks}

    def _draw(self, canvas: Canvas, series: Sequence[Series], x: Scale, y: Scale) -> None:
        def place(point: Point) -> Dot:
            across, down = x.fraction(point[0]), 1 - y.fraction(point[1])
            return round(across * (canvas.width - 1)), round(down * (canvas.height - 1))

        if self.chart.limit:
            height, label = self.chart.limit
            row = place((x.low, height))[1] // canvas.down
            canvas.write(0, row, f"╌ {label} ".ljust(canvas.columns, "╌"), "$error")
        for each in series:
            _draw_series(canvas, each, [place(point) for point in each.points])
        marked = self.chart.marked
        if marked and self._x.shows(marked[0]) and self._y.shows(marked[1]):
            across, down = place(marked)
            canvas.write(across // canvas.across, down // canvas.down, "●", "$accent")


def _draw_series(canvas: Canvas, series: Series, dots: Sequence[Dot]) -> None:
    steps = list(pairwise([dots[0], *dots]))
    if series.filled:
        tops = {x: y for start, end in steps for x, y in dots_between(start, end)}
        for x, top in tops.items():
            canvas.column(x, top, f"{series.style} 35%")
    for start, end in steps:
        canvas.line(start, end, series.style, dashed=series.dashed)


def _x_labels(x: Scale, columns: int) -> str:
    line = ""
    for tick in x.ticks(columns // _COLUMNS_PER_TICK + 1):
        label = x.axis.label(tick)
        centred = round(x.fraction(tick) * (columns - 1)) - len(label) // 2
        start = max(min(centred, columns - len(label)), 0)
        if not line or start > len(line):
            line = line.ljust(start) + label
    return line
