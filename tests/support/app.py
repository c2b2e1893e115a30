"""Drives the app as a user does, and reads what is on its screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual.strip import Strip

from toktui.tui.app import ToktuiApp
from toktui.tui.widgets.controls import Action

PATIENCE_SECONDS = 90
"""Only a failing test waits this long. On a busy machine the app's jobs, which are niced, crawl."""


class User:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.session = pilot.app.session

    @property
    def page(self):
        return self.app.workbench.page

    @property
    def lines(self):
        """The rows of the terminal, drawn as for a screenshot but without its costly SVG."""
        behind = self.app._background_screens
        drawn = self.app.screen._compositor.render_update(full=True, screen_stack=behind)
        return [Strip.join(row).text.rstrip() for row in drawn.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    async def press(self, *keys):
        """One at a time: between keys, the pilot waits only for the processor to look idle."""
        for key in keys:
            await self.pilot.press(key)

    async def fill(self, field_id, text):
        """Focus a field and set its text. That is much faster than pressing a key at a time."""
        field = self.page.query_one(f"#{field_id}")
        field.focus()
        await self.pilot.pause()
        field.value = text
        await self.pilot.pause()

    async def run_command(self, title):
        await self.press("ctrl+p")
        await self.see("Search for commands")
        self.app.screen.query_one("CommandInput").value = title
        await self.until(lambda: self.text.count(title) == 2 and "Go to" not in self.text)
        await self.press("enter")
        await self.until(lambda: not self.app.screen.query("CommandInput"))

    async def click(self, label):
        """Click the button with this label."""
        await self.pilot.pause()
        [button] = [b for b in self.app.screen.query(Action) if b.label == label and b.region.area]
        assert await self.pilot.click(button)

    async def click_text(self, text, times=1):
        await self.see(text)
        y, row = next((y, row) for y, row in enumerate(self.lines) if text in row)
        await self.pilot.click(offset=(row.index(text), y), times=times)

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline and self.app.is_running, self.text
            await asyncio.sleep(0.05)

    async def see(self, text):
        await self.until(lambda: text in self.text)

    async def settle(self):
        """Wait until no job is left, and the screen has caught up."""
        while True:
            await self.until(self._is_at_rest)
            await self.pilot.pause()
            if self._is_at_rest():
                return

    def _is_at_rest(self):
        """Workers behind a dialog do not count: they are waiting for its answer."""
        nodes = (worker.node for worker in self.app.workers if not worker.is_finished)
        working = any(self.app.screen in node.ancestors_with_self for node in nodes)
        return self.session.jobs.idle and not working


@asynccontextmanager
async def open_app(training=None, size=(80, 24), page=None):
    """`page` is the digit of a screen to go to first."""
    async with ToktuiApp(training).run_test(size=size, notifications=True) as pilot:
        if page:
            await pilot.press(page)
        yield User(pilot)
