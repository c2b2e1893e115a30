"""Shows a job's progress on a terminal as a live bar, which is erased when the job ends."""

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from toktui.cli.progress import Extras, View
from toktui.engine.base.display import visible
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_duration

_WIDEST = 80


class BarView(View):
    interval = 0.1

    def __init__(self, extras: Extras) -> None:
        super().__init__(extras)
        self._live: Live | None = None

    def show(self, progress: Progress, seconds: float) -> None:
        if self._live is None:
            self._live = Live(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        bar = _bar(progress, seconds, min(self._live.console.width, _WIDEST))
        lines = [", ".join(progress.measures()), self.extras.words(progress)]
        captions = [Text(line, "dim", no_wrap=True, overflow="crop") for line in lines if line]
        self._live.update(Group(bar, *captions), refresh=True)

    def clear(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None


def _bar(progress: Progress, seconds: float, width: int) -> Table:
    fraction = progress.fraction
    row = Table.grid(Column(min_width=11), Column(ratio=1), Column(), padding=(0, 1), expand=True)
    row.width = width
    share = "" if fraction is None else f"{int(fraction * 100)}%"
    row.add_row(
        Text(visible(progress.phase[:1].upper() + progress.phase[1:]), "bold", no_wrap=True),
        ProgressBar(
            total=None if fraction is None else 1,
            completed=fraction or 0,
            complete_style="cyan",
            finished_style="green",
            pulse_style="cyan",
        ),
        Text.assemble(f"{share:>4} ", (f"{format_duration(seconds):>7}", "dim"), no_wrap=True),
    )
    return row
