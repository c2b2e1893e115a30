"""The Data screen's preview of the first documents of a source."""

from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.message import Message

from toktui.engine import sources
from toktui.engine.base.units import format_bytes, plural
from toktui.tui.session import Session
from toktui.tui.text import failure, line, muted, next_step, paragraphs
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table
from toktui.tui.widgets.working import Working

_DOCUMENTS = 50


class PreviewView(Horizontal, Working):
    class Loaded(Message):
        pass

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.columns: tuple[str, ...] = ()
        self._session = session
        self._shown: tuple[str, sources.ReadOptions] | None = None
        self._texts: tuple[str, ...] = ()
        columns = [Column("", 2, right=True), Column("", 10, grow=1)]
        self._list = Table(columns, self._cells, title="First documents", id="documents")
        self._text = Readout(id="document")
        self._frame = VerticalScroll(self._text, classes="panel")
        self._frame.border_title = "Preview"

    def compose(self) -> ComposeResult:
        yield self._list
        yield self._frame

    def load(self, source: str) -> None:
        if self._shown != (wanted := (source, self._session.reading)):
            self.say(muted("Reading…"))
            self._shown = wanted
            self._load(*wanted)

    def offer_download(self, name: str, description: str) -> None:
        self.workers.cancel_group(self, "preview")
        about = line(name, "bold") + " is not on disk yet.\n" + muted(f"{description}.")
        self.say(about + "\n\n" + next_step(("d", "Download some of it")))

    def leaf(self, step: int) -> None:
        self._list.action_step(step)

    def on_table_moved(self, event: Table.Moved) -> None:
        event.stop()
        self._show_document()

    def on_table_opened(self, event: Table.Opened) -> None:
        event.stop()

    @work(exclusive=True, group="preview")
    async def _load(self, source: str, options: sources.ReadOptions) -> None:
        jobs = self._session.jobs
        found = await jobs.fetch(
            lambda context: sources.preview([source], options, context, documents=_DOCUMENTS)
        )
        if isinstance(found, Exception):
            columns = await jobs.fetch(lambda context: sources.columns(source, options, context))
            self.say(failure(found))
            if columns and not isinstance(columns, Exception):
                self.columns = columns
                self._text.show(
                    failure(found) + "\n\n" + next_step(("t", "Choose the text column"))
                )
        else:
            self._show_preview(found)
        self.post_message(self.Loaded())

    def _show_preview(self, preview: sources.Preview) -> None:
        self._texts, self.columns = preview.documents, preview.columns
        about = [plural(preview.files, "file"), format_bytes(preview.size or 0), preview.kind]
        about += [f"column {preview.column}"] if preview.column else []
        self._frame.border_subtitle = muted(" · ".join(about))
        self._list.show(range(len(self._texts)), cursor=0)
        self._show_document()

    def _show_document(self) -> None:
        if not self._texts:
            self._text.show(muted("There is no text in it."))
            return
        count = len(self._texts)
        place = f"Document {self._list.cursor + 1} of the first {count} ←→"
        self._frame.border_title = place if count > 1 else "Document 1"
        self._text.show(paragraphs(self._texts[self._list.cursor]))
        self._frame.scroll_home(animate=False)

    def say(self, message: Content) -> None:
        self._shown, self._texts, self.columns = None, (), ()
        self._frame.border_title, self._frame.border_subtitle = "Preview", ""
        self._list.show(())
        self._text.show(message)

    def _cells(self, index: int) -> list[Cell]:
        return [muted(str(index + 1)), line(" ".join(self._texts[index][:200].split()))]
