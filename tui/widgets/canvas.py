"""A grid of character cells to draw on in dots: braille's 2x4, or two half blocks."""

from collections.abc import Sequence
from itertools import chain, groupby, pairwise

from textual.content import Content

_BRAILLE_BITS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
_BLOCK_BITS = ((1,), (2,))

Dot = tuple[int, int]


class Canvas:
    """A grid of dots, counted from the top left. A cell has the style that was drawn last."""

    def __init__(self, columns: int, rows: int, *, braille: bool = True) -> None:
        self.columns, self.rows = columns, rows
        self._braille = braille
        self._bits = _BRAILLE_BITS if braille else _BLOCK_BITS
        self.across, self.down = len(self._bits[0]), len(self._bits)
        self.width, self.height = columns * self.across, rows * self.down
        self._dots = [[0] * columns for _ in range(rows)]
        self._cells = [[(" ", "")] * columns for _ in range(rows)]

    def dot(self, x: int, y: int, style: str) -> None:
        if not (0 <= x < self.width and 0 <= y < self.height):
            return
        column, row = x // self.across, y // self.down
        self._dots[row][column] |= self._bits[y % self.down][x % self.across]
        dots = self._dots[row][column]
        self._cells[row][column] = (chr(0x2800 + dots) if self._braille else " ▀▄█"[dots], style)

    def curve(self, corners: Sequence[Dot], style: str, *, dashed: bool = False) -> None:
        """Join the corners by straight lines.

        Braille dots stand apart, so a line that is one dot thick reads as a row of specks. This one
        is two dots thick, and a dash is several dots long in whichever direction the line runs.
        """
        lines = (dots_between(start, end) for start, end in pairwise([corners[0], *corners]))
        for index, (x, y) in enumerate(dict.fromkeys(chain.from_iterable(lines))):
            if dashed and index // self.across % 3 == 2:
                continue
            self.dot(x, y, style)
            if self._braille:
                self.dot(x, y + 1, style)

    def write(self, column: int, row: int, text: str, style: str) -> None:
        """Write text into the grid. Each of its characters must be one cell wide."""
        for at, char in enumerate(text, column):
            if 0 <= at < self.columns and 0 <= row < self.rows:
                self._cells[row][at] = (char, style)

    def row(self, index: int) -> Content:
        runs = groupby(self._cells[index], key=lambda cell: cell[1])
        return Content.assemble(*(("".join(c for c, _ in run), style) for style, run in runs))


def dots_between(start: Dot, end: Dot) -> list[Dot]:
    (x, y), across, down = start, end[0] - start[0], end[1] - start[1]
    steps = max(abs(across), abs(down), 1)
    return [(x + round(across * i / steps), y + round(down * i / steps)) for i in range(steps + 1)]
