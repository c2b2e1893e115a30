"""The result of a job: a sentence or two, any warnings, and the next step."""

from collections.abc import Sequence

from textual.content import Content

from toktui.tui.text import key, line, muted
from toktui.tui.widgets.header import clickable
from toktui.tui.widgets.readout import Links

_REMARK_ROWS = {"short": 2, "tall": 4}
_KEY_NAMES = {"esc": "escape", "!": "exclamation_mark"}


class Card(Links):
    """A box for a job's result, hidden while empty. The key `!` shows its remarks in full."""

    def __init__(self) -> None:
        super().__init__(classes="-away")
        self.remarks: Sequence[Content] = ()
        self._shown: Sequence[Content] = ()
        self._sentences: Sequence[Content] = ()
        self._steps: Sequence[tuple[str, str]] = ()

    def say(
        self,
        *sentences: Content,
        remarks: Sequence[Content] = (),
        asides: Sequence[Content] = (),
        steps: Sequence[tuple[str, str]] = (),
        state: str = "done",
    ) -> None:
        """Show a result: the sentences, then the remarks cut to a few rows, then the next steps.

        `asides` are further remarks that only the key `!` shows. Each step is a key and what it
        does. The state is "done", "waiting" or "failed".
        """
        self._sentences, self._shown, self.remarks = sentences, remarks, [*remarks, *asides]
        self._steps = [*steps, ("!", "More")] if asides else steps
        self.set_class(not sentences, "-away")
        self.set_class(state == "waiting", "-waiting")
        self.set_class(state == "failed", "-failed")
        self.on_resize()

    def on_resize(self) -> None:
        rows = _REMARK_ROWS["tall" if self.screen.has_class("-tall") else "short"]
        width = self.size.width or self.screen.size.width or 80
        remarks = [row for each in self._shown for row in each.wrap(width)]
        if len(remarks) > rows:
            more = _step("!", "read on")
            last = remarks[rows - 1].truncate(max(width - more.cell_length - 2, 0))
            remarks[rows - 1 :] = [last.rstrip() + muted("… ") + more]
        steps = _in_rows([_step(*each) for each in self._steps], width)
        self.show(Content("\n").join([*self._sentences, *remarks, *steps]))


def _in_rows(steps: Sequence[Content], width: int) -> list[Content]:
    """Put as many steps on a row as fit, so that no key is parted from what it does."""
    rows: list[Content] = []
    for step in steps:
        if rows and (joined := rows[-1] + "   " + step).cell_length <= width:
            rows[-1] = joined
        else:
            rows.append(step)
    return rows


def _step(name: str, effect: str) -> Content:
    press = f"app.simulate_key({_KEY_NAMES.get(name, name)!r})"
    return clickable(key(name) + line(f" {effect}"), press)
