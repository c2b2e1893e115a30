"""Makes Rich measure text as the terminal will draw it."""

import unicodedata
from collections.abc import Iterator
from functools import cache

from rich import _unicode_data, cells


def give_spacing_marks_a_cell() -> None:
    """Make Rich count one cell for a spacing mark, such as a Hindi vowel sign, as tmux does.

    Rich gives such a mark no width, so each would push the rest of its row to the right, and it has
    no setting for this. A terminal that measures whole syllables may draw such a row shorter.
    """
    vars(cells)["load_cell_table"] = _cell_table
    cells.get_character_cell_size.cache_clear()
    cells.cached_cell_len.cache_clear()


@cache
def _cell_table(unicode_version: str = "auto") -> cells.CellTable:
    table = _unicode_data.load(unicode_version)
    return table._replace(widths=[part for span in table.widths for part in _without_marks(*span)])


def _without_marks(first: int, last: int, width: int) -> Iterator[tuple[int, int, int]]:
    """Cut the spacing marks out of one range in Rich's table of widths.

    A character that the table does not list is one cell wide.
    """
    for code in range(first, last + 1) if width == 0 else ():
        if unicodedata.category(chr(code)) == "Mc":
            if first < code:
                yield first, code - 1, width
            first = code + 1
    if first <= last:
        yield first, last, width
