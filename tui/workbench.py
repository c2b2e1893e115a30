"""The frame around the screens: header, footer, navigation, and the timer that polls jobs."""

import asyncio
from typing import TYPE_CHECKING, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.screen import Screen

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.shell import command_line
from toktui.engine.runs.folders import find_run
from toktui.engine.runs.paths import LATEST, find_run_path
from toktui.engine.runs.run import Run
from toktui.tui.dialogs.help import Help
from toktui.tui.dialogs.models import Models
from toktui.tui.screens.audit import AuditPage
from toktui.tui.screens.data import DataPage
from toktui.tui.screens.evaluate import EvaluatePage
from toktui.tui.screens.export import ExportPage
from toktui.tui.screens.inspect import InspectPage
from toktui.tui.screens.page import Page
from toktui.tui.screens.runs import RunsPage
from toktui.tui.screens.start import StartPage
from toktui.tui.screens.train import TrainPage
from toktui.tui.screens.tune import TunePage
from toktui.tui.session import Session
from toktui.tui.widgets.footer import Footer
from toktui.tui.widgets.header import Header
from toktui.tui.widgets.working import Working

if TYPE_CHECKING:
    from toktui.engine.base.jobs import Job
    from toktui.engine.workflows.train import Trained

PAGES: dict[str, type[Page]] = {
    page.NAME: page
    for page in (
        StartPage,
        DataPage,
        TunePage,
        TrainPage,
        EvaluatePage,
        InspectPage,
        ExportPage,
        RunsPage,
        AuditPage,
    )
}

# Drawing takes the GIL and a core from the workers, so progress is drawn no oftener than this.
_POLL_SECONDS = 0.25
_BUILDING_PAUSE_SECONDS = 0.15


class Workbench(Screen[None], Working):
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "-narrow"), (124, "-wide")]  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar = [(0, "-short"), (34, "-tall")]  # type: ignore[misc]
    # The digits have priority, so that `3` acts before an Enter that is typed right after it.
    # A text field still gets its digits.
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(str(number), f"go('{name}')", show=False, priority=True)
            for number, name in enumerate(PAGES)
        ),
        Binding("b", "models", show=False),
        Binding("c", "copy_command", show=False),
        Binding("question_mark", "help", "help", key_display="?"),
        Binding("f1", "help", show=False),
        Binding("q", "app.quit", show=False),
    ]

    def __init__(self, session: Session, training: "Job[Trained] | None") -> None:
        super().__init__()
        self.session = session
        self._training = training
        first = "Train" if training else "Data" if _has_runs() else "Start"
        self.page = PAGES[first](session)
        self._pages: dict[str, Page] = {self.page.NAME: self.page}
        self._header, self._footer = Header(list(PAGES)), Footer()
        self._known_run: Run | None = None
        self._building = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield self._header
        yield Container(self.page, id="pages")
        yield self._footer

    def on_mount(self) -> None:
        self.bindings_updated_signal.subscribe(self, lambda _: self._describe())
        self.set_interval(_POLL_SECONDS, self._poll)
        self._enter()
        if self._training and isinstance(self.page, TrainPage):
            self.page.follow(self._training)
        else:
            self._open_latest_run()

    def on_resize(self) -> None:
        self._describe()

    async def on_page_go(self, message: Page.Go) -> None:
        await self.action_go(message.name)
        if message.show_run and isinstance(self.page, TrainPage):
            self.page.action_show_run()

    async def action_go(self, name: str) -> None:
        page = await self._built(name)
        route = self.session.route
        if route and self.page.NAME == route.screens[-1] != name:
            self.session.route = None
        self.page.leave()
        self.page.display = False
        self.page, page.display = page, True
        self._enter()

    @work
    async def do(self, name: str, action: str) -> None:
        """Go to a screen, let it load, and run one of its actions."""
        if name != self.page.NAME:
            await self.action_go(name)
            while any(w.node is self.page and w.group == "load" for w in self.workers):
                await asyncio.sleep(0.05)
        if self.page.can(action):
            await self.page.run_action(action)
        else:
            self.notify(f"That cannot be done yet. {name} shows the next step.")

    async def action_on_page(self, action: str) -> None:
        """Pass an action on to the page in view, which a clickable text cannot address itself."""
        await self.page.run_action(action)

    def action_leave_field(self) -> None:
        self.page.rest()

    def action_copy_command(self) -> None:
        self.app.copy_to_clipboard(command := self._command())
        self.notify(command, title="Copied", markup=False)

    @work(group="models", exclusive=True)
    async def action_models(self) -> None:
        answer = await self.app.push_screen_wait(Models(self.session))
        if answer is None:
            self._enter()  # the baselines may have changed
        elif isinstance(answer, Run):
            self.session.run = answer
            self.page.go("Train", show_run=True)
        else:
            self.session.recipe = answer
            self.page.go("Train")

    def action_help(self) -> None:
        self.app.push_screen(Help(self.page, list(PAGES)))

    @work
    async def build_ahead(self) -> None:
        """Build the other screens in advance, but not during a job, which that would slow."""
        for name in ("Train", *list(PAGES)[1:], "Start"):
            await asyncio.sleep(_BUILDING_PAUSE_SECONDS)
            while self.session.jobs.running:
                await asyncio.sleep(_POLL_SECONDS)
            await self._built(name)

    async def _built(self, name: str) -> Page:
        if name in self._pages and self._pages[name].is_mounted:
            return self._pages[name]
        async with self._building:
            if name not in self._pages:
                self._pages[name] = page = PAGES[name](self.session)
                page.display = False
                await self.query_one("#pages").mount(page)
        return self._pages[name]

    def _enter(self) -> None:
        self._known_run = self.session.run
        self.page.enter()
        self.page.poll()
        self.page.rest()
        self.page.changed()

    def _command(self) -> str:
        return " && ".join(map(command_line, self.page.commands()))

    def _poll(self) -> None:
        self._header.describe(self.page.NAME, self.session)
        if self.page.is_busy:
            self.page.poll()

    def _describe(self) -> None:
        if self._known_run is not self.session.run:  # a training ended behind this screen
            self._known_run = self.session.run
            self.page.enter()
            self.page.changed()
        self._header.describe(self.page.NAME, self.session)
        self._footer.describe(self._command())

    @work
    async def _open_latest_run(self) -> None:
        latest = await self.session.jobs.fetch(lambda _: find_run(LATEST))
        if isinstance(latest, Run) and self.session.run is None:
            self.session.run = latest
            self._describe()


def _has_runs() -> bool:
    try:
        return find_run_path(LATEST) is not None
    except (OSError, ToktuiError):  # Runs will say what is wrong
        return True
