"""Shows a text's tokens with a row for each tokenizer, aligned and marked where they differ.

A cut is one tokenizer's tokens. A stretch is text at both ends of which all of them end a token.
"""

from collections.abc import Iterator, Sequence
from itertools import count, zip_longest

from rich.cells import cell_len, chop_cells
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from toktui.engine.base.display import visible
from toktui.engine.base.units import plural
from toktui.engine.tokenizer.alignment import Stretch
from toktui.engine.tokenizer.inspection import TextToken
from toktui.tui.text import line, muted
from toktui.tui.widgets.columns import fit
from toktui.tui.widgets.token_flow import token_style

_DRAWN_STRETCHES = 1500
_LONGEST_NAME = 18
_ALIKE_STYLES = ("on $selection", "on $surface")


class AlignedCuts(ScrollView, can_focus=True):
    """A panel of the tokenizers' cuts: grey where they agree, coloured and marked elsewhere."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._names: Sequence[str] = ()
        self._stretches: Sequence[Stretch] = ()
        self._show_ids = False
        self._lines: list[Content] = []

    def show(self, names: Sequence[str], stretches: Sequence[Stretch], *, show_ids: bool) -> None:
        self._names, self._stretches, self._show_ids = names, stretches[:_DRAWN_STRETCHES], show_ids
        notes = ["only the start is shown"] * (len(stretches) > _DRAWN_STRETCHES)
        if differences := sum(stretch.differs for stretch in stretches):
            notes.append(f"they differ in {plural(differences, 'place')}")
        self.border_subtitle = muted(" · ".join(notes))
        self.on_resize()

    def on_resize(self) -> None:
        names = [line(name) for name in self._names]
        margin = min(max((name.cell_length for name in names), default=0), _LONGEST_NAME)
        labels = [row for name in names for row in (name, *[Content()] * self._show_ids)]
        labels = [fit(label, margin).stylize("$muted") + "  " for label in (*labels, Content())]
        width = self.size.width - margin - 3  # the gap, and a column for the scrollbar
        blocks = self._blocks(width) if width > 1 else ()
        self._lines = [
            label + row for rows in blocks for label, row in zip(labels, rows, strict=True)
        ]
        self.virtual_size = Size(0, len(self._lines))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width, at = self.scrollable_content_region.width, self.scroll_offset.y + y
        row = fit(self._lines[at] if at < len(self._lines) else "", width)
        strips = Visual.to_strips(self, row, width, 1, self.visual_style)
        return strips[0] if strips else Strip.blank(width)

    def _blocks(self, width: int) -> Iterator[list[Content]]:
        """The rows of each line of the text: one or two for each tokenizer, and one of marks."""
        columns: list[list[Content]] = []
        used = 0
        for number, stretch in enumerate(self._stretches):
            for column in self._columns(stretch, number, width):
                if columns and used + column[0].cell_length > width:
                    yield _side_by_side(columns)
                    columns, used = [], 0
                columns.append(column)
                used += column[0].cell_length
            if any(cut and cut[-1].data.endswith(b"\n") for cut in stretch.cuts):
                yield _side_by_side(columns)
                columns, used = [], 0
        if columns:
            yield _side_by_side(columns)

    def _columns(self, stretch: Stretch, number: int, width: int) -> Iterator[list[Content]]:
        """Lay out a stretch as rows of equal width, in several parts if it exceeds `width`."""
        wrapped = (self._wrap(cut, stretch.differs, number, width) for cut in stretch.cuts)
        for parts in zip_longest(*wrapped, fillvalue=(Content(), Content())):
            rows = [row for part in parts for row in part[: 1 + self._show_ids]]
            room = max(row.cell_length for row in rows)
            mark = line("▔" * (room - self._show_ids) * stretch.differs, "$accent")
            yield [fit(row, room) for row in (*rows, mark)]

    def _wrap(
        self, cut: Sequence[TextToken], differs: bool, number: int, width: int
    ) -> Iterator[tuple[Content, Content]]:
        """Some tokens as lines of at most `width` cells, each with its line of ids."""
        texts, ids = Content(), Content()
        for index, token in zip(count(number), cut, strict=False):
            style = token_style(index, no_color=self.app.no_color)
            if token.id is None:
                style = "strike $error"
            elif not differs and len(self._names) > 1 and not self.app.no_color:
                style = _ALIKE_STYLES[index % 2]
            label = ("?" if token.id is None else str(token.id)) if self._show_ids else ""
            for part in chop_cells(visible(token.data, whitespace=True), width - 1):
                room = max(cell_len(part), len(label)) + self._show_ids
                if texts and texts.cell_length + room > width:
                    yield texts, ids
                    texts, ids = Content(), Content()
                texts += fit(Content.styled(part, style), room)
                ids += fit(muted(label), room)
        yield texts, ids


def _side_by_side(columns: Sequence[Sequence[Content]]) -> list[Content]:
    return [Content().join(parts) for parts in zip(*columns, strict=True)]


def describe_counts(names: Sequence[str], stretches: Sequence[Stretch]) -> Content:
    """How many tokens each tokenizer needs, with a star for the fewest."""
    counts = [sum(len(each.cuts[index]) for each in stretches) for index in range(len(names))]
    return Content("    ").join(
        line(f"{name} · ")
        + line(plural(tokens, "token"), "bold")
        + line(" ★" * (tokens == min(counts) < max(counts)), "$accent")
        for name, tokens in zip(names, counts, strict=True)
    )
