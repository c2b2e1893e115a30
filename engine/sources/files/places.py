"""Where a document is in its file.

A byte offset is cheap to note for every document. Lines are counted only for those that are shown.
"""

from collections.abc import Sequence
from contextlib import closing
from typing import Literal, NamedTuple

from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.files.storage import Check
from toktui.engine.sources.files.streams import Stream, name_line


class Place(NamedTuple):
    """A position in a file. Rows and lines count from 1, bytes of the unpacked UTF-8 from 0."""

    file: SourceFile
    unit: Literal["row", "line", "byte"]
    number: int

    def __str__(self) -> str:
        return f"{self.file.name}, {self.unit} {self.number}"


def describe_place(place: Place, options: ReadOptions) -> str:
    """Name a place for a message, by its line if that is quick to find."""
    if place.unit != "byte" or place.file.size is None:
        return str(place)
    return f"{place.file.name}, {name_line(place.file, options.encoding, place.number)}"


def with_lines(places: Sequence[Place], options: ReadOptions, check: Check) -> list[Place]:
    """Turn places that are byte offsets into line numbers, reading each file once.

    A place in a pipe or an archive stays an offset.
    """
    offsets: dict[SourceFile, set[int]] = {}
    for place in places:
        if place.unit == "byte" and place.file.size is not None:
            offsets.setdefault(place.file, set()).add(place.number)
    lines: dict[Place, Place] = {}
    for file, wanted in offsets.items():
        with closing(Stream(file, check, options.encoding)) as stream:
            for offset, line in stream.count_lines(sorted(wanted)):
                lines[Place(file, "byte", offset)] = Place(file, "line", line)
    return [lines.get(place, place) for place in places]
