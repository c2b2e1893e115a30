"""Drives the app as a user does, and reads what is on its screen."""

import asyncio
import html
import re
import time
from contextlib import asynccontextmanager

from rich.cells import cell_len

from toktui.tui.app import ToktuiApp
from toktui.tui.widgets.controls import Action

PATIENCE_SECONDS = 20

_RUN_OF_TEXT = re.compile(r' x="([\d.]+)" y="([\d.]+)" textLength[^>]*>(.*?)</text>')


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
        """The rows of the terminal, from the same picture that a screenshot has."""
        rows = [""] * (self.app.size.height + 1)
        for x, y, text in _RUN_OF_TEXT.findall(self.app.export_screenshot()):
            row, column = round((float(y) - 20) / 24.4), round(float(x) / 12.2)
            gap = " " * (column - cell_len(rows[row]))
            rows[row] += gap + html.unescape(text).replace("\xa0", " ")
        return rows[:-1]

    @property
    def text(self):
        return "\n".join(self.lines)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def fill(self, field_id, text):
        field = self.page.query_one(f"#{field_id}")
        field.focus()
        await self.pilot.pause()
        field.select_all()
        await self.press("backspace", *text)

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
            await self.until(lambda: self.session.jobs.idle)
            await self.pilot.pause(0.06)
            if self.session.jobs.idle:
                return


@asynccontextmanager
async def open_app(training=None, size=(80, 24)):
    async with ToktuiApp(training).run_test(size=size, notifications=True) as pilot:
        yield User(pilot)
