"""The app's bottom two rows: the `toktui` command for the screen, then the keys that work now."""

from textual.binding import Binding
from textual.content import Content

from toktui.tui.text import key, line, muted
from toktui.tui.widgets.controls import Field, TextBox
from toktui.tui.widgets.header import clickable, spread
from toktui.tui.widgets.readout import Links


class Footer(Links):
    """The footer, drawn as one text. Textual's is slow, as it mounts a widget for each key."""

    def describe(self, command: str) -> None:
        width = self.screen.size.width - 2
        copy = clickable(key("c") + muted(" copy"), "screen.copy_command")
        shown = [each for each in self.screen.active_bindings.values() if each.binding.show]
        if isinstance(self.screen.focused, Field | TextBox):  # it takes every character
            shown = [each for each in shown if len(key_name(each.binding)) > 1]
        general = [each.binding for each in shown if each.node in (self.app, self.screen)]
        general.sort(key=lambda binding: binding.action == "quit")
        own = [each.binding for each in shown if each.binding not in general]
        right = self._keys(general if width > 100 else [b for b in general if b.key != "ctrl+p"])
        while own and self._keys(own).cell_length + right.cell_length + 2 > width:
            own.pop()
        top = spread(muted("$ ") + line(command, "$muted"), copy, width)
        self.show(top + "\n" + spread(self._keys(own), right, width))

    def _keys(self, bindings: list[Binding]) -> Content:
        return Content("  ").join(
            clickable(
                key(key_name(binding)) + f" {binding.description}",
                f"app.simulate_key({binding.key!r})",
            )
            for binding in bindings
        )


def key_name(binding: Binding) -> str:
    name = binding.key_display or binding.key.partition(",")[0]
    return {"escape": "esc"}.get(name, name.replace("ctrl+", "^"))
