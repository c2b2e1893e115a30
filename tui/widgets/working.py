"""The base of every widget that has `@work` methods."""

from textual.widget import Widget


class Working(Widget):
    """A widget whose workers stop before its children are removed.

    Textual stops them only afterwards. A worker that woke in between would draw on a child that
    is gone, and that ends the app with an error.
    """

    async def _message_loop_exit(self) -> None:
        self.workers.cancel_node(self)
        await super()._message_loop_exit()
