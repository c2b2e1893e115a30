"""Export: write the current run in other formats, or encode a corpus with it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, HorizontalGroup, Vertical, VerticalScroll
from textual.widget import Widget

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.shell import as_argument
from toktui.engine.base.units import format_count, format_duration, plural
from toktui.engine.exporting.export import Exported, export
from toktui.engine.exporting.request import Export, ExportRequest
from toktui.engine.formats.base import Format
from toktui.engine.formats.model.model_types import UntestedModelError
from toktui.engine.recipe.options import flag_words
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.run import Run
from toktui.engine.sources import resolve
from toktui.tui.dialogs.ask import Ask
from toktui.tui.dialogs.confirm import Confirm
from toktui.tui.dialogs.file_picker import FilePicker
from toktui.tui.dialogs.note import Note
from toktui.tui.dialogs.pick import Pick
from toktui.tui.screens.page import GO_TO_TRAIN, Page
from toktui.tui.session import Session
from toktui.tui.text import failure, key, line, muted, notices, short_path
from toktui.tui.trainers import TRAINERS, Trainer
from toktui.tui.widgets.controls import Action, Field, Labelled
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.formats import USUAL, FormatList, Offer
from toktui.tui.widgets.header import clickable
from toktui.tui.widgets.progress import progress_line
from toktui.tui.widgets.readout import Links, Readout


class ExportPage(Page):
    NAME = "Export"
    PURPOSE = "write the current run for other tools"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "export", "export", tooltip="Write and verify the ticked formats"),
        Binding("space", "tick", "tick", tooltip="Tick this format, or untick it"),
        Binding("f", "folder", "folder", tooltip="Choose the folder"),
        Binding("y", "copy_usage", "copy code", tooltip="Copy the code that loads this export"),
        Binding("m", "model", "base model", tooltip="Choose the model whose weights are adapted"),
        Binding(
            "t", "trainer", "encode data", tooltip="Encode the chosen data for a model trainer"
        ),
        Binding("e", "encode", show=False, tooltip="Encode the chosen data to one array of ids"),
        Binding("w", "obstacles", show=False, tooltip="Read why some formats are not offered"),
        GO_TO_TRAIN,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table, self.folder = FormatList(), Field(id="folder")
        self.detail, self.status = Readout(id="usage"), Readout(id="exporting")
        self._frame = VerticalScroll(self.detail, classes="panel", id="format")
        self._unfit = Links(id="unfit")
        self._empty = Empty()
        self._opened: Run | None = None
        self._offer: Offer | None = None
        self._model: str | None = None
        self._allows_untested = False
        self._encoding: list[str] = []
        """The `toktui encode` command just run, shown until the user returns to the formats."""

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self.card
        yield self.status
        with Container(id="exports"):
            yield Vertical(self.table, self._unfit, id="choices")
            yield self._frame
        with HorizontalGroup(classes="actions"):
            yield Labelled("Folder", self.folder)
            yield Action("Browse", "folder")
            yield Action("Cancel", "cancel")
            yield Action("Export", "export", primary=True)

    def enter(self) -> None:
        run = self.session.run
        if run is None:
            self.add_class("-empty")
            self._empty.invite_training("Export writes it for tiktoken, nanochat and Hugging Face.")
        elif run is not self._opened:
            self.add_class("-empty")
            self._empty.say("Loading")
            self._load(run)
        self._opened = run

    def begin(self) -> None:
        self.card.say()
        self.add_class("-working")
        self.poll()

    def poll(self) -> None:
        if job := self.job:
            self.status.show(progress_line(job.context.progress, self.size.width - 2, job.title))

    def commands(self) -> list[list[str]]:
        """The equivalent commands: the last `encode`, or an `export` for each ticked format."""
        run, highlighted = self.session.run, self.table.current
        if not run or not highlighted:
            return [["toktui", "export", "--format", USUAL[0]]]
        if self._encoding:
            return [self._encoding]
        exports = map(self._export_of, self.table.chosen or [highlighted])
        return [_export_words(run, export) for export in exports]

    def resting_focus(self) -> Widget:
        return self if self.has_class("-empty") else self.table

    def is_available(self, action: str) -> bool:
        if self.has_class("-empty") or not self._offer:
            return False
        is_idle = not self.is_busy
        return {
            "copy_usage": self._format.name in self.table.exported,
            "tick": True,
            "obstacles": bool(self._offer.obstacles),
            "model": is_idle and self._format.build is not None,
        }.get(action, is_idle)

    def on_table_moved(self) -> None:
        self._encoding = []
        self._draw()

    def on_table_clicked(self) -> None:
        self.action_tick()

    def on_input_changed(self) -> None:
        self.on_table_moved()

    def on_input_submitted(self) -> None:
        self.rest()

    def action_tick(self) -> None:
        self.table.ticked ^= {self._format.name}
        self.table.refresh()
        self.on_table_moved()

    def action_copy_usage(self) -> None:
        self.app.copy_to_clipboard(self.table.exported[self._format.name].usage)
        self.report(f"Copied the code that loads {self._format.name}.")

    def action_obstacles(self) -> None:
        if self._offer:
            self.app.push_screen(Note("Not for this run", self._offer.explain_obstacles()))

    @work
    async def action_folder(self) -> None:
        picker = FilePicker("Export to", "a folder, new or not", folders_only=True)
        if folder := await self.app.push_screen_wait(picker):
            self.folder.value = folder

    @work
    async def action_model(self) -> None:
        await self._ask_for_model()

    @work
    async def action_export(self) -> None:
        if not (offer := self._offer) or self.is_busy:
            return
        if not (chosen := self.table.chosen):
            self.card.say(
                line("No format is ticked."), steps=[("space", "Tick one")], state="waiting"
            )
            return
        lacks_model = any(each.build for each in chosen) and not (self._model or offer.base_model)
        if lacks_model and not await self._ask_for_model():
            return
        done = await self._write(offer, chosen)
        if isinstance(done, UntestedModelError) and await self._agrees_to_untested(done):
            done = await self._write(offer, chosen)
        if isinstance(done, Exception):
            self._fail(done)
        elif offer is self._offer:
            self.table.record(done)
            self.on_table_moved()
            steps = [("y", "Copy the code that loads it")] * self.can("copy_usage")
            verified = sum(each.verification.verified for each in done)
            places = (self._folder if self._folder in e.path.parents else e.path for e in done)
            place = " and ".join(dict.fromkeys(map(short_path, places)))
            news = f"Wrote {plural(len(done), 'format')}, {verified} verified, to {place}."
            self._succeed(news, steps=[*steps, ("t", "Encode data")])

    def action_encode(self) -> None:
        self._encode(TRAINERS[0])

    @work
    async def action_trainer(self) -> None:
        options = [(each.name, each.files) for each in TRAINERS]
        index = await self.app.push_screen_wait(Pick(f"Encode {self._sources} for", options))
        if index is not None:
            self._encode(TRAINERS[index])

    @work
    async def _encode(self, trainer: Trainer) -> None:
        from toktui.engine.encoding import EncodeOptions, EncodeRequest, encode

        session, offer = self.session, self._offer
        recipe, sources, reading = session.recipe, session.recipe.sources, session.reading
        hint = f"{self._sources} becomes {trainer.files}. Held-out text is written apart."
        ask = Ask("Encode the data", hint, str(self._folder / trainer.file_name), _file_path)
        if not offer or not (out := await self.app.push_screen_wait(ask)):
            return
        validation = await session.jobs.fetch(partial(_validation_sources, recipe))
        if isinstance(validation, Exception):
            self._fail(validation)
            return
        options = EncodeOptions(**trainer.options, validation=validation, holdout=recipe.holdout)
        inputs = map(as_argument, (offer.loaded.reference, *sources))
        flags = (*flag_words(reading), *flag_words(options))
        self._encoding = ["toktui", "encode", *inputs, *flags, "--out", str(out)]
        self._draw()
        request = EncodeRequest(
            tokenizer=offer.loaded, sources=sources, out=out, options=options, reading=reading
        )
        done = await self.perform_asking(
            lambda force: session.resources.job(
                partial(encode, replace(request, force=force)), "Encoding"
            )
        )
        if isinstance(done, Exception):
            self._fail(done)
        else:
            amount = f"{format_count(done.tokens)} {done.dtype} ids"
            if chat := done.chat:
                amount = (
                    f"{plural(chat.conversations, 'conversation')} ({format_count(done.tokens)} "
                    f"tokens, {chat.learned_tokens / max(done.tokens, 1):.0%} learned)"
                )
            took, held_out = format_duration(done.seconds), "nothing"
            if apart := done.held_out:
                held_out = f"{format_count(apart.tokens)}, in {short_path(apart.files[0].path)}"
            self._succeed(f"Encoded {amount} in {took}, to {short_path(out)}. Held out {held_out}.")

    @property
    def _format(self) -> Format:
        return self.table.items[self.table.cursor]

    @property
    def _folder(self) -> Path:
        return _expanded(self.folder.value.strip() or self.folder.placeholder)

    @property
    def _sources(self) -> str:
        return ", ".join(map(short_path, self.session.recipe.sources))

    async def _write(self, offer: Offer, chosen: list[Format]) -> tuple[Exported, ...] | Exception:
        request = ExportRequest(tokenizer=offer.loaded, exports=list(map(self._export_of, chosen)))
        job = self.session.resources.job
        return await self.perform_asking(
            lambda force: job(partial(export, replace(request, force=force)), "Exporting")
        )

    async def _agrees_to_untested(self, refusal: UntestedModelError) -> bool:
        detail = f"{refusal.cause} If you go on, compare the export's logits with the original's."
        question = Confirm("Prune an untested model?", detail, yes="Export")
        self._allows_untested = bool(await self.app.push_screen_wait(question))
        self.on_table_moved()
        return self._allows_untested

    def _export_of(self, chosen: Format) -> Export:
        export = Export.to(chosen.name, folder=self._folder)
        if not chosen.build:
            return export
        return export.with_settings(model=self._model, untested_model=self._allows_untested)

    async def _ask_for_model(self) -> bool:
        picker = FilePicker("The base model", "its folder, or hf:OWNER/NAME")
        if model := await self.app.push_screen_wait(picker):
            self._model, self._allows_untested = model, False
            self.on_table_moved()
        return bool(model)

    @work(exclusive=True, group="load")
    async def _load(self, run: Run) -> None:
        offer = await self.session.jobs.fetch(lambda _: Offer.of(run))
        if isinstance(offer, Exception):
            self._opened = None
            self._empty.say("This run cannot be opened", failure(offer))
            return
        self._offer, self._model, self._allows_untested = offer, None, False
        self.folder.placeholder = f"{run.name}-tokenizer"
        self.table.offer(offer)
        unfit = sum(map(len, offer.obstacles.values()))
        why = key("w") + muted(f" why {plural(unfit, 'other format')} cannot hold this run")
        self._unfit.show(clickable(why, "screen.on_page('obstacles')") if unfit else "")
        self._say_what_suits(offer)
        self.remove_class("-empty")
        self.rest()
        self.on_table_moved()

    def _draw(self) -> None:
        if self._offer:
            chosen = self._format
            self._frame.border_title = chosen.name
            exported = self.table.exported.get(chosen.name)
            self.detail.show(self._offer.describe(self._export_of(chosen), exported))
        self.changed()

    def _say_what_suits(self, offer: Offer) -> None:
        names, reason = offer.suggestion
        if self.table.ticked == set(names):
            steps = ("enter", "Write it"), ("space", "Tick or untick a format")
            self.card.say(line(reason), steps=steps, state="waiting")
        else:
            self.card.say()

    def _fail(self, error: Exception) -> None:
        self.remove_class("-working")
        self.card.say(failure(error), state="failed")

    def _succeed(self, news: str, steps: Sequence[tuple[str, str]] = ()) -> None:
        self.remove_class("-working")
        self.card.say(
            line("✓ ", "$success") + line(news, "bold"), remarks=notices(self.notices), steps=steps
        )


def _export_words(run: Run, export: Export) -> list[str]:
    words = ["toktui", "export", as_argument(run.reference), "--format", export.format.name]
    model = ["--model", export.settings.model] if export.settings.model else []
    untested = ["--untested-model"] * export.settings.untested_model
    return [*words, "--out", str(export.path), *model, *untested]


def _expanded(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111  (Path's raises for an unknown user)


def _validation_sources(recipe: Recipe, context: Context) -> tuple[str, ...]:
    """The `--validation` with which `encode` holds out the same files as training does."""
    if recipe.validation or recipe.holdout:
        return recipe.validation
    own = resolve(recipe.sources, recipe.reading, context).held_out
    return tuple(file.path for file in own.files) if own else ()


def _file_path(text: str) -> Path:
    if not text.endswith((".npy", ".bin", ".ds", ".parquet")):
        raise ToktuiError("The name must end in .npy, .bin, .ds or .parquet.")
    return _expanded(text)
