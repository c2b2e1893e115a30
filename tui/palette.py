"""The command palette: every action of every screen, those of the screen in view first."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.command import CommandPalette, DiscoveryHit, Hit, Hits, Provider

from toktui.tui.screens.page import Page
from toktui.tui.workbench import PAGES

if TYPE_CHECKING:
    from toktui.tui.app import ToktuiApp

_Command = tuple[str, Callable[[], Any]]


class Palette(CommandPalette):
    def dismiss(self, result: None = None) -> AwaitComplete:
        """Close the palette only once. Textual's method fails on two quick presses of Enter."""
        return super().dismiss(result) if self.is_active else AwaitComplete()


class Commands(Provider):
    _has_run = False

    async def discover(self) -> Hits:
        for title, do in self._commands():
            yield DiscoveryHit(title, partial(self._run_once, do))

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for title, do in self._commands():
            if score := matcher.match(title):
                yield Hit(score, matcher.highlight(title), partial(self._run_once, do))

    def _run_once(self, do: Callable[[], Any]) -> Any:
        """Run the command only once, even if a second Enter arrives before the palette closes."""
        if self._has_run:
            return None
        self._has_run = True
        return do()

    @property
    def _toktui(self) -> "ToktuiApp":
        return cast("ToktuiApp", self.app)

    def _commands(self) -> Iterator[_Command]:
        app, workbench = self._toktui, self._toktui.workbench
        pages = list(PAGES.values()) if self.screen is workbench else []
        in_view = type(workbench.page)
        if pages:
            yield from self._actions(in_view)
        yield from ((f"Go to {p.NAME}", partial(workbench.action_go, p.NAME)) for p in pages)
        for name in app.available_themes:
            yield f"Theme: {name}", partial(app.restyle, theme=name)
        braille = not app.session.settings.braille
        yield (
            f"Plots: use {'braille' if braille else 'blocks'}",
            partial(app.restyle, braille=braille),
        )
        for page in pages:
            yield from self._actions(page) if page is not in_view else ()
        if app.session.jobs.running:
            yield "App: cancel every job", app.session.jobs.cancel_all
        yield "Models: add, extend or prune a tokenizer", workbench.action_models
        yield "App: copy the headless command", workbench.action_copy_command
        yield "App: help and glossary", workbench.action_help
        yield "App: quit", app.action_quit

    def _actions(self, page: type[Page]) -> Iterator[_Command]:
        in_view = self._toktui.workbench.page
        for binding in page.explained_bindings():
            if not isinstance(in_view, page) or in_view.can(binding.action):
                title = f"{page.NAME}: {binding.tooltip[0].lower()}{binding.tooltip[1:]}"
                yield title, partial(self._do, page, binding)

    def _do(self, page: type[Page], binding: Binding) -> None:
        self._toktui.workbench.do(page.NAME, binding.action)
