"""Curves on linear or logarithmic axes, in the theme's colours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from textual.content import Content
from textual.widget import Widget

from toktui.themes import SERIES_COLORS
from toktui.tui.widgets.axis import Axis, Scale
from toktui.tui.widgets.canvas import Canvas, Dot

Point = tuple[float, float]

_COLUMNS_PER_TICK = 9
_ROWS_PER_TICK = 2
_SMALLEST = (12, 4)


@dataclass(frozen=True)
class Curve:
    points: Sequence[Point]
    name: str = ""
    color: int = 0
    dashed: bool = False

    @property
    def style(self) -> str:
        return f"$series-{self.color % SERIES_COLORS}"


@dataclass(frozen=True)
class Chart:
    series: Sequence[Curve] = ()
    limit: tuple[float, str] | None = None
    """A y value at which to draw a horizontal line, and the line's label."""
    marked: Point | None = None
    reach: float | None = None
    """An x value that the axis must include, so that it holds still while the curves grow."""


class Plot(Widget):
    """A panel with a chart. The y axis is named in its first row, and the x axis in its border.

    It draws in braille, or in blocks if the app has the class `-blocks`.
    """

    ALLOW_SELECT = False

    def __init__(self, title: str, x: Axis, y: Axis, *, empty: str = "", id: str) -> None:
        super().__init__(id=id, classes="panel")
        self.border_title, self.border_subtitle = title, f"{x.name} →"
        self.chart = Chart()
        self._caption: Content | str = ""
        self._x, self._y, self._empty = x, y, empty

    def show(self, chart: Chart, caption: Content | str = "") -> None:
        if chart != self.chart or caption != self._caption:
            self.chart, self._caption = chart, caption
            self.refresh()

    def set_y(self, y: Axis) -> None:
        self._y = y

    def mark(self, point: Point | None) -> None:
        self.show(replace(self.chart, marked=point), self._caption)

    def render(self) -> Content:
        width, height = self.size
        series = [drawable for each in self.chart.series if (drawable := self._drawable(each))]
        if not series or width < _SMALLEST[0] or height < _SMALLEST[1]:
            hint = "" if series else self._empty.center(width)
            return Content.styled("\n" * ((height - 1) // 2) + hint, "$muted")
        xs, ys = self._extents([point for each in series for point in each.points])
        rows = height - 2
        y = self._y.over(ys, rows, _ROWS_PER_TICK)
        labels = {rows - 1 - cell: self._y.label(value) for cell, value in y.ticks.items()}
        margin = max(map(len, labels.values()))
        canvas = Canvas(max(width - margin - 2, 1), rows, braille=not self.app.has_class("-blocks"))
        x = self._x.over(xs, canvas.columns, _COLUMNS_PER_TICK)
        self._draw(canvas, series, x, y)
        lines = (
            Content.assemble(
                (labels.get(row, "").rjust(margin), "$muted"),
                (" ┤" if row in labels else " │", "$line"),
                canvas.row(row),
            )
            for row in range(rows)
        )
        name = Content.styled(f"↑ {self._y.name}  ", "$muted")
        caption = Content.assemble(self._caption)
        if name.cell_length + caption.cell_length > width:  # the title says much the same
            name, caption = Content(), caption.truncate(width, ellipsis=True)
        top = name.pad_right(max(width - name.cell_length - caption.cell_length, 0)) + caption
        ticks = Content.styled(" " * (margin + 2) + _x_labels(x, canvas.columns), "$muted")
        return Content("\n").join([top, *lines, ticks])

    def _drawable(self, series: Curve) -> Curve | None:
        points = [(x, y) for x, y in series.points if self._x.shows(x) and self._y.shows(y)]
        return replace(series, points=points) if points else None

    def _extents(self, points: Sequence[Point]) -> tuple[list[float], list[float]]:
        xs, ys = [x for x, _ in points], [y for _, y in points]
        if self.chart.reach:
            xs.append(self.chart.reach)
        if self.chart.limit:
            ys.append(self.chart.limit[0])
        return xs, ys

    def _draw(self, canvas: Canvas, series: Sequence[Curve], x: Scale, y: Scale) -> None:
        def place(point: Point) -> Dot:
            across, down = x.cell(point[0]) + 0.5, canvas.rows - 0.5 - y.cell(point[1])
            return int(across * canvas.across), int(down * canvas.down - 0.5)

        if self.chart.limit:
            height, label = self.chart.limit
            row = canvas.rows - 1 - round(y.cell(height))
            canvas.write(0, row, f"╌ {label} ".ljust(canvas.columns, "╌"), "$error")
        for each in series:
            canvas.curve([place(point) for point in each.points], each.style, dashed=each.dashed)
        marked = self.chart.marked
        if marked and self._x.shows(marked[0]) and self._y.shows(marked[1]):
            across, down = place(marked)
            canvas.write(across // canvas.across, down // canvas.down, "●", "bold $accent")


def _x_labels(x: Scale, columns: int) -> str:
    line = ""
    for column, value in x.ticks.items():
        label = x.axis.label(value)
        start = max(min(column - len(label) // 2, columns - len(label)), 0)
        if not line or start > len(line):
            line = line.ljust(start) + label
    return line
