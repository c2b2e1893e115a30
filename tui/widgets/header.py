"""The app's top two rows: a tab for each screen, then the chosen data, the run and any job."""

from collections.abc import Sequence
from pathlib import Path

from textual.content import Content
from textual.style import Style

from toktui.tui.session import Session
from toktui.tui.text import line, muted
from toktui.tui.widgets.progress import bar
from toktui.tui.widgets.readout import Links


def clickable(content: Content, action: str) -> Content:
    return content.stylize(Style.from_meta({"@click": action}))


def spread(left: Content, right: Content, width: int) -> Content:
    """A row with `left` and `right` at its two ends. If they do not fit, `left` is shortened."""
    room = max(width - right.cell_length - 2, 1)
    left = left.truncate(room, ellipsis=True) if left.cell_length > room else left
    return left.pad_right(max(width - left.cell_length - right.cell_length, 1)) + right


def tabs(
    labels: Sequence[tuple[str, str, str]], active: str, style: str, width: int = 80
) -> Content:
    """A row of tabs, each given as a key, a name and an action.

    Where the row is too wide, the gaps are dropped, and then the names of the inactive tabs.
    """

    def tab(key: str, name: str, form: str) -> Content:
        if name == active:
            gap = "" if form.endswith(" ") else " "
            return Content.assemble(gap, (f" {key} {name} ", f"{style} $primary"))
        return Content.assemble((f" {key}", "$muted"), form.format(name))

    rows = [
        Content().join(clickable(tab(key, name, form), action) for key, name, action in labels)
        for form in (" {} ", " {}", " ")
    ]
    return next((row for row in rows if row.cell_length <= width), rows[-1])


class Header(Links):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self._tabs = [(str(i), name, f"screen.go('{name}')") for i, name in enumerate(names)]

    def describe(self, active: str, session: Session) -> None:
        width = self.screen.size.width - 2
        brand = Content.assemble(("tok", "bold"), ("tui", "bold $primary"), "  ")
        top = tabs(self._tabs, active, "bold reverse", width)
        if brand.cell_length + top.cell_length <= width:
            top = brand + top
        job = _job(session, 20 if width > 100 else 8) or _route(session, active, width > 110)
        room = max((width - job.cell_length - 16) // 2, 4)
        self.show(top + "\n" + spread(_data(session, room) + _run(session, room), job, width))


def _data(session: Session, room: int) -> Content:
    names = " + ".join(Path(source).name or source for source in session.recipe.sources)
    return muted("data ") + line(names).truncate(room, ellipsis=True)


def _run(session: Session, room: int) -> Content:
    run = session.run
    name = line(run.name) + muted(f" {run.vocab_size:,}") if run else muted("none yet")
    return muted("   run ") + name.truncate(room, ellipsis=True)


def _route(session: Session, active: str, in_full: bool) -> Content:
    """Show how far the user is through the screens of the task that they chose on Start."""
    route = session.route
    if route is None:
        return Content()
    if in_full or len(route.screens) < 3:
        steps = (
            line(name, "bold $primary" if name == active else "$muted") for name in route.screens
        )
        return line(f"{route.title}: ") + muted(" › ").join(steps)
    if active not in route.screens:
        return Content()
    place = line(f"step {route.screens.index(active) + 1} of {len(route.screens)}", "$primary")
    return place + muted(f", then {following}" if (following := route.after(active)) else "")


def _job(session: Session, bar_width: int) -> Content:
    if not (jobs := session.jobs.running):
        return Content()
    job, progress = jobs[-1], jobs[-1].context.progress
    title = Content.styled(f"● {job.title} ", "$accent")
    others = muted(f" +{len(jobs) - 1}" if len(jobs) > 1 else "")
    if job.context.stop.is_set():
        return title + muted("stopping") + others
    if progress.fraction is None:
        phase = "" if progress.phase == job.title.lower() else progress.phase
        return title + muted(phase) + others
    done = bar(progress.fraction, bar_width, "$accent")
    return title + done + muted(f"{progress.fraction:5.0%}") + others
