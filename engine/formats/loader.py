"""The types with which each format's module recognises and reads its files."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from toktui.engine.base.context import Context
from toktui.engine.formats.parsing import json_fields, read_bytes, read_json
from toktui.engine.tokenizer.vocabulary import Vocabulary

_HEAD_BYTES = 4096


class Candidate:
    """A file that may be a tokenizer. Every loader looks at it, and it is parsed only once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def head(self) -> bytes:
        return read_bytes(self.path, _HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")

    @cached_property
    def fields(self) -> dict[str, bytes]:
        """The file's JSON fields with their values unparsed. Empty if the file is not JSON."""
        return json_fields(read_bytes(self.path), self.path) if self._is_json else {}

    @cached_property
    def document(self) -> dict[str, Any]:
        """The file's parsed JSON object. Empty if the file does not look like JSON."""
        return read_json(self.path) if self._is_json else {}

    @property
    def _is_json(self) -> bool:
        return self.path.suffix.lower() == ".json" or self.head.lstrip().startswith(b"{")


class LoaderContext(NamedTuple):
    """What a loader gets from its caller: the job's context, and a way to ask for a pattern."""

    context: Context
    pattern_for: Callable[[str], str]
    """Returns the regex for a file that stores none. Its argument names a likely pattern."""


class Loader(NamedTuple):
    """The file names and functions with which one format is found, recognised and read."""

    in_folders: tuple[str, ...]
    """Globs that find this format's file in a folder."""
    recognises: Callable[[Candidate], bool]
    read: Callable[[Candidate, LoaderContext], Vocabulary]
    file_names: tuple[str, ...] = ()
    """The files that are read together, if the format has more than one."""
    read_start: Callable[[BinaryIO, Path], object] | None = None
    """Reads only the tokenizer at the start of a file, so that weights need not be downloaded."""
