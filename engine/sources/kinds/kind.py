"""What a module in this package provides for its kind of file."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds.columns import Columns, KeyPath
from toktui.engine.sources.kinds.tasks import ReadSetup, Schedule
from toktui.engine.sources.report import Topic


class OpenedFile(NamedTuple):
    """What the beginning of a file has shown: its kind, its columns and how to read the rest."""

    kind: str
    schedule: Callable[[Sequence[KeyPath], ReadSetup], Schedule] | None = None
    """Makes the tasks that read the given columns. None if the file has no documents of its own."""
    columns: Columns | None = None
    """None unless the file is a table."""
    is_divisible: bool = False
    """Whether the schedule can read a span of the file. If not, the first span reads all of it."""
    remark: Topic | None = None
    """What to tell the user about the file, such as why it is skipped."""


class FileKind(NamedTuple):
    """One kind of file. The last argument of its `open` functions is a row's limit in bytes."""

    name: str
    """The name of the kind, as --input-format spells it."""
    suffixes: tuple[str, ...]
    open: Callable[[Stream, ReadOptions, int], OpenedFile]
    open_if_table: Callable[[Stream, ReadOptions, int], OpenedFile | None] | None = None
    """For a kind that source trees also use for settings. It gives None for such a file."""
    has_magic: Callable[[Stream, bool], bool] | None = None
    """For a binary kind: whether a file's first bytes show it to be one.

    The flag says that the user named the file or its kind, so that a weak sign is enough.
    """
