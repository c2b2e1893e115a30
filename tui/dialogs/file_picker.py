"""Browses for a file or a folder, or takes a typed path."""

import os
import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import ClassVar

from textual import events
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
class FolderItem:
    name: str
    is_folder: bool


class FilePicker(Dialog[str]):
    """A list of a folder's entries. Typing filters the list, or gives a path to another folder."""

    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", show=False),
        Binding("space", "choose", show=False),
        Binding("backspace", "go_up", show=False),
        Binding("tab", "complete", show=False),
        Binding("down,up", "leave_text", show=False),
    ]

    def __init__(self, title: str, hint: str, *, folders_only: bool = False) -> None:
        super().__init__(title, "enter open · space choose · backspace up · tab complete")
        self._folder = self._listed = Path.cwd()
        """Where the user has browsed to, and where the typed text leads from there."""
        self._entries: list[FolderItem] = []
        self._folders_only = folders_only
        self._heading_row, self._field = Readout(id="folder"), Field(placeholder=hint, id="typed")
        self._field.select_on_focus = False
        self._table: Table[FolderItem] = Table(
            [Column("", 10, grow=1), Column("", 9, right=True)],
            self._cells,
            empty="Nothing here has that in its name. Enter takes it as typed.",
        )

    def body(self) -> ComposeResult:
        yield self._heading_row
        yield self._table
        yield Labelled("Or type", self._field)
        with HorizontalGroup(classes="actions"):
            yield Action("Cancel", "back_out")
            yield Action("Choose", "choose", primary=True)

    def on_mount(self) -> None:
        self._enter(self._folder)

    def before_key(self, event: events.Key) -> None:
        """Move the focus from the list to the field when typing begins."""
        if event.is_printable and event.key != "space" and self.focused is self._table:
            self._type(self._field.value)

    def on_table_opened(self) -> None:
        self.action_open()

    def on_input_changed(self) -> None:
        self._filter()

    def on_input_submitted(self) -> None:
        self.action_choose()

    def action_leave_text(self) -> None:
        if self._field.has_focus and self._table.items:
            self.set_focus(self._table)

    def action_complete(self) -> None:
        """Complete the typed name as a shell does or, failing that, to a name that contains it."""
        if not (self._field.has_focus and self._field.value):
            self.focus_next()
            return
        self._filter()
        folder, start = _split(self._field.value)
        found = [entry for entry in self._table.items if entry.name not in (".", "..")]
        found = [entry for entry in found if entry.name.startswith(start)] or found
        common = os.path.commonprefix([entry.name for entry in found])  # noqa: RUF071  (by letter)
        if len(found) == 1:
            self._type(folder + found[0].name + "/" * found[0].is_folder)
        elif len(common) > len(start):
            self._type(folder + common)

    def action_go_up(self) -> None:
        self._enter(self._listed.parent)

    def action_open(self) -> None:
        entry = self._table.current
        if entry and entry.is_folder and entry.name != ".":
            self._enter(self._path(entry))
        else:
            self.action_choose()

    def action_choose(self) -> None:
        typed, entry = _unquoted(self._field.value.strip()), self._table.current
        if typed and not (self._table.has_focus and entry):
            self.answer(self._meaning(_expanded(typed)))
        elif entry:
            self.answer(_expanded(short_path(self._path(entry))))

    def _meaning(self, typed: str) -> str:
        """Join a typed path to the folder in view. Text such as hf:OWNER/NAME is unchanged."""
        path = self._folder / typed
        is_glob = bool(set(typed) & set("*?[")) and ":" not in typed
        is_path = is_glob or self._folders_only or os.path.lexists(path)
        return _expanded(short_path(path)) if is_path and self._folder != Path.cwd() else typed

    def _type(self, text: str) -> None:
        self.set_focus(self._field)
        self._field.value, self._field.cursor_position = text, len(text)

    def _path(self, entry: FolderItem) -> Path:
        return self._listed.parent if entry.name == ".." else self._listed / entry.name

    def _enter(self, folder: Path) -> None:
        try:
            self._read(folder)
        except OSError as error:
            self._heading_row.show(failure(explain_os_error(error, "read", folder)))
            return
        self._folder = folder
        self._field.put("")
        self._filter()

    def _read(self, folder: Path) -> None:
        with os.scandir(folder) as found:
            entries = [FolderItem(each.name, _is_folder(each)) for each in found]
        entries = [each for each in entries if each.is_folder or not self._folders_only]
        entries.sort(key=lambda each: (each.name[0] == ".", not each.is_folder, each.name.lower()))
        self._listed, self._entries = folder, entries

    def _filter(self) -> None:
        within, wanted = _split(self._field.value)
        folder = Path(os.path.normpath(self._folder / _expanded(within)))
        try:
            if folder != self._listed:
                self._read(folder)
        except (OSError, ValueError):  # a name such as hf:OWNER/, or a glob of folders
            self._table.show([])
            return
        self._heading_row.show(line(short_path(folder), "bold"))
        wanted = wanted.lower()
        shown = [
            each
            for each in self._entries
            if wanted in each.name.lower() or fnmatchcase(each.name.lower(), wanted)
        ]
        shown.sort(key=lambda each: not each.name.lower().startswith(wanted))
        itself = [] if wanted else [FolderItem(".", True), FolderItem("..", True)]
        self._table.show([*itself, *shown], cursor=0)

    def _cells(self, entry: FolderItem) -> list[Cell]:
        if entry.name in (".", ".."):
            return [muted("./   this folder" if entry.name == "." else "../  up"), ""]
        if entry.is_folder:
            return [line(f"{entry.name}/", "$primary"), ""]
        try:
            return [line(entry.name), muted(format_bytes(self._path(entry).stat().st_size))]
        except OSError:
            return [muted(entry.name), ""]


def _split(typed: str) -> tuple[str, str]:
    """Split a typed path after its last separator, into the folder and the name."""
    end = max(typed.rfind("/"), typed.rfind(os.sep)) + 1
    return typed[:end], typed[end:]


def _unquoted(text: str) -> str:
    """Remove a shell's quoting from a path that was pasted, or dropped on the terminal."""
    try:
        words = shlex.split(text)
    except ValueError:
        return text
    is_quoted = len(words) == 1 and os.path.lexists(words[0]) and not os.path.lexists(text)
    return words[0] if is_quoted else text


def _expanded(text: str) -> str:
    return os.path.expanduser(text)  # noqa: PTH111  (it may be a glob or a name)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False
