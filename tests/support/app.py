"""Drives the app as a user does, and reads what is on its screen."""

import asyncio
import time
from contextlib import asynccontextmanager
from functools import partial
from unittest.mock import patch

from textual._wait import wait_for_idle
from textual.css.parse import parse
from textual.strip import Strip

from toktui.tui.app import ToktuiApp
from toktui.tui.widgets.controls import Action

PATIENCE_SECONDS = 90
"""Only a failing test waits this long. On a busy machine the app's jobs, which are niced, crawl."""

_MOST_TURNS = 2000
"""Of the event loop, after one key. Only a task that never waits uses them all."""

_parsed_styles = {}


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
        """One at a time, so that the screen has caught up before the next."""
        for key in keys:
            await self.pilot.press(key)

    async def fill(self, field_id, text):
        """Focus a field and set its text. That is much faster than pressing a key at a time."""
        await self.pilot.pause()  # a field that has no place yet would not be scrolled into view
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

        def shown():
            return [b for b in self.app.screen.query(Action) if b.label == label and b.region.area]

        await self.pilot.pause()
        await self.until(shown)
        [button] = shown()
        assert await self.pilot.click(button)

    async def click_text(self, text, times=1):
        await self.see(text)
        y, row = next((y, row) for y, row in enumerate(self.lines) if text in row)
        await self.pilot.click(offset=(row.index(text), y), times=times)

    async def until(self, condition):
        began = time.monotonic()
        while not condition():
            waited = time.monotonic() - began
            assert waited < PATIENCE_SECONDS and self.app.is_running, self.text
            await asyncio.sleep(min(0.01 + waited / 4, 0.05))
            await _run_until_quiet(self.app)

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


async def _wait_for_app(app, _least_seconds=0):
    """What the pilot does after each key, click and pause.

    Textual's own way is to sleep until the processor looks idle for 20 ms. That is slow, and on a
    busy machine it ends too early. So it is used only for what goes on in the background.
    """
    await _run_until_quiet(app)
    if app.is_running and _works_in_background(app):
        await wait_for_idle(0)
        await _run_until_quiet(app)


async def _run_until_quiet(app):
    """Let the app handle its messages and lay itself out, until none of its tasks can run."""
    ready = asyncio.get_running_loop()._ready
    for _ in range(_MOST_TURNS):
        await asyncio.sleep(0)
        if not ready and app.is_running and app.screen_stack:
            app.screen._on_timer_update()  # as `Pilot.pause` does, to draw without waiting
        if not ready:
            return


def _works_in_background(app):
    """Workers behind a dialog do not count: they are waiting for its answer."""
    behind = set(app.screen_stack[:-1])
    nodes = (worker.node for worker in app.workers if not worker.is_finished)
    working = any(behind.isdisjoint(node.ancestors_with_self) for node in nodes)
    return working or not app.session.jobs.idle


def _parse_once(*source, variable_tokens, **options):
    """Parse a style sheet once for each theme, and not twice for each app."""
    variables = tuple((name, *tokens) for name, tokens in variable_tokens.items())
    key = source, variables, *options.items()
    if key not in _parsed_styles:
        _parsed_styles[key] = list(parse(*source, variable_tokens=variable_tokens, **options))
    return _parsed_styles[key]


@asynccontextmanager
async def open_app(training=None, size=(80, 24), page=None):
    """`page` is the digit of a screen to go to first."""
    app = ToktuiApp(training)
    with (
        patch("textual.app.wait_for_idle", partial(_wait_for_app, app)),
        patch("textual.pilot.wait_for_idle", partial(_wait_for_app, app)),
        patch("textual.css.stylesheet.parse", _parse_once),
    ):
        async with app.run_test(size=size, notifications=True) as pilot:
            if page:
                await pilot.press(page)
            yield User(pilot)
