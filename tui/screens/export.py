"""Export: write the current run in other formats, or encode a corpus with it."""

import os
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalScroll
from textual.content import Content
from textual.widget import Widget

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import format_bytes, format_count, format_duration, plural
from toktui.engine.exporting.job import Export, Exported, ExportJob
from toktui.engine.formats import FORMATS
from toktui.engine.formats.base import Format
from toktui.engine.recipe.checks import flag
from toktui.engine.recipe.keywords import changed_options
from toktui.engine.runs.loading import Loaded
from toktui.engine.runs.run import Run
from toktui.tui.dialogs.ask import Ask
from toktui.tui.dialogs.file_picker import FilePicker
from toktui.tui.screens.page import GO_TO_TRAIN, Page
from toktui.tui.session import Session
from toktui.tui.text import failure, line, muted, next_step, notices, paragraphs, short_path
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action, Field, Labelled
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.progress import progress_line
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

_FIRST = ("pickle", "json", "npy")
_COLUMNS = (
    Column("    Format", 14),
    Column("Read by", 20, grow=1),
    Column("Size", 7, right=True),
    Column("", 10),
)


class ExportPage(Page):
    NAME = "Export"
    PURPOSE = "write the current run for other tools"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "export", "export", tooltip="Write and verify the ticked formats"),
        Binding("space", "tick", "tick", tooltip="Tick this format, or untick it"),
        Binding("f", "folder", "folder", tooltip="Choose the folder"),
        Binding("e", "encode", "encode", tooltip="Encode the chosen data to a .npy file"),
        Binding("y", "copy_usage", "copy code", tooltip="Copy the code that loads this export"),
        GO_TO_TRAIN,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.ticked = set(_FIRST)
        self.exported: dict[str, Exported] = {}
        self.table = Table(_COLUMNS, self._cells, title="Formats", id="formats")
        self.folder = Field(id="folder")
        self.detail, self.status = Readout(id="usage"), Readout(id="outcome")
        self._frame = VerticalScroll(self.detail, classes="panel")
        self._empty = Empty()
        self._opened: Run | None = None
        self._loaded: Loaded | None = None
        self._encoding_to: Path | None = None

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self.table
        yield self._frame
        yield self.status
        with HorizontalGroup(classes="actions"):
            yield Labelled("Folder", self.folder)
            yield Action("Browse", "folder")
            yield Action("Cancel", "cancel")
            yield Action("Encode data", "encode")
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

    def poll(self) -> None:
        if self.job:
            self._say(progress_line(self.job.snapshot(), self.size.width - 2, self.job.title))

    def command(self) -> list[str]:
        run, chosen = self.session.run, self.table.current
        if not run or not chosen:
            return ["toktui", "export", "--format", _FIRST[0]]
        if self._encoding_to:
            recipe = self.session.recipe
            words = ["toktui", "encode", run.reference, *recipe.sources]
            for name, value in changed_options(recipe).items():
                words += [flag(name), value] if name in vars(self.session.reading) else []
            return [*words, "--out", str(self._encoding_to)]
        out = str(self._export_of(chosen.name).path)
        return ["toktui", "export", run.reference, "--format", chosen.name, "--out", out]

    def resting_focus(self) -> Widget:
        return self if self.has_class("-empty") else self.table

    def is_available(self, action: str) -> bool:
        if self.has_class("-empty"):
            return False
        if action == "copy_usage":
            return self._format.name in self.exported
        return action == "tick" or not self.is_busy

    def on_table_moved(self) -> None:
        self._encoding_to = None
        self._show_detail()
        self.changed()

    def on_table_clicked(self) -> None:
        self.action_tick()

    def on_input_changed(self) -> None:
        self.on_table_moved()

    def on_input_submitted(self) -> None:
        self.rest()

    def action_tick(self) -> None:
        if not self._obstacle(self._format):
            self.ticked ^= {self._format.name}
            self.table.refresh()
            self._show_detail()

    def action_copy_usage(self) -> None:
        self.app.copy_to_clipboard(self.exported[self._format.name].usage)
        self.report(f"Copied the code that loads {self._format.name}.")

    @work
    async def action_folder(self) -> None:
        picker = FilePicker("Export to", "a folder, new or not", folders_only=True)
        if folder := await self.app.push_screen_wait(picker):
            self.folder.value = folder

    @work
    async def action_export(self) -> None:
        names = [each.name for each in self.table.items if each.name in self.ticked]
        if not (loaded := self._loaded) or self.is_busy:
            return
        if not names:
            self._say(next_step(("space", "Tick a format first")))
            return
        exports = [self._export_of(name) for name in names]
        done = await self.perform_asking(lambda force: ExportJob(loaded, exports, force=force))
        if isinstance(done, Exception):
            self._say(failure(done))
        elif loaded is self._loaded:
            self.exported |= {each.format: each for each in done}
            verified = sum(each.verification.verified for each in done)
            self._succeed(f"Wrote {plural(len(done), 'format')}, {verified} verified.")
            self.table.refresh()
            self.on_table_moved()

    @work
    async def action_encode(self) -> None:
        from toktui.engine.encoding import EncodeJob

        session, loaded = self.session, self._loaded
        sources = session.recipe.sources
        hint = (
            f"All of {', '.join(map(short_path, sources))} becomes one array of ids in this file."
        )
        ask = Ask("Encode the data", hint, str(self._folder / "tokens.npy"), _file_path)
        if not loaded or not (out := await self.app.push_screen_wait(ask)):
            return
        self._encoding_to, offline = out, session.resources.offline
        done = await self.perform_asking(
            lambda force: EncodeJob(
                loaded.vocabulary,
                sources,
                out,
                reading=session.reading,
                offline=offline,
                force=force,
            )
        )
        if isinstance(done, Exception):
            self._say(failure(done))
        else:
            amount = (
                f"{format_count(done.tokens)} {done.dtype} ids in {format_duration(done.seconds)}"
            )
            self._succeed(f"Encoded {amount}, to {short_path(out)}.")

    @property
    def _format(self) -> Format:
        return self.table.items[self.table.cursor]

    @property
    def _folder(self) -> Path:
        return _expanded(self.folder.value.strip() or self.folder.placeholder)

    def _export_of(self, name: str) -> Export:
        return Export.to(name, folder=self._folder)

    def _obstacle(self, chosen: Format) -> str | None:
        return chosen.obstacle(self._loaded.vocabulary) if self._loaded else None

    @work(exclusive=True, group="load")
    async def _load(self, run: Run) -> None:
        loaded = await self.session.jobs.fetch(lambda _: Loaded.from_run(run))
        if isinstance(loaded, Exception):
            self._opened = None
            self._empty.say("This run cannot be opened", failure(loaded))
            return
        self._loaded, self.exported = loaded, {}
        self.ticked = {name for name in self.ticked if not self._obstacle(FORMATS[name])}
        self.folder.placeholder = f"{run.name}-tokenizer"
        self.table.show([FORMATS[name] for name in dict.fromkeys((*_FIRST, *FORMATS))])
        self._say(Content())
        self.remove_class("-empty")
        self.rest()
        self.on_table_moved()

    def _say(self, message: Content) -> None:
        self.status.set_class(not message, "-away")
        self.status.show(message)

    def _succeed(self, news: str) -> None:
        self._say(Content("\n").join([line("✓ ", "$success") + line(news), *notices(self.notices)]))

    def _show_detail(self) -> None:
        chosen = self._format
        self.table.columns = _COLUMNS if self.exported else _COLUMNS[:2]
        self._frame.border_title = chosen.name
        if exported := self.exported.get(chosen.name):
            self.detail.show(_describe(exported))
        elif obstacle := self._obstacle(chosen):
            self.detail.show(paragraphs(f"Not for this tokenizer: {obstacle}.", "$warning"))
        else:
            path = short_path(self._export_of(chosen.name).path)
            step = (
                ("enter", f"Write {path}") if chosen.name in self.ticked else ("space", "Tick it")
            )
            self.detail.show(line(chosen.readers) + "\n\n" + next_step(step))

    def _cells(self, each: Format) -> list[Cell]:
        if self._obstacle(each):
            return [muted(f" –  {each.name}"), muted("cannot carry this tokenizer"), "", ""]
        box = line("[✓] ", "$primary") if each.name in self.ticked else muted("[ ] ")
        cells: list[Cell] = [box + each.name, muted(each.readers)]
        if not (exported := self.exported.get(each.name)):
            return [*cells, "", ""]
        verified = exported.verification.verified
        state = line("✓ verified", "$success") if verified else muted("unverified")
        return [*cells, format_bytes(sum(exported.files.values())), state]


def _describe(exported: Exported) -> Content:
    verified = exported.verification.verified
    lines = [
        line(short_path(file), "bold") + muted(f"  {format_bytes(size)}")
        for file, size in exported.files.items()
    ]
    lines.append(
        line("✓ " * verified + exported.verification.summary, "$success" if verified else "$muted")
    )
    lines += [muted(exported.caveat)] if exported.caveat else []
    return Content("\n").join([*lines, Content(), paragraphs(exported.usage, "$primary")])


def _expanded(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111  (Path's raises for an unknown user)


def _file_path(text: str) -> Path:
    if not text.endswith((".npy", ".bin")):
        raise ToktuiError("The name must end in .npy or .bin.")
    return _expanded(text)
