"""The Audit screen: finds wasted tokens and where they come from, and retrains without them."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widget import Widget

from toktui.engine.audit import AuditRequest
from toktui.engine.audit.tables import Audit
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.shell import as_argument
from toktui.engine.base.units import plural
from toktui.engine.recipe.forbidden import as_entry
from toktui.engine.recipe.keywords import command_words, with_options
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.inspection import is_partial
from toktui.engine.workflows import audit as engine
from toktui.tui.dialogs.audit import Change, Mended, Summary, describe_cure
from toktui.tui.dialogs.file_picker import FilePicker
from toktui.tui.dialogs.pick import Pick
from toktui.tui.screens.page import GO_TO_TRAIN, Page
from toktui.tui.session import Session
from toktui.tui.text import (
    failure,
    key,
    line,
    muted,
    next_step,
    notices,
    recipe_of,
    short_path,
    short_source,
)
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.header import clickable
from toktui.tui.widgets.progress import progress_line
from toktui.tui.widgets.readout import Links, Readout
from toktui.tui.widgets.suspects import ORDERS, Suspects

_FILTER_KEYS = {"flag": "f", "script": "s", "source": "u"}
_NEXT_STEPS = {
    "retrain": ("enter", "Train again without them"),
    "cure": ("t", "Take the cure"),
    "mark_worst": ("a", "Mark the worst"),
    "summary": ("v", "Summary"),
}
_PROGRESS_WIDTH = 58
_LONGEST_CHOICE = 12


class AuditPage(Page):
    NAME = "Audit"
    PURPOSE = "find wasted tokens, and train without them"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "start", "audit", tooltip="Audit the current run"),
        Binding("enter", "retrain", "retrain", tooltip="Train again without the marked tokens"),
        Binding(
            "t",
            "cure",
            "take the cure",
            tooltip="Train again with the cure that the audit measured",
        ),
        Binding("space", "mark", "mark", tooltip="Mark this token to forbid, or unmark it"),
        Binding("a", "mark_worst", "mark the worst", tooltip="Mark what the audit would forbid"),
        Binding("v", "summary", "summary", tooltip="View the whole summary"),
        Binding("w", "change", "what changed", tooltip="Show what the last retraining changed"),
        Binding("x", "export", "export", tooltip="Go on to Export"),
        Binding("d", "other_text", "other text", tooltip="Audit on another file or folder"),
        Binding("r", "again", "again", tooltip="Audit again, on the run's own sources"),
        Binding("o", "order", show=False, tooltip="Choose the suspects' order"),
        *(
            Binding(name, f"filter('{facet}')", show=False, tooltip=f"Filter by {facet}")
            for facet, name in _FILTER_KEYS.items()
        ),
        GO_TO_TRAIN,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.audit: Audit | None = None
        self.suspects = Suspects()
        self._run: Run | None = None
        self._model: Loaded | None = None
        """A tokenizer chosen on the Start screen, which is audited in place of the current run."""
        self._data: tuple[str, ...] = ()
        self._change: Change | None = None
        self._remarks: list[Content] = []
        self._empty = Empty()
        self._controls = Links(id="filters")
        self._status = Readout(id="marked")

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self.card
        yield self._controls
        yield self.suspects
        with HorizontalGroup(classes="actions"):
            yield self._status
            yield Action("Cancel", "cancel")
            yield Action("Cure", "cure")
            yield Action("Mark the worst", "mark_worst")
            yield Action("Retrain", "retrain", primary=True)

    def enter(self) -> None:
        run, model = self.session.run, self.session.audited
        sources = self.session.recipe.sources
        if model:
            is_redirected = self.session.route is not None and self._data != sources
            if model is not self._model or is_redirected:
                self._begin_with(None, model)
                self._data = sources
                self._invite(short_path(model.reference), sources)
        elif run is None:
            self._begin_with(None)
            self._empty.invite_training("Audit finds its wasted tokens, and where they come from.")
        elif run is not self._run:
            self._begin_with(run)
            self._data = ()
            self._invite(run.name, run.recipe.sources)

    def _invite(self, name: str, sources: tuple[str, ...]) -> None:
        text = ", ".join(map(short_path, sources))
        purpose = f"It encodes all of {text}, to find the tokens that are wasted on it."
        steps = next_step(("enter", "Audit it"), ("d", "Audit it on other text"))
        self._empty.say(f"Audit {name}", muted(purpose), steps, button=("Audit", "start"))

    def poll(self) -> None:
        if not self.job:
            return
        progress = self.job.context.progress
        if self.audit:
            self._status.show(progress_line(progress, self._status.size.width, self.job.title))
        else:
            pace = progress_line(progress, _PROGRESS_WIDTH, progress.phase.capitalize())
            self._empty.say("Auditing", pace, button=("Cancel", "cancel"))

    def command(self) -> list[str]:
        if self._run and self.suspects.marks:
            return command_words(self._mended_recipe(self._run))
        subject = self._run or self._model
        run = [as_argument(short_source(subject.reference))] if subject else []
        return ["toktui", "audit", *run, *(w for each in self._data for w in ("--data", each))]

    def resting_focus(self) -> Widget:
        return self.suspects.table if self.audit else self

    def is_available(self, action: str) -> bool:
        run, audit, marks = self._run, self.audit, self.suspects.marks
        is_idle = bool(run or self._model) and not self.is_busy
        can_mark = is_idle and bool(audit and run and not run.pruning)
        return {
            "start": is_idle and audit is None,
            "again": is_idle and (audit is not None or bool(self._data)),
            "other_text": is_idle,
            "export": bool(audit and run),
            "mark": can_mark and self.suspects.table.current is not None,
            "mark_worst": can_mark and bool(audit and set(audit.forbid) - set(marks)),
            "cure": can_mark and bool(audit and audit.recipe) and not marks,
            "retrain": can_mark and bool(marks),
            "change": bool(self._change and self._change.after.run is run),
        }.get(action, audit is not None)

    def on_table_opened(self) -> None:
        if self.can("mark"):
            self.action_mark()

    def action_start(self) -> None:
        if self._run or self._model:
            self._audit(self._run)

    def action_again(self) -> None:
        if self._run:
            self._data = ()
        self.action_start()

    @work
    async def action_other_text(self) -> None:
        picker = FilePicker("Audit on", "a file, a folder, a glob or hf:OWNER/NAME/GLOB")
        if source := await self.app.push_screen_wait(picker):
            self._data = (source,)
            self.action_start()

    def action_mark(self) -> None:
        if (suspect := self.suspects.table.current) is None:
            return
        marks = self.suspects.marks
        if found := self.suspects.marks_on(suspect):
            self._set_marks([entry for entry in marks if entry not in found])
        elif is_partial(suspect.data) or b"\0" in suspect.data:
            self.report("Only whole characters, and no NUL, can be forbidden.")
        else:
            self._set_marks([*marks, as_entry(suspect.text)])

    def action_mark_worst(self) -> None:
        if self.audit:
            self._set_marks(list(dict.fromkeys([*self.suspects.marks, *self.audit.forbid])))

    @work
    async def action_filter(self, facet: str) -> None:
        choices = self.suspects.choices(facet)
        options = [(self._label(value), plural(count, "suspect")) for value, count in choices]
        index = await self.app.push_screen_wait(Pick(f"Filter by {facet}", [("all", ""), *options]))
        if index is not None:
            self.suspects.filters.pop(facet, None)
            if index:
                self.suspects.filters[facet] = choices[index - 1][0]
            self.suspects.relist()
            self._draw()

    @work
    async def action_order(self) -> None:
        names = list(ORDERS)
        index = await self.app.push_screen_wait(Pick("Sort by", [(name, "") for name in names]))
        if index is not None:
            self.suspects.order = names[index]
            self.suspects.relist()
            self._draw()

    def action_summary(self) -> None:
        if self.audit:
            self.app.push_screen(Summary(self.audit, self._remarks))

    def action_change(self) -> None:
        if self._change:
            self.app.push_screen(Mended(self._change))

    def action_export(self) -> None:
        self.go("Export")

    def action_cure(self) -> None:
        if self._run and self.audit and self.audit.recipe:
            self._retrain(self._run, self.audit.recipe)

    def action_retrain(self) -> None:
        if self._run:
            self._retrain(self._run, self._mended_recipe(self._run))

    @work(group="retrain")
    async def _retrain(self, old: Run, recipe: Recipe) -> None:
        if self.is_busy:
            return
        trained = await self.train(recipe)
        if isinstance(trained, Exception):
            self._draw()
            self.report(trained)
            return
        new = trained.run
        self._begin_with(new)
        self._audit(new)
        change = await self.session.jobs.fetch(lambda context: Change.between(old, new, context))
        if isinstance(change, Exception):
            self.report(change)
            return
        self._change = change
        self.changed()
        if self.display and self.screen.is_active:
            self.action_change()

    def _mended_recipe(self, run: Run, marks: list[str] | None = None) -> Recipe:
        entries = (*recipe_of(run).forbid, *(marks or self.suspects.marks))
        return with_options(recipe_of(run), forbid=entries)

    def _set_marks(self, marks: list[str]) -> None:
        try:
            if self._run and marks:
                self._mended_recipe(self._run, marks)
        except ToktuiError as error:
            self.report(error)
            return
        self.suspects.marks = marks
        self.suspects.table.refresh()
        self._draw()

    def _begin_with(self, run: Run | None, model: Loaded | None = None) -> None:
        """Switch to this run or model, and stop the audit of any other tokenizer."""
        if run is not self._run or model is not self._model:
            self.workers.cancel_group(self, "load")
        self._run, self._model, self.audit, self.suspects.marks = run, model, None, []
        self.add_class("-empty")

    @work(exclusive=True, group="load")
    async def _audit(self, run: Run | None) -> None:
        model = self._model
        self._begin_with(run, model)
        self._empty.say("Auditing")
        data, resources = self._data, self.session.resources
        # Give the run's path: its name could also be that of a folder in the working directory.
        subject = str(run.path) if run else model
        assert subject
        request = AuditRequest(tokenizer=subject, data=data, resources=resources)
        if model and data == self.session.recipe.sources:
            request = replace(request, reading=self.session.reading)
        audit = await self.perform(
            lambda: resources.job(partial(engine.audit, request), "Auditing")
        )
        if isinstance(audit, Exception):
            steps = next_step(("enter", "Try again"), ("d", "Audit other text"))
            self._empty.say("No audit", failure(audit), steps, button=("Other text", "other_text"))
            return
        audit = replace(audit, tokenizer=run.name if run else short_path(audit.tokenizer))
        self.audit, self._remarks = audit, notices(self.notices)
        self.suspects.show(audit)
        self.remove_class("-empty")
        self._draw()
        self.rest()

    def _draw(self) -> None:
        controls = [_control("o", "sort", self.suspects.order, "order")]
        for facet, name in _FILTER_KEYS.items():
            value = self._label(self.suspects.filters.get(facet, "all"))
            controls.append(_control(name, facet, value, f"filter('{facet}')"))
        self._controls.show(Content("   ").join(controls))
        if marks := self.suspects.marks:
            verb = f"Leaves out words with {plural(len(marks), 'marked text')}"
            self._status.show(line("✗ ", "$error") + line(verb))
        elif self.audit and (cure := self.audit.suggested_cure):
            gain = f": {self.audit.flags['concentrated']:,} → {cure.concentrated:,} concentrated"
            self._status.show(line(describe_cure(cure)) + muted(gain))
        else:
            is_pruned = self._run and self._run.pruning
            self._status.show(muted("A pruned run has no merges to train again." * bool(is_pruned)))
        if self.audit:
            steps = [step for action, step in _NEXT_STEPS.items() if self.can(action)]
            self.card.say(_headline(self.audit), remarks=self._remarks, steps=steps)
        self.changed()

    def _label(self, value: str) -> str:
        return self.audit.short_path(value) if self.audit else value


def _headline(audit: Audit) -> Content:
    verdict, rest = audit.headline_parts()
    return Content.styled(verdict, "bold") + Content(rest)


def _control(name: str, label: str, value: str, action: str) -> Content:
    shown = line(value, "" if value == "all" else "bold").truncate(_LONGEST_CHOICE, ellipsis=True)
    return clickable(key(name) + muted(f" {label} ") + shown, f'screen.on_page("{action}")')
