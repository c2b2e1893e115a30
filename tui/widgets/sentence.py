"""A sentence of the user's text, cut into the tokens that it has after some number of merges."""

from itertools import accumulate

from rich.cells import cell_len

from toktui.engine.base.display import visible
from toktui.engine.base.units import plural
from toktui.engine.tokenizer.inspection import TextToken
from toktui.engine.training.replay import Replay, Step
from toktui.themes import TOKEN_COLORS
from toktui.tui.text import line, muted
from toktui.tui.widgets.token_flow import TokenFlow, token_style

_FRAME = 2
_MOST_ROWS = 3


class Sentence(TokenFlow, can_focus=False):
    """A panel with the sentence's tokens.

    A token's colour depends on where it starts, so that a merge recolours only its own place.
    """

    def __init__(self) -> None:
        super().__init__(id="sentence")
        self._step: Step | None = None
        self._first: Step | None = None
        self._newest = b""
        self._colors: list[int] = []

    def clear(self) -> None:
        self._step, self.border_title = None, "A sentence of your text"
        self.say(muted("It will fuse into tokens here, as the merges arrive."))

    def show_after(self, replay: Replay, merges: int) -> None:
        step = replay.steps[replay.index_at(merges)]
        count = line(plural(len(step.tokens), "token"), "bold $foreground")
        title = count + muted(f" after {plural(merges, 'merge')}")
        if title.markup != self.border_title:
            self.border_title = title
        newest = step.newest if step.merges == merges else b""
        if (step, newest) == (self._step, self._newest):
            return
        self._step, self._first, self._newest, self._colors = step, replay.steps[0], newest, []
        for offset in accumulate(map(len, step.tokens), initial=0):
            color = offset % TOKEN_COLORS
            self._colors.append((color + (self._colors[-1:] == [color])) % TOKEN_COLORS)
        self.show([TextToken(0, data) for data in step.tokens])

    def on_resize(self) -> None:
        """Size the panel for the sentence before any merge, so that its height never changes."""
        if self._first and self.size.width > 1:
            cells = sum(cell_len(visible(data, whitespace=True)) for data in self._first.tokens)
            self.styles.height = min(cells // (self.size.width - 1) + 1, _MOST_ROWS) + _FRAME
        self.lay_out()

    def _style(self, index: int, token: TextToken) -> str:
        if self.app.no_color:
            return token_style(index, no_color=True)
        if token.data == self._newest:
            return "bold $on-primary on $accent"
        return token_style(self._colors[index], no_color=False)
