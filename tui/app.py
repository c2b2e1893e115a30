"""The application: themes, settings, the palette and quitting."""

import asyncio
import os
import signal
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events, work
from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen

from toktui.engine.base.display import visible
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.files import home
from toktui.themes import load_themes
from toktui.tui.cell_widths import give_spacing_marks_a_cell
from toktui.tui.dialogs.confirm import Confirm
from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.palette import Commands, Palette
from toktui.tui.session import Session
from toktui.tui.settings import Settings
from toktui.tui.widgets.plot import Plot
from toktui.tui.workbench import Workbench

if TYPE_CHECKING:
    from toktui.engine.workflows.train import TrainRequest

_STYLES = Path(__file__).parent / "styles"
_INTERRUPTED = 130
_TOAST_SECONDS = 0.1


class ToktuiApp(App[None]):
    TITLE = "toktui"
    CSS_PATH: ClassVar = [_STYLES / "frame.tcss", *sorted(_STYLES.glob("screens/*.tcss"))]
    COMMANDS: ClassVar = {Commands}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+p", "command_palette", "palette", priority=True),
        Binding("ctrl+q", "quit", "quit", priority=True),
    ]

    def __init__(self, request: "TrainRequest | None" = None) -> None:
        no_color = bool(os.environ.get("NO_COLOR"))
        give_spacing_marks_a_cell()
        super().__init__(ansi_color=no_color or None)
        self.animation_level = "none"
        self.session = Session()
        self.training = replace(request, keep_counts=True).job() if request else None
        """The training that the command line asked for."""
        if request:
            self.session.recipe, self.session.resources = request.recipe, request.resources
        self._quit_question: Confirm | None = None
        self._is_leaving = False
        self._load_looks(no_color)
        self.workbench = Workbench(self.session, self.training)

    def get_default_screen(self) -> Screen[None]:
        return self.workbench

    def on_mount(self) -> None:
        for warning in self._warnings:
            self.notify(visible(warning), severity="warning", timeout=12, markup=False)

    def on_ready(self) -> None:
        if not self.is_headless:
            self.workbench.build_ahead()
            self._end_on_signals()

    def on_unmount(self) -> None:
        self.session.jobs.stop_all()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            for screen in self.screen_stack[-1:]:
                if isinstance(screen, Dialog):
                    screen.before_key(event)
        await super().on_event(event)

    async def action_quit(self) -> None:
        if self._quit_question:
            self._quit_question.action_agree()
        else:
            self._quit()

    def action_command_palette(self) -> None:
        # Textual's palette fails if the app ends while it opens.
        if not self._is_leaving and not isinstance(self.screen, Palette):
            self.push_screen(Palette())

    def notify(self, *arguments: Any, **options: Any) -> None:
        """Show a toast, and lay it out again soon, since Textual may leave it cropped."""
        super().notify(*arguments, **options)
        self.set_timer(_TOAST_SECONDS, self._lay_out_toasts)

    def copy_to_clipboard(self, text: str) -> None:
        """Copy text, escaping bytes that are not UTF-8, on which Textual would fail."""
        super().copy_to_clipboard(text.encode(errors="backslashreplace").decode())

    def restyle(self, **choices: Any) -> None:
        """Change the theme or the style of the plots, and save that in the settings."""
        try:
            self.session.remember(**choices)
        except ToktuiError as error:
            self.notify(visible(str(error)), severity="warning", markup=False)
        self.theme = self.session.settings.theme
        self.set_class(not self.session.settings.braille, "-blocks")
        self.workbench.query(Plot).refresh()

    @work(group="quit", exclusive=True)
    async def _quit(self) -> None:
        jobs = self.session.jobs
        if titles := " and ".join(job.title for job in jobs.running):
            detail = f"{titles} will be stopped. Nothing half-written is left behind."
            self._quit_question = Confirm("Quit?", detail, yes="Stop and quit", no="Carry on")
            agreed = await self.push_screen_wait(self._quit_question)
            self._quit_question = None
            if not agreed:
                return
        self._is_leaving = True
        await asyncio.to_thread(jobs.stop_all)
        self.exit()

    def _lay_out_toasts(self) -> None:
        for screen in self.screen_stack[-1:]:  # there is none while the app closes
            screen.query("Toast").refresh(layout=True)

    def _end_on_signals(self) -> None:
        """Handle signals so that the jobs stop and, unless it is gone, the terminal is restored."""
        if sys.platform == "win32":
            return
        leave = partial(self.exit, return_code=_INTERRUPTED)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, leave)
        signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=self._abandon).start())

    def _abandon(self) -> None:
        """Stop the jobs and exit at once. Textual could hang writing to a closed terminal."""
        self.session.jobs.stop_all()
        os._exit(_INTERRUPTED)

    def _load_looks(self, no_color: bool) -> None:
        themes, self._warnings = load_themes(home() / "themes")
        try:
            self.session.settings = Settings.load()
        except ToktuiError as error:
            self._warnings.append(str(error))
        if self.session.settings.theme not in themes:
            self._warnings.append(
                f"The theme {self.session.settings.theme!r} is gone; this is dark."
            )
            self.session.settings = replace(self.session.settings, theme="dark")
        textuals = self.available_themes.keys() - themes.keys()
        for theme in themes.values():
            self.register_theme(theme)
        self.theme = "terminal" if no_color else self.session.settings.theme
        for name in textuals:  # they lack the colours of plots and tokens
            self.unregister_theme(name)
        self.set_class(not self.session.settings.braille, "-blocks")
