"""Data: choose, download and preview the text to train on."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widget import Widget

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.files import user_path
from toktui.engine.base.units import format_bytes, parse_count, plural
from toktui.engine.counting.inputs import absolute_source
from toktui.engine.hub import datasets
from toktui.engine.hub.datasets import Dataset
from toktui.tui.dialogs.ask import Ask
from toktui.tui.dialogs.file_picker import FilePicker
from toktui.tui.dialogs.pick import Pick
from toktui.tui.routes import Route
from toktui.tui.screens.page import Page
from toktui.tui.session import Session
from toktui.tui.text import line, muted, short_path, short_source
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.download_view import DownloadView
from toktui.tui.widgets.preview import PreviewView
from toktui.tui.widgets.table import Table

_COLUMNS = (
    Column("  Source", 14, grow=1),
    Column("On disk", 19),
    Column("", 30, grow=8, optional=1),
)
_MOST_ROWS = 8


@dataclass(frozen=True)
class Source:
    name: str
    on_disk: str
    description: str
    is_present: bool = True
    dataset: Dataset | None = None
    """The dataset, if this source is one that can be downloaded."""


class DataPage(Page):
    NAME = "Data"
    PURPOSE = "choose the text to train on"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "use", "use it", tooltip="Go on with this source"),
        Binding("enter", "download", show=False),
        Binding("space", "mix_in", "mix in", tooltip="Add this source to the data, or take it out"),
        Binding(
            "a", "add", "add files", tooltip="Add a file, a folder, a glob or hf:OWNER/NAME/GLOB"
        ),
        Binding("d", "download", "download", tooltip="Download this dataset, or resume"),
        Binding("r", "remove", "remove", tooltip="Take a source of yours off the list"),
        Binding(
            "o", "open_recipe", "open recipe", tooltip="Open a recipe file, and go on to Train"
        ),
        Binding("t", "column", "text column", tooltip="Choose the text column"),
        Binding("right", "leaf(1)", show=False, key_display="→", tooltip="Show the next document"),
        Binding("left", "leaf(-1)", show=False, key_display="←", tooltip="Show the one before"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = Table(_COLUMNS, self._cells, title="Sources", id="sources")
        self.preview, self.download = PreviewView(session), DownloadView()
        self._names = ["sample", *(name for name in datasets.DATASETS if name != "sample")]
        self._shards = datasets.DEFAULT_SHARDS
        self._names += map(short_source, session.settings.sources)
        self._downloading: str | None = None
        self._chosen_for: Route | None = None

    def compose(self) -> ComposeResult:
        yield self.card
        yield self.table
        yield self.preview
        with HorizontalGroup(classes="actions"):
            yield Action("Add files", "add")
            yield Action("Use it", "use", primary=True)

    def enter(self) -> None:
        self._list(None if self.table.items else self.session.recipe.sources[0])
        route = self.session.route
        prompt = [line(route.data_prompt, "bold")] if route else []
        steps = ("a", "Add your own files"), ("enter", "Use the source under the cursor")
        self.card.say(*prompt, steps=steps, state="waiting")

    def begin(self) -> None:
        self.add_class("-downloading")

    def poll(self) -> None:
        if self.job:
            self.download.show_progress(self.job)

    def command(self) -> list[str]:
        source = self.table.current
        if source and source.dataset:
            return ["toktui", "download", source.name, "-n", str(self._shards)]
        return self.session.command("train")

    def resting_focus(self) -> Widget:
        return self.table

    def is_available(self, action: str) -> bool:
        if action in ("use", "mix_in"):
            source = self.table.current
            return bool(
                source and (source.is_present or source.name in self.session.recipe.sources)
            )
        if action == "download":
            return not self.is_busy and bool(self.table.current and self.table.current.dataset)
        if action == "remove":
            return bool(self.table.current and self.table.current.name not in datasets.DATASETS)
        return len(self.preview.columns) > 0 if action == "column" else True

    @on(Table.Moved, "#sources")
    def _show_source(self) -> None:
        self.set_class(self.is_busy, "-downloading")
        self._show_preview()
        self.changed()

    async def on_table_opened(self) -> None:
        await self.run_action("use" if self._source.is_present else "download")

    def on_preview_view_loaded(self) -> None:
        self.changed()

    def action_use(self) -> None:
        source = self._source
        if source.name not in self._kept_sources:
            self._choose((source.name,))
        self.go(self.next_screen("Train"))

    def action_remove(self) -> None:
        """Take the source under the cursor off the list. Its files are not deleted."""
        name, chosen = self._source.name, self.session.recipe.sources
        self._names.remove(name)
        stored = self.session.settings.sources
        self.remember(sources=tuple(each for each in stored if each != absolute_source(name)))
        if name in chosen:
            self._choose(tuple(n for n in chosen if n != name) or (datasets.default_source(),))
        self._list(self.session.recipe.sources[0])  # put the cursor back on a chosen source
        self.changed()

    def action_mix_in(self) -> None:
        chosen, name = self.session.recipe.sources, self._source.name
        if chosen == (name,):
            self.report("That is the only source. Mix in another before taking it out.")
        else:
            self._choose(
                tuple(n for n in chosen if n != name) if name in chosen else (*chosen, name)
            )

    def action_leaf(self, step: int) -> None:
        self.preview.leaf(step)

    @work
    async def action_add(self) -> None:
        picker = FilePicker("Add a file or a folder", "a path, a glob or hf:OWNER/NAME/GLOB")
        if name := await self.app.push_screen_wait(picker):
            own = (n for n in self._kept_sources if n not in datasets.DATASETS)
            try:
                datasets.find(name)
                self._choose(tuple(dict.fromkeys((*own, _file_named(name)))))
                stored = (*self.session.settings.sources, absolute_source(_file_named(name)))
                self.remember(sources=tuple(dict.fromkeys(stored)))
            except ToktuiError as error:
                self.report(error)
            self._list(_file_named(name))
            self.changed()

    @work
    async def action_open_recipe(self) -> None:
        from toktui.engine.runs.recipe_file import read_recipe

        if not (name := await self.app.push_screen_wait(FilePicker("Open a recipe", "FILE.toml"))):
            return
        try:
            recipe = read_recipe(name)
            if "-" in (*recipe.sources, *recipe.validation):
                raise ToktuiError(f"{name} reads standard input.", "Train it with --headless.")
        except ToktuiError as error:
            self.report(error)
            return
        self.session.recipe, self.session.origin = recipe, recipe.origin
        self.go("Train")

    @work
    async def action_column(self) -> None:
        columns, name = self.preview.columns, self._source.name
        options = [(column, "") for column in columns]
        if (index := await self.app.push_screen_wait(Pick("Text column", options))) is not None:
            if name not in self.session.recipe.sources:
                self._choose((name,))
            self.session.choose_column(columns[index])
            self._show_preview()

    @work
    async def action_download(self) -> None:
        from toktui.engine.hub.download import DownloadRequest, download

        if not (dataset := self._source.dataset):
            return
        advice = partial(_advice, dataset)
        ask = Ask(f"Download {dataset.name}", advice, str(self._shards), _shard_count)
        if not (shards := await self.app.push_screen_wait(ask)):
            return
        self._shards = shards
        fetch = partial(download, DownloadRequest(dataset.name, shards))
        self._downloading = dataset.name
        if self.download.parent is None:  # most visits need none, and it takes time to build
            await self.mount(self.download, after=self.table)
        self._list()
        outcome = await self.perform(lambda: self.session.resources.job(fetch, "Downloading"))
        self._downloading = None
        self.begin()
        self.download.show_outcome(outcome, self.notices)
        if not isinstance(outcome, Exception) and self.session.recipe.sources == ("sample",):
            self._choose((dataset.name,))
        self._list()

    @property
    def _source(self) -> Source:
        return self.table.items[self.table.cursor]

    @property
    def _kept_sources(self) -> tuple[str, ...]:
        """The sources chosen so far, or none if the user has since begun a new task on Start."""
        is_new_job = self.session.route not in (None, self._chosen_for)
        return () if is_new_job else self.session.recipe.sources

    def _choose(self, sources: tuple[str, ...]) -> None:
        self._chosen_for = self.session.route
        self.session.choose_sources(sources)
        self.table.refresh()
        self.changed()

    def _list(self, highlight: str | None = None) -> None:
        highlight = highlight or (self.table.current and self.table.current.name) or None
        # A remembered source may be spelled otherwise in the recipe, and that spelling wins.
        names = {absolute_source(n): n for n in (*self._names, *self.session.recipe.sources)}
        listed = sorted(map(_describe, names.values()), key=_rank)
        self._names = [source.name for source in listed]
        cursor = self._names.index(highlight) if highlight in self._names else None
        self.table.styles.height = min(len(self._names), _MOST_ROWS) + 3
        self.table.show(listed, cursor=cursor)
        self.call_after_refresh(self._show_preview)  # reading would hold up the list

    def _show_preview(self) -> None:
        if self._source.is_present:
            self.preview.load(self._source.name)
        elif self._source.name == self._downloading:
            self.preview.say(muted("Its first documents will show here."))
        else:
            self.preview.offer_download(self._source.name, self._source.description)

    def _cells(self, source: Source) -> list[Cell]:
        chosen = source.name in self.session.recipe.sources
        mark = line("● ", "$primary") if chosen else muted("○ ")
        name = line(Path(source.name).name or source.name)
        on_disk: Content = line(source.on_disk) if source.is_present else muted(source.on_disk)
        if source.name == self._downloading:
            on_disk = line("downloading…", "$accent")
        return [mark + name, on_disk, muted(source.description)]


def _describe(name: str) -> Source:
    try:
        if (path := Path(name)).exists() or not (dataset := datasets.find(name)):
            size = format_bytes(path.stat().st_size) if path.is_file() else ""
            place = "" if path.name == name else short_path(name)
            names_one_path = "://" not in name and not set("*?[") & set(name)
            if names_one_path and not user_path(name).exists():
                return Source(name, "not found", place)
            return Source(name, "a folder" if path.is_dir() else size, place)
        if not dataset.downloadable:
            return Source(name, "built in", dataset.description)
        there = dataset.on_disk()
        files = plural(len(there.files), "shard" if dataset.layout == "shards" else "file")
        on_disk = f"{files}, {format_bytes(there.size)}" if there.files else "not downloaded"
        if begun := sum(part.stat().st_size for part in dataset.folder.rglob(".*.part")):
            on_disk = f"{format_bytes(there.size + begun)}, unfinished"
        return Source(name, on_disk, dataset.description, bool(there.training), dataset)
    except (OSError, ToktuiError):  # the preview gives the reason
        return Source(name, "", short_path(name))


def _rank(source: Source) -> tuple[bool, bool]:
    """A sort key: the user's sources before named datasets, and in each, those on disk first."""
    return source.name in datasets.DATASETS, not source.is_present


def _file_named(name: str) -> str:
    """Spell a file named `-` as `./-`, so that it is not taken for standard input."""
    return "./-" if name == "-" else name


def _advice(dataset: Dataset, typed: str) -> str:
    if not dataset.shards:
        return "How many files? Those already on disk are kept."
    each, folder = format_bytes(datasets.SHARD_BYTES), short_path(dataset.folder)
    advice = f"How many shards? There are {dataset.shards:,} of about {each}. They go to {folder}."
    with suppress(ToktuiError):
        count = min(_shard_count(typed), dataset.shards) + (dataset.held_out_shard is not None)
        total = min(count * datasets.SHARD_BYTES, dataset.size)
        there = (
            f", of which {format_bytes(size)} is on disk"
            if (size := dataset.on_disk().size)
            else ""
        )
        advice += f" That is about {format_bytes(total)} in all{there}."
    return advice


def _shard_count(text: str) -> int:
    if (count := parse_count(text)) < 1:
        raise ToktuiError("Give 1 or more.")
    return count
