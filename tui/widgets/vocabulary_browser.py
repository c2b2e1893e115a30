"""A searchable list of a tokenizer's tokens, with the merge tree of the one under the cursor."""

import asyncio
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Input

from toktui.engine.base.units import format_count, plural
from toktui.engine.tokenizer.inspection import Inspector, MergeTree, Token
from toktui.tui.jobs import Jobs
from toktui.tui.text import facts, line, muted, token
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Field, Labelled
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table
from toktui.tui.widgets.token_flow import token_style
from toktui.tui.widgets.working import Working

_COLUMNS = (Column("Id", 6, True), Column("Token", 12, grow=1), Column("Freq.", 6, True))
_TREE_LINES = 200
_SHOWN_BYTES = 200
_LONGER_TOKENS = 10
_REST_SECONDS = 0.3


def _text(found: Token) -> str:
    """A token's text without outer spaces. Empty for a special or a part of a character."""
    return "" if found.is_special or found.is_partial else found.data.decode().strip()


KINDS: dict[str, Callable[[Token], bool]] = {
    "all": lambda found: True,
    "words": lambda found: _text(found)[:1].isalpha(),
    "numbers": lambda found: _text(found).isdigit(),
    "signs": lambda found: bool(text := _text(found)) and all(map(_is_sign, text)),
    "whitespace": lambda found: found.data.isspace(),
    "beyond ASCII": lambda found: not _text(found).isascii(),
    "partial": lambda found: found.is_partial,
    "special": lambda found: found.is_special,
}
ORDERS: dict[str, Callable[[Token], Any] | None] = {
    "id": None,  # a search puts the closest first
    "newest": lambda found: -found.id,
    "most frequent": lambda found: -(found.frequency or 0),
    "longest": lambda found: -len(found.data),
    "text": lambda found: found.data.lstrip().lower(),
}


class VocabularyBrowser(Horizontal, Working):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self._inspector: Inspector | None = None
        self.search = Field(placeholder="text, an id, \\n or \\xe2", id="search")
        self.table = Table(_COLUMNS, self._cells, empty="No token has that.", id="tokens")
        self.detail = Readout(id="story")
        self._kind, self._order = "all", "id"

    def compose(self) -> ComposeResult:
        yield Vertical(Labelled("/ Search", self.search), self.table)
        with VerticalScroll(self.detail, classes="panel") as frame:
            frame.border_title = "Merge tree"

    def show(self, inspector: Inspector) -> None:
        self.table.show(())  # its ids are the old inspector's
        self._inspector = inspector
        self._find(self.search.value)

    def relist(self, *, kind: str | None = None, order: str | None = None) -> None:
        self._kind, self._order = kind or self._kind, order or self._order
        self._find(self.search.value)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._find(event.value)

    def on_input_submitted(self) -> None:
        self.table.focus()

    def on_table_moved(self) -> None:
        token_id, inspector = self.table.current, self._inspector
        if token_id is None or inspector is None:
            self.detail.show("")
            return
        tree = inspector.tree(token_id)
        lines = [row for row, _ in zip(self._branches(tree), range(_TREE_LINES), strict=False)]
        story = Content("\n").join([_facts(tree.token), Content(), *lines])
        self.detail.show(story)
        self._add_longer_tokens(inspector, token_id, story)

    @work(exclusive=True, group="longer")
    async def _add_longer_tokens(self, inspector: Inspector, token_id: int, story: Content) -> None:
        """List the tokens built on this one. That is slow, so it waits for the cursor to rest."""
        await asyncio.sleep(_REST_SECONDS)
        if self.table.current == token_id and (longer := inspector.built_on(token_id)):
            heading = muted(f"A half of {plural(len(longer), 'longer token')}")
            tokens = (token(each.data[:_SHOWN_BYTES]) for each in longer[:_LONGER_TOKENS])
            self.detail.show(Content("\n").join([story, Content(), heading, *tokens]))

    @work(exclusive=True)
    async def _find(self, query: str) -> None:
        if not (inspector := self._inspector):
            return
        kind, order = self._kind, self._order
        is_whole = (query, kind, order) == ("", "all", "id")
        ids: Sequence[int] | Exception = inspector.ids
        if not is_whole:
            ids = await self._jobs.fetch(lambda _: _listed(inspector, query, kind, order))
        if not isinstance(ids, Exception):
            start = inspector.learned_ids[0] if inspector.learned_ids and is_whole else None
            self.table.border_title = plural(len(ids), "token") + (" found" if query else "")
            self.table.border_subtitle = f"{kind} · by {order}"
            self.table.show(ids, cursor=0 if start is None else ids.index(start), from_top=True)
            self.on_table_moved()

    def _cells(self, token_id: int) -> list[Cell]:
        if self._inspector is None:
            return ["", "", ""]
        found = self._inspector.token(token_id)
        text = token(found.data[:_SHOWN_BYTES], "$accent" if found.is_special else "")
        return [
            muted(str(token_id)),
            text,
            format_count(found.frequency) if found.frequency else "",
        ]

    def _branches(self, tree: MergeTree, stem: str = "", twig: str = "") -> Iterator[Content]:
        style = token_style(int(twig.startswith("╰")), no_color=self.app.no_color)
        count = f" ×{format_count(tree.token.frequency)}" if tree.token.frequency else ""
        yield Content.assemble(
            (stem + twig, "$muted"),
            token(tree.token.data[:_SHOWN_BYTES], style),
            muted(f"  #{tree.token.id}{count}"),
        )
        below = stem + {"": "", "├─ ": "│  ", "╰─ ": "   "}[twig]
        for half, branch in zip(tree.halves, ("├─ ", "╰─ "), strict=False):
            yield from self._branches(half, below, branch)


def _is_sign(char: str) -> bool:
    return unicodedata.category(char)[0] in "PS"


def _listed(inspector: Inspector, query: str, kind: str, order: str) -> list[int]:
    tokens = list(filter(KINDS[kind], map(inspector.token, inspector.search(query))))
    if key := ORDERS[order]:
        tokens.sort(key=key)
    return [found.id for found in tokens]


def _facts(found: Token) -> Content:
    kind = " · special" if found.is_special else " · part of a character" * found.is_partial
    frequency = f"{found.frequency:,} when merged" if found.frequency else muted("not a merge here")
    return facts(
        ("id", line(str(found.id), "bold") + muted(kind)),
        ("bytes", line(str(len(found.data))) + muted(f"  {found.data[:32].hex(' ')}")),
        ("frequency", frequency),
    )
