"""Versioned records: the JSON that toktui stores, and must open in every later release."""

import json
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeVar

from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.base.lfs import refuse_lfs_pointer

Record = dict[str, Any]
Value = TypeVar("Value")

VERSION_KEY = "format_version"
_SIGNS_OF_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


@dataclass(frozen=True, kw_only=True)
class StoredFormat(Generic[Value]):
    """One kind of JSON file, whose fields are those of a dataclass.

    msgspec checks each field against its annotation, so the dataclass is the whole definition.
    Any other rule goes into its `__post_init__`, as a ValueError. The text itself is read and
    written by `json`, because a path that is not UTF-8 holds surrogates, which msgspec refuses.
    """

    record: type[Value]
    version: int
    """The newest version, which is the only one that is written."""
    remedy: str
    """What to do about a damaged file."""
    upgrade: Callable[[Record, int], Record] = lambda fields, _: fields
    """Turns the fields of an older version into today's. A new field with a default needs none."""

    def dumps(self, value: Value, without: Collection[str] = ()) -> bytes:
        """Return `value` as JSON with one line for each field, so that a long list stays compact.

        The fields named in `without` are left out, and so are read back as their defaults.
        """
        import msgspec

        fields = {VERSION_KEY: self.version, **msgspec.to_builtins(value, enc_hook=os.fspath)}
        fields = {name: item for name, item in fields.items() if name not in without}
        lines = (f" {json.dumps(name)}: {json.dumps(item)}" for name, item in fields.items())
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()

    def read(self, path: Path) -> Value:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise explain_os_error(error, "read", path) from error
        refuse_lfs_pointer(path, content)
        return self.loads(content, path)

    def loads(self, content: bytes | Record, name: str | PathLike[str]) -> Value:
        """Read a file's content, or its parsed fields. `name` is what errors call the file."""
        import msgspec

        try:
            fields = json.loads(content) if isinstance(content, bytes) else dict(content)
            version = msgspec.convert(fields.pop(VERSION_KEY), int)
            if version < 1:
                raise ValueError(version)
            if version > self.version:
                cause = f"{name} has format version {version}; this toktui reads {self.version}."
                raise ToktuiError(cause, "Upgrade toktui.")
            if version < self.version:
                fields = self.upgrade(fields, version)
            return msgspec.convert(fields, self.record, dec_hook=_to_path)
        except msgspec.ValidationError as error:
            raise ToktuiError(f"{name} is damaged: {error}.", self.remedy) from error
        except _SIGNS_OF_DAMAGE as error:
            raise ToktuiError(f"{name} is damaged.", self.remedy) from error


def _to_path(annotation: type, stored: Any) -> Path:
    """Decode a stored string as a `Path`, the one type in records that msgspec does not know."""
    if annotation is not Path:
        raise NotImplementedError(annotation)
    return Path(stored)


def describe(name: str, /, **fields: Any) -> str:
    """Spell a value as `Name(a=1, b='x')`, to be hashed into a digest that is stored.

    The caller names the fields, and no dataclass's `repr` is used, so that renaming the class or
    adding a field does not make every stored digest wrong.
    """
    return f"{name}({', '.join(f'{field}={value!a}' for field, value in fields.items())})"
