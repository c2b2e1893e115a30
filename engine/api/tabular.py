"""Results that show as tables: in HTML in a notebook, and as text when printed."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from toktui.engine.base.display import visible


@dataclass(frozen=True)
class Grid:
    title: str
    headings: Sequence[str]
    """Empty for a list of facts, whose rows are a label and a value."""
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


class Tabular(ABC):
    """A subclass says what its tables hold. Every cell is shown as plain text."""

    @abstractmethod
    def _grids(self) -> Iterable[Grid]: ...

    def __repr__(self) -> str:
        return "\n\n".join(map(_as_text, self._grids()))

    def _repr_html_(self) -> str:
        return "\n".join(map(as_html, self._grids()))


def as_html(grid: Grid) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{_escape(cell)}</{tag}>' for cell in cells)}</tr>"

    head = f"<thead>{row('th', grid.headings)}</thead>" if grid.headings else ""
    body = "".join(row("td", cells) for cells in grid.rows)
    notes = "".join(f"<p>{_escape(note)}</p>" for note in grid.notes)
    caption = f"<caption>{_escape(grid.title)}</caption>"
    # Those classes keep notebooks from reading a token between dollar signs as mathematics.
    table = f"<table>{caption}{head}<tbody>{body}</tbody></table>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{notes}</div>'


def _escape(text: str) -> str:
    return html.escape(visible(text))


def _as_text(grid: Grid) -> str:
    from rich.cells import cell_len

    rows = [list(map(visible, row)) for row in chain([grid.headings], grid.rows) if row]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in rows
    )
    indented = (f"  {line}".rstrip() for line in chain(lines, map(visible, grid.notes)))
    return "\n".join([visible(grid.title), *indented])
