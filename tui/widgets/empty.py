"""What a screen shows until it has something: why it is empty, and the next step."""

from textual.app import ComposeResult
from textual.containers import Container, VerticalGroup
from textual.content import Content

from toktui.tui.text import line, muted, next_step
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.readout import Readout


class Empty(Container):
    """A message that replaces its sibling widgets while the screen has the class `-empty`."""

    def __init__(self) -> None:
        super().__init__()
        self.text = Readout()
        self._button, self._holder = Action("Train", "go", primary=True), VerticalGroup()

    def compose(self) -> ComposeResult:
        with VerticalGroup():
            yield self.text
            with self._holder:
                yield self._button

    def say(
        self, heading: str, *paragraphs: Content, button: tuple[str, str] | None = None
    ) -> None:
        """Show a heading and paragraphs. `button` is the label and action of a button below."""
        self.text.show(Content("\n\n").join([line(heading, "bold"), *paragraphs]))
        self._holder.display = button is not None
        if button:
            self._button.label, self._button.runs = button

    def invite_training(self, explanation: str) -> None:
        steps = next_step(("3", "Train one"), ("0", "Add a language to a model, or audit one"))
        button = ("Go to Train", "go('Train')")
        self.say("There is no tokenizer yet", muted(explanation), steps, button=button)
