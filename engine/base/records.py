"""Versioned records: the JSON that toktui stores, and must open in every later release."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError, explain_os_error

Record = dict[str, Any]

VERSION_KEY = "format_version"
_SIGNS_OF_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


@dataclass(frozen=True, kw_only=True)
class RecordFormat:
    """One kind of record. Write the lowest version that holds it, so older releases read it too."""

    newest: int
    """The highest version that this release reads."""
    remedy: str
    """What to do about a damaged one."""

    def dumps(self, record: Mapping[str, Any], version: int = 1) -> bytes:
        """A line for each field, which people can read and a long list does not inflate."""
        fields = {VERSION_KEY: version, **record}
        lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items())
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()

    @contextmanager
    def reading(self, path: Path) -> Iterator[Record]:
        """The fields of a file. If the block trips over one of them, the file counts as damaged."""
        try:
            content = path.read_bytes()
        except OSError as error:
            raise explain_os_error(error, "read", path) from error
        with self.parsing(content, path) as record:
            yield record

    @contextmanager
    def parsing(self, content: bytes | Record, name: str | PathLike[str]) -> Iterator[Record]:
        """Like `reading`, for content that is at hand. `name` is what errors call it."""
        try:
            record = json.loads(content) if isinstance(content, bytes) else dict(content)
            version = record.pop(VERSION_KEY)
            if type(version) is not int or version < 1:
                raise ValueError(version)
            if version > self.newest:
                cause = f"{name} has format version {version}; this toktui reads {self.newest}."
                raise ToktuiError(cause, "Upgrade toktui.")
            yield record
        except _SIGNS_OF_DAMAGE as error:
            raise ToktuiError(f"{name} is damaged.", self.remedy) from error


def describe(name: str, /, **fields: Any) -> str:
    """The text of a value for a stored digest: `Name(a=1, b='x')`.

    It is spelled out, rather than taken from a dataclass, so that renaming the class or adding a
    field does not make every stored digest wrong.
    """
    return f"{name}({', '.join(f'{field}={value!a}' for field, value in fields.items())})"
