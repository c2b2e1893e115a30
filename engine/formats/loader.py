"""How a format is recognised and read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from toktui.engine.base.context import Context
from toktui.engine.formats.base import json_fields, read_bytes, read_json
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
        """Its JSON object with the values unparsed, which is quick. Empty if it is not JSON."""
        return json_fields(read_bytes(self.path), self.path) if self._is_json else {}

    @cached_property
    def document(self) -> dict[str, Any]:
        """Its JSON object, which is empty for a file that does not claim to be JSON."""
        return read_json(self.path) if self._is_json else {}

    @property
    def _is_json(self) -> bool:
        return self.path.suffix.lower() == ".json" or self.head.lstrip().startswith(b"{")


@dataclass(frozen=True)
class LoaderContext:
    """What a loader may ask of the command that reads the file."""

    context: Context
    pattern_for: Callable[[str], str]
    """The regex for a file that stores none. It is given the name of a likely one, as a hint."""


@dataclass(frozen=True, kw_only=True)
class Loader:
    in_folders: tuple[str, ...]
    """Globs for its file, where a folder is given."""
    file_names: tuple[str, ...] = ()
    """The files in one folder that it reads together, if it reads more than one."""
    recognises: Callable[[Candidate], bool]
    read: Callable[[Candidate, LoaderContext], Vocabulary]
