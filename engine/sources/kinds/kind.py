"""The interface that the reader of each kind of input file, such as CSV or Parquet, provides."""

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
    """Whether a range of the file's bytes can be read alone.

    If not, the whole file is read by whoever has the range that begins at byte 0.
    """
    remark: Topic | None = None
    """What to tell the user about the file, such as why it is skipped."""


class FileKind(NamedTuple):
    """One kind of file. The last argument of its `open` functions is a row's limit in bytes."""

    name: str
    """The name of the kind, as --input-format spells it."""
    suffixes: tuple[str, ...]
    open: Callable[[Stream, ReadOptions, int], OpenedFile]
    open_if_table: Callable[[Stream, ReadOptions, int], OpenedFile | None] | None = None
    """Like `open`, but it returns None for a file that holds settings rather than documents.

    Only kinds that also occur in source code, such as JSON, have it.
    """
    has_magic: Callable[[Stream, bool], bool] | None = None
    """For a binary kind, tests whether a file's first bytes are of this kind.

    Its second argument says that the user named the file or its kind, so a weak sign is enough.
    """
