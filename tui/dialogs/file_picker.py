"""Browses for a file or a folder, or takes a typed path."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup

from toktui.engine.base.errors import explain_os_error
from toktui.engine.base.units import format_bytes
from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.text import failure, line, muted, short_path
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action, Field, Labelled
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table


@dataclass(frozen=True)
class Entry:
    name: str
    is_folder: bool


class FilePicker(Dialog[str]):
    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", show=False),
        Binding("space", "choose", show=False),
        Binding("backspace", "go_up", show=False),
        Binding("slash", "type_path", show=False),
    ]

    def __init__(self, title: str, hint: str, *, folders_only: bool = False) -> None:
        super().__init__(title, "enter open · space choose · backspace up · / type")
        self._folder = Path.cwd()
        self._hint, self._folders_only = hint, folders_only
        self._table: Table[Entry] = Table(
            [Column("", 10, grow=1), Column("", 9, right=True)], self._cells
        )

    def body(self) -> ComposeResult:
        yield Readout(id="folder")
        yield self._table
        yield Labelled("Or type", Field(placeholder=self._hint, id="typed"))
        with HorizontalGroup(classes="actions"):
            yield Action("Cancel", "back_out")
            yield Action("Choose", "choose", primary=True)

    def on_mount(self) -> None:
        self._enter(self._folder)

    def on_table_opened(self) -> None:
        self.action_open()

    def on_input_submitted(self) -> None:
        self.action_choose()

    def action_type_path(self) -> None:
        self.set_focus(self.query_one(Field))

    def action_go_up(self) -> None:
        self._enter(self._folder.parent)

    def action_open(self) -> None:
        entry = self._table.current
        if entry and entry.is_folder and entry.name != ".":
            self._enter(self._path(entry))
        else:
            self.action_choose()

    def action_choose(self) -> None:
        if typed := self.query_one(Field).value.strip():
            self.answer(os.path.expanduser(typed))  # noqa: PTH111  (it may be a glob or a name)
        elif entry := self._table.current:
            self.answer(os.path.expanduser(short_path(self._path(entry))))  # noqa: PTH111

    def _path(self, entry: Entry) -> Path:
        return self._folder.parent if entry.name == ".." else self._folder / entry.name

    def _enter(self, folder: Path) -> None:
        heading = self.query_one("#folder", Readout)
        try:
            with os.scandir(folder) as found:
                entries = [Entry(each.name, _is_folder(each)) for each in found]
        except OSError as error:
            heading.show(failure(explain_os_error(error, "read", folder)))
            return
        entries = [each for each in entries if each.is_folder or not self._folders_only]
        entries.sort(key=lambda each: (each.name[0] == ".", not each.is_folder, each.name.lower()))
        self._folder = folder
        heading.show(line(short_path(folder), "bold"))
        self._table.show([Entry(".", True), Entry("..", True), *entries], cursor=0)

    def _cells(self, entry: Entry) -> list[Cell]:
        if entry.name in (".", ".."):
            return [muted("./   this folder" if entry.name == "." else "../  up"), ""]
        if entry.is_folder:
            return [line(f"{entry.name}/", "$primary"), ""]
        try:
            return [line(entry.name), muted(format_bytes(self._path(entry).stat().st_size))]
        except OSError:
            return [muted(entry.name), ""]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False
