"""A dialog for choosing the shares of a mixture, which are the sources' weights in training.

If the last training's word counts are still in memory, each change retrains from them and shows how
well each source is then compressed.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.content import Content

from toktui.engine import sources
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.jobs import Job
from toktui.engine.base.shell import command_line
from toktui.engine.base.units import format_bytes, format_duration
from toktui.engine.counting.mixture import Weights, as_percents, tempered
from toktui.engine.recipe.keywords import OPTIONS, with_options
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.parallel import language_of
from toktui.engine.training.progress import BalanceDetail
from toktui.engine.training.scoring import SourceScore
from toktui.engine.workflows.remix import RemixRequest
from toktui.engine.workflows.train import Trained
from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.dialogs.file_picker import FilePicker
from toktui.tui.option_text import in_form_terms
from toktui.tui.session import Session
from toktui.tui.text import failure, line, muted, notices, short_path
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action, Field, Labelled
from toktui.tui.widgets.progress import bar
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

_STEP = 5
_MOST_SOURCES_BY_POINTS = 10
_FACTOR = 1.25  # where shares do not move in whole percents, a key multiplies or divides by this
_PAUSE_SECONDS = 0.25  # lets a held key come to rest before retraining
_BAR_WIDTH = 10
_OTHER_ROWS = 15
_FAR_SCALED = 10
_COLUMNS = (
    Column("Source", 18, grow=1),
    Column("Text", 7, right=True),
    Column("", _BAR_WIDTH, optional=1),
    Column("Share", 5, right=True),
    Column("Scaled", 7, right=True),
)
_SCORE_COLUMNS = (Column("Bytes/token", 11, right=True), Column("Diff %", 7, right=True))
_COST_COLUMN = Column("Cost", 4, right=True)


class MixtureDialog(Dialog[Recipe]):
    """A dialog whose result is the recipe with the chosen shares, or with `--balance`."""

    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,minus", f"shift({-_STEP})", show=False),
        Binding("right,plus", f"shift({_STEP})", show=False),
        Binding("up,down", "leave_text", show=False),
        Binding("b", "balance", show=False),
        Binding("enter", "keep", show=False),
    ]

    def __init__(self, recipe: Recipe, session: Session) -> None:
        keys = "↑↓ source · ←→ share · 0-9 type · b balance · enter keep · esc close"
        super().__init__("Mixture", keys)
        self._recipe, self._session = recipe, session
        mixed = _with_mix(recipe, (1.0,) * len(recipe.sources))
        can_score = session.kept and session.kept.probes  # counts files have no text to score
        self._kept = session.kept if can_score and session.can_remix(mixed) else None
        self.mix = recipe.mix
        self._search: Recipe | None = None
        """The recipe with `--balance` that found the shares shown. None once they are edited."""
        self._costs: Mapping[str, float | None] = {}
        self._sizes: list[int] = []
        self._first_scores: tuple[SourceScore, ...] = ()
        self._scores: tuple[SourceScore, ...] = ()
        self._is_stale = self._is_mistyped = False
        self._table = Table(_COLUMNS + _SCORE_COLUMNS * self.is_live, self._cells)
        self._field, self._status = Field(placeholder="by size", id="shares"), Readout(id="news")

    @property
    def is_live(self) -> bool:
        """Whether the counts are in memory, so that each change of a share retrains at once."""
        return self._kept is not None

    @property
    def _most_rows(self) -> int:
        return max(self.app.size.height - _OTHER_ROWS, 5)

    def body(self) -> ComposeResult:
        self._table.styles.height = min(len(self._recipe.sources) + 1, self._most_rows)
        self._table.show(range(len(self._recipe.sources)))
        yield self._table
        yield Labelled("Shares", self._field)
        yield self._status
        with HorizontalGroup(classes="actions"):
            yield Action("Less", f"shift({-_STEP})")
            yield Action("More", f"shift({_STEP})")
            yield Action("Balance", "balance")
            yield Action("Close", "back_out")
            yield Action("Keep as a run" if self.is_live else "Use these", "keep", primary=True)

    def on_mount(self) -> None:
        self._field.put(_spell(self.mix))
        if self._kept:
            self._sizes = [report.text_bytes for report in self._kept.counts.reports]
            self._status.show(muted("Each change retrains from the counts in memory."))
            self._retrain()
        else:
            self._measure()

    def on_key(self, event: events.Key) -> None:
        """Send a typed share to the field.

        That includes keys that were queued for the table before the field took the focus.
        """
        char, is_typing = event.character or "", self.focused is self._field
        if char.isdecimal() or (is_typing and event.is_printable):
            text = self._field.value + char if is_typing else char
            self._field.select_on_focus = False
            self.set_focus(self._field)
            self._field.value, self._field.cursor_position = text, len(text)

    def on_input_changed(self) -> None:
        try:
            mix = with_options(_with_mix(self._recipe, ()), mix=self._field.value or None).mix
        except ToktuiError as error:
            self._is_mistyped = True
            self._status.show(failure(in_form_terms(error)))
        else:
            if mix != self.mix or self._is_mistyped:
                self._change(mix)

    def on_input_submitted(self) -> None:
        self.action_keep()

    def action_shift(self, points: int) -> None:
        if self._has_whole_percents:
            percents = shifted(whole_percents(self._shares), self._table.cursor, points)
            mix = tuple(map(float, percents))
        else:
            mix = scaled(self._shares, self._table.cursor, _FACTOR if points > 0 else 1 / _FACTOR)
        if mix != self.mix:
            self._field.put(_spell(mix))
            self._change(mix)

    def action_leave_text(self) -> None:
        self.set_focus(self._table)

    def action_keep(self) -> None:
        if self._is_mistyped:
            return
        if self._search or (self._recipe.temperature and not self.mix):
            self.answer(self._search or self._recipe)
        elif self.mix or not self._has_whole_percents:
            self.answer(_with_mix(self._recipe, self.mix or as_percents(self._shares)))
        else:
            self.answer(_with_mix(self._recipe, tuple(map(float, whole_percents(self._shares)))))

    @work
    async def action_balance(self) -> None:
        picker = FilePicker("Balance on parallel text", "a folder with a file a language, or ntrex")
        if not (folder := await self.app.push_screen_wait(picker)):
            return
        start = _with_mix(self._recipe, self.mix) if self.mix else self._recipe
        try:
            search = replace(start, balance=folder)
        except ToktuiError as error:
            self._status.show(failure(in_form_terms(error)))
            return
        if self._session.can_remix(search):
            self._balance(search)
        else:
            self._kept = None  # the form gets the option, and the search is part of the training
            self.answer(search)

    @work(exclusive=True)
    async def _balance(self, search: Recipe) -> None:
        self._status.show(line("● Balancing", "$accent"))
        if not await self._score_first_shares():
            return
        timer = self.set_interval(_PAUSE_SECONDS, self._show_round)
        try:
            job = await self._remix(search)
        finally:
            timer.stop()
        if job is None or (report := job.result().run.balance) is None:
            return
        found = job.result().run.training_recipe
        assert found
        # Shares that the user goes on to change by hand still derive from this text.
        self._recipe = replace(self._recipe, searched_on=found.searched_on)
        self.mix, self._search, self._is_mistyped = found.mix, search, False
        self._scores, self._is_stale = job.result().scores, False
        self._costs = {name.lower(): cost for name, cost in report.costs[1].costs.items()}
        self._field.put(_spell(self.mix))
        self._table.columns = (*_COLUMNS, *_SCORE_COLUMNS, _COST_COLUMN)
        self._table.refresh()
        news = [each for each in job.notices if each.level == "warning" and not each.remedy]
        done = line(f"Balanced: {report.headline()}.")
        self._status.show(Content("\n").join([done, *notices(news)]))

    def _show_round(self) -> None:
        job = self._session.last_remix
        if job and (detail := job.context.progress.detail(BalanceDetail)):
            self._status.show(line("● Balancing  ", "$accent") + muted(detail.rounds[-1]))

    @property
    def _has_whole_percents(self) -> bool:
        """Whether the shares move in whole percents: the sources are few, and no share is finer."""
        is_few = len(self._recipe.sources) <= _MOST_SOURCES_BY_POINTS
        return is_few and all(share.is_integer() for share in self.mix)

    @property
    def _shares(self) -> list[float]:
        by_size = self._sizes and tempered(self._sizes, self._recipe.temperature or 1)
        parts = self.mix or by_size or [1] * len(self._recipe.sources)
        return [part / sum(parts) for part in parts]

    def _change(self, mix: tuple[float, ...]) -> None:
        self.mix, self._is_stale, self._is_mistyped = mix, True, False
        self._search, self._costs = None, {}
        self._table.refresh()
        if self._kept:
            self._status.show(line("● Retraining", "$accent"))
            self._retrain()
        else:
            self._explain_estimates()

    @work
    async def _measure(self) -> None:
        def sizes(context: Context) -> list[int]:
            reading = self._recipe.reading
            names = self._recipe.sources
            return [sources.resolve([n], reading, context, download=False).size or 0 for n in names]

        found = await self._session.jobs.fetch(sizes)
        if isinstance(found, Exception):
            self._status.show(failure(found))
            return
        self._sizes = found if all(found) else []
        self._table.refresh()
        self._explain_estimates()

    def _explain_estimates(self) -> None:
        flags = command_line(OPTIONS["mix"].words(self.mix)) if self.mix else ""
        about = "Sizes are those on disk. After a training on text, a change shows its effect."
        self._status.show(Content("\n").join([muted(about), line(flags)]))

    @work(exclusive=True)
    async def _retrain(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS if self._is_stale else 0)
        if not await self._score_first_shares():
            return
        if self._is_stale:
            if (job := await self._remix(_with_mix(self._recipe, self.mix))) is None:
                return
            self._scores, self._is_stale = job.result().scores, False
            flags = command_line(OPTIONS["mix"].words(self.mix)) if self.mix else "no --mix"
            flags = flags if len(self.mix) <= _MOST_SOURCES_BY_POINTS else "these shares"
            done = muted(f"Retrained in {format_duration(job.seconds)}, with {flags}.")
            news = [each for each in job.notices if each.remedy and "mix" in each.remedy]
            if not self._is_mistyped:
                self._status.show(Content("\n").join([done, *notices(news[:1])]))
        self._table.refresh()

    async def _score_first_shares(self) -> bool:
        """Train with the shares that the dialog opened with, once, for scores to compare with.

        Returns False if that fails.
        """
        if not self._first_scores and (
            job := await self._remix(replace(self._recipe, balance=None))
        ):
            self._first_scores = self._scores = job.result().scores
        return bool(self._first_scores)

    async def _remix(self, recipe: Recipe) -> Job[Trained] | None:
        jobs = self._session.jobs
        while self._session.last_remix in jobs.running:
            await asyncio.sleep(0.05)  # two merge loops at once would take twice the memory
        if not (self._kept and self._session.can_remix(recipe)):
            self._status.show(muted("This needs the text again, so it shows after training."))
            return None
        job = RemixRequest(self._kept, recipe, self._session.resources, save=False).job()
        self._session.last_remix = job
        if isinstance(outcome := await jobs.finish(job), Exception):
            self._status.show(failure(outcome))
            return None
        return job

    def _cells(self, index: int) -> list[Cell]:
        share, is_whole = self._shares[index], self._has_whole_percents
        cost = self._costs.get(language_of(self._recipe.sources[index]).lower())
        is_seen = self._kept and not self._kept.probes[index].held_out
        return [
            line(short_path(self._recipe.sources[index])) + muted(" (seen)" if is_seen else ""),
            muted(format_bytes(self._sizes[index]) if self._sizes else "–"),
            bar(share if is_whole else share / max(self._shares), _BAR_WIDTH),
            f"{share:.0%}" if is_whole and share >= 0.0095 else f"{share:.1%}",
            self._scale_cell(index),
            *self._score_cells(index),
            f"{cost:.2f}" if cost else muted("–"),
        ]

    def _scale_cell(self, index: int) -> Content:
        if not self._sizes:
            return muted("–")
        scale = Weights.for_shares(self._sizes, self._shares).scales[index]
        text = f"{'' if self._kept else '≈'}×{scale:,.{2 if scale < _FAR_SCALED else 0}f}"
        return line(text, "$warning" if scale >= _FAR_SCALED else "")

    def _score_cells(self, index: int) -> list[Cell]:
        if not self._scores:
            return [muted("…"), ""]
        now, first = (each[index].bytes_per_token for each in (self._scores, self._first_scores))
        if not now or not first:
            return [muted("–"), ""]
        if self._is_stale:
            return [muted(f"{now:.3f}"), muted("…")]
        return [f"{now:.3f}", _saving(100 * (1 - first / now))]


def _with_mix(recipe: Recipe, mix: tuple[float, ...]) -> Recipe:
    """The recipe with these shares, in place of any `--temperature` or `--balance`."""
    return replace(recipe, mix=mix, temperature=0.0, balance=None)


def _spell(mix: tuple[float, ...]) -> str:
    return OPTIONS["mix"].kind.spell(mix)


def whole_percents(parts: list[float], total: int = 100) -> list[int]:
    """Whole numbers of at least 1, in about these proportions, that add up to `total`."""
    percents = [max(round(part / sum(parts) * total), 1) for part in parts]
    while sum(percents) > max(total, len(percents)):
        percents[percents.index(max(percents))] -= 1
    percents[percents.index(max(percents))] += max(total - sum(percents), 0)
    return percents


def shifted(shares: list[int], index: int, points: int) -> list[int]:
    """Move one share to the next multiple of `points`. The others keep their proportions."""
    others = [float(share) for i, share in enumerate(shares) if i != index]
    own = max(min((shares[index] // points + 1) * points, 100 - len(others)), 1)
    rest = whole_percents(others, 100 - own)
    return [*rest[:index], own, *rest[index:]]


def scaled(shares: list[float], index: int, factor: float) -> tuple[float, ...]:
    """Multiply one share, and give all of them as percentages."""
    return as_percents([share * (factor if i == index else 1) for i, share in enumerate(shares)])


def _saving(percent: float) -> Content:
    """Format the percentage of a source's tokens that the new shares save, with ▲ or ▼."""
    if abs(percent) < 0.05:
        return muted("–")
    mark, style = ("▲", "$success") if percent > 0 else ("▼", "$error")
    return line(f"{mark} {percent:+.1f}", style)
