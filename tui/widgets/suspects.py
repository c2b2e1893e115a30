"""Lists the tokens that an audit flagged, its suspects, and the documents that use each."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from textual.app import ComposeResult
from textual.containers import Container, VerticalScroll
from textual.content import Content

from toktui.engine.audit.results import Example, TokenUse
from toktui.engine.audit.tables import MEANINGS, Audit
from toktui.engine.base.display import visible
from toktui.engine.base.units import format_count, plural
from toktui.engine.recipe.forbidden import as_entry
from toktui.tui.text import line, muted, token
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

FACETS: dict[str, Callable[[TokenUse], Iterable[str]]] = {
    "flag": lambda each: each.flags,
    "script": lambda each: [each.script],
    "source": lambda each: each.uses_by_source,
}
"""For each filter's name, a function that gives the values which a token has for that filter."""

ORDERS: dict[str, Callable[[TokenUse], Any]] = {
    "worst": lambda each: 0,  # the audit's own order
    "most used": lambda each: -each.uses,
    "least used": lambda each: each.uses,
    "longest": lambda each: -len(each.data),
    "id": lambda each: each.id,
}

_COLUMNS = (
    Column("  Token", 16, grow=1),
    Column("Id", 6, right=True, optional=2),
    Column("Uses", 6, right=True),
    Column("Docs", 5, right=True),
    Column("Script", 10, optional=1),
    Column("Flags", 18),
)
_SHOWN_BYTES = 200


class Suspects(Container):
    def __init__(self) -> None:
        super().__init__()
        self.table = Table(_COLUMNS, self._cells, empty="No token is suspect.", id="suspects")
        self.filters: dict[str, str] = {}
        self.order = next(iter(ORDERS))
        self.marks: list[str] = []
        """The texts that the user has marked, as entries for --forbid."""
        self._audit: Audit | None = None
        self._evidence = Readout()
        self._frame = VerticalScroll(self._evidence, classes="panel", id="evidence")

    def compose(self) -> ComposeResult:
        yield self.table
        yield self._frame

    def show(self, audit: Audit) -> None:
        self._audit, self.filters, self.marks = audit, {}, []
        self.relist()

    def relist(self) -> None:
        """Apply the filters and the order."""
        shown = sorted(self._passing(self.filters), key=ORDERS[self.order])
        self.table.border_title = plural(len(shown), "suspect")
        self.table.show(shown, cursor=0)
        self.on_table_moved()

    def choices(self, facet: str) -> list[tuple[str, int]]:
        """Each value of a filter, and how many suspects it leaves with the other filters."""
        others = {name: value for name, value in self.filters.items() if name != facet}
        values = (value for each in self._passing(others) for value in FACETS[facet](each))
        return Counter(values).most_common()

    def marks_on(self, suspect: TokenUse) -> list[str]:
        """The marked `--forbid` texts that are all or part of this token, and would remove it."""
        text = suspect.text
        return [entry for entry in self.marks if entry in text or entry == as_entry(text)]

    def on_table_moved(self) -> None:
        suspect, audit = self.table.current, self._audit
        self._frame.scroll_home(animate=False)
        if suspect is None or audit is None:
            self._frame.border_title = "Documents"
            self._evidence.show("")
            return
        self._frame.border_title = line("Documents behind ") + token(suspect.data[:_SHOWN_BYTES])
        reasons = "; ".join(MEANINGS[flag] for flag in suspect.flags)
        if suspect.examples and not suspect.uses:
            reasons += ". These use a token that is built on it"
        examples = (_example(each, audit.where(each)) for each in suspect.examples)
        gap = "\n\n" if self.screen.has_class("-wide") else "\n"
        self._evidence.show(Content(gap).join([muted(f"{reasons.capitalize()}."), *examples]))

    def _passing(self, filters: dict[str, str]) -> list[TokenUse]:
        found = self._audit.suspects if self._audit else []
        for facet, value in filters.items():
            found = [each for each in found if value in FACETS[facet](each)]
        return found

    def _cells(self, each: TokenUse) -> list[Cell]:
        is_marked = bool(self.marks_on(each))
        text = token(each.data[:_SHOWN_BYTES], "$error" if is_marked else "")
        worst = line(each.flags[0], "$warning" if each.flags[0] == "concentrated" else "")
        return [
            line("✗ " if is_marked else "  ", "$error") + text,
            muted(str(each.id)),
            format_count(each.uses),
            format_count(each.documents),
            muted(each.script),
            worst + muted("".join(f", {flag}" for flag in each.flags[1:])),
        ]


def _example(example: Example, place: str) -> Content:
    copies = f", {plural(example.copies, 'copy', 'copies')}" if example.copies > 1 else ""
    start, end = example.span
    before, found, after = (
        visible(part.replace("\n", "↵").replace("\t", "→"))
        for part in (example.snippet[:start], example.snippet[start:end], example.snippet[end:])
    )
    return Content.assemble(
        (place, "$primary"),
        muted(f"  {plural(example.uses, 'use')}{copies}"),
        f"\n{before}",
        (found, "bold underline $accent"),
        after,
    )
