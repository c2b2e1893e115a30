"""Prints tokens in alternating colours, with their control characters spelled out."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from toktui.engine.base.display import visible
from toktui.engine.tokenizer.inspection import TextToken, Token

_TINTS = ("#bcd7ff", "#ffdfae", "#c3ecc3", "#f6c9e0", "#dccfff")
_LIST_STYLES = ("cyan", "")
_UNKNOWN = "bold white on red"
_NARROWEST = 6


def _tint(index: int) -> str:
    return f"#1c1c1c on {_TINTS[index % len(_TINTS)]}"


def token_row(tokens: Iterable[Token], width: int, longest: int = 28) -> Text:
    """One line with as many of the tokens as fit. A long one is shortened and shows its size."""
    row = Text()
    for index, token in enumerate(tokens):
        chip = Text(visible(token.data, whitespace=True), _LIST_STYLES[index % 2])
        if chip.cell_len > (most := max(min(longest, width), 2 * _NARROWEST)):
            size = f"{len(token.data):>4} B"
            chip.truncate(most - len(size), overflow="ellipsis")
            chip = Text.assemble(chip, (size, "dim"))
        if index and row.cell_len + 2 + chip.cell_len > width:
            break
        row = Text.assemble(row, "  " if index else "", chip)
    return row


def print_pieces(console: Console, pieces: Sequence[TextToken]) -> None:
    """Print each token over its id, wrapped at the text's line ends and the terminal's width."""
    for line in _lines(pieces, max(console.width, _NARROWEST)):
        for row in zip(*line, strict=True):
            console.print(Text(" ").join(row), soft_wrap=True)


def _lines(pieces: Sequence[TextToken], width: int) -> Iterator[list[tuple[Text, Text]]]:
    line: list[tuple[Text, Text]] = []
    used = 0
    for index, piece in enumerate(pieces):
        style, label = (_UNKNOWN, "?") if piece.id is None else (_tint(index), str(piece.id))
        for part in chop_cells(visible(piece.data, whitespace=True), width):
            size = max(cell_len(part), len(label))
            if line and used + size > width:
                yield line
                line, used = [], 0
            padding = " " * (size - cell_len(part))
            line.append((Text.assemble((part + padding, style)), Text(label.ljust(size), "dim")))
            used, label = used + size + 1, "…"
        if piece.data.endswith(b"\n"):
            yield line
            line, used = [], 0
    if line:
        yield line
