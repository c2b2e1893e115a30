"""Text that is redrawn only when it changes."""

from rich.style import Style
from textual.content import Content
from textual.widget import Widget


class Readout(Widget):
    """A widget of text, in which a str is never markup.

    Changing the text costs a new layout only if the height or the width is `auto`.
    """

    def __init__(
        self, content: Content | str = "", *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.content = Content(content) if isinstance(content, str) else content

    def show(self, content: Content | str) -> None:
        content = Content(content) if isinstance(content, str) else content
        if not content.is_same(self.content):
            self.content = content
            self.refresh(layout=self.styles.is_auto_height or self.styles.is_auto_width)

    def render(self) -> Content:
        return self.content


class Links(Readout):
    """Text with clickable parts, which keep their own styles."""

    ALLOW_SELECT = False

    @property
    def link_style(self) -> Style:
        return Style()

    @property
    def link_style_hover(self) -> Style:
        return Style(underline=True)
