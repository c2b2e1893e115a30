"""Text as the tokens it is cut into, each on its own colour."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, chop_cells
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from toktui.engine.base.display import visible
from toktui.engine.tokenizer.inspection import TextToken
from toktui.themes import TOKEN_COLORS

_Chip = tuple[str, str, str]
"""Text, its style, and the id to go under it."""


def token_style(index: int, *, no_color: bool) -> str:
    if no_color:
        return "underline" if index % 2 else "reverse"
    return f"$token-text on $token-{index % TOKEN_COLORS}"


class TokenFlow(ScrollView, can_focus=True):
    """A panel of tokens, wrapped between tokens. With `show_ids`, each has its id beneath it."""

    ALLOW_SELECT = False

    def __init__(
        self, *, empty: str = "", line_ends: tuple[bytes, ...] = (b"\n",), id: str | None = None
    ) -> None:
        super().__init__(id=id, classes="panel")
        self.tokens: Sequence[TextToken] = ()
        self._message = Content.styled(empty, "$muted")
        self._line_ends = line_ends
        self._show_ids = False
        self._mask: Sequence[int] = ()
        self._rows: list[list[_Chip]] = []

    def show(
        self, tokens: Sequence[TextToken], *, show_ids: bool = False, mask: Sequence[int] = ()
    ) -> None:
        """Draw the tokens. Those whose entry in `mask` is 0 get no colour."""
        self.tokens, self._show_ids, self._mask = tokens, show_ids, mask
        self.on_resize()

    def say(self, message: Content) -> None:
        """Show a message in place of tokens."""
        self._message = message
        self.show(())

    def on_resize(self) -> None:
        self.lay_out()

    def lay_out(self) -> None:
        width = self.size.width - 1  # a column for the scrollbar
        self._rows = list(self._wrap(width)) if width > 1 else []
        self.virtual_size = Size(0, len(self._rows) * (1 + self._show_ids))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        line = self._line(self.scroll_offset.y + y, width)
        strips = Visual.to_strips(self, line, width, None, self.visual_style)
        at = 0 if self.tokens else y
        strip = strips[at] if at < len(strips) else Strip([])
        return strip.adjust_cell_length(width, self.visual_style.rich_style)

    def _line(self, y: int, width: int) -> Content:
        if not self.tokens:
            return self._message
        index, is_ids = divmod(y, 1 + self._show_ids)
        row = self._rows[index] if index < len(self._rows) else []
        parts: list[tuple[str, str]] = []
        for text, style, label in row:
            shown = (label, "$muted") if is_ids else (text, style)
            parts += [shown, (" " * (_room(text, label) - cell_len(shown[0])), "")]
        return Content.assemble(*parts).truncate(width)

    def _style(self, index: int, token: TextToken) -> str:
        if token.id is None:
            return "strike $error"
        if self._mask and not self._mask[index]:
            return "$muted"
        return token_style(index, no_color=self.app.no_color)

    def _wrap(self, width: int) -> Iterator[list[_Chip]]:
        row: list[_Chip] = []
        used = 0
        for index, token in enumerate(self.tokens):
            style = self._style(index, token)
            label = ("?" if token.id is None else str(token.id)) if self._show_ids else ""
            for part in chop_cells(visible(token.data, whitespace=True), width):
                if row and used + _room(part, label) > width:
                    yield row
                    row, used = [], 0
                row.append((part, style, label))
                used += _room(part, label)
            if token.data.endswith(self._line_ends):
                yield row
                row, used = [], 0
        if row:
            yield row


def _room(text: str, label: str) -> int:
    return max(cell_len(text), len(label)) + bool(label)
