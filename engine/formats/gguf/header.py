"""Parses the header of a GGUF file, which is a list of keys and values. No weights are read.

The `gguf` package's reader is not used, because it maps the whole file, trusts the counts in a
damaged header, and makes several arrays for each token.
"""

import struct
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import format_bytes
from toktui.engine.formats.parsing import MAX_ID, DamagedError

MAGIC = b"GGUF"

Value = TypeVar("Value")

_VERSIONS = (2, 3)
_MOST_BYTES = 64_000_000
"""The largest header that is read. Gemma 4's, with 262,144 tokens, is a quarter of this."""
_MOST_KEYS = 1 << 16
_LISTS = {f"tokenizer.ggml.{name}" for name in ("tokens", "token_type", "scores", "merges")}
"""The only lists that are kept, so that a header of many long lists cannot fill memory."""

# GGUF gives each value's type as a number. `_CODES` maps the types of fixed size to their format
# characters in `struct`.
_STRING, _ARRAY = 8, 9
_CODES = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))


class GgufHeader:
    """The entries of a GGUF file's header that describe its tokenizer."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        """Read from the start of `file` to the end of its last value. Errors name `path`."""
        self.path = path
        self.values: dict[str, Any] = {}
        self._file, self._bytes_left = file, _MOST_BYTES
        if self._take(len(MAGIC)) != MAGIC:
            raise DamagedError(path, "it does not begin as a GGUF file does")
        version, _tensors, keys = struct.unpack("<IQQ", self._take(20))
        if version not in _VERSIONS:
            raise ToktuiError(
                f"{path} has the GGUF version {version:,}, or is big-endian or damaged.",
                "toktui reads little-endian files of versions 2 and 3.",
            )
        if keys > _MOST_KEYS:
            raise DamagedError(path, f"its header claims {keys:,} keys")
        for _ in range(keys):
            key = self._take(self._number("Q")).decode(errors="replace")
            is_wanted = key.startswith("tokenizer.") or key == "split.no"
            value = self._value(errors="strict" if is_wanted else "replace")
            is_wanted |= key == "general.name"
            if is_wanted and (key in _LISTS or type(value) is not list):
                self.values[key] = value

    def get(self, key: str, kind: type[Value]) -> Value | None:
        value = self.values.get(key)
        if value is not None and type(value) is not kind:
            raise DamagedError(self.path, f"its {key} has the wrong type")
        return value

    def get_list(self, key: str, *kinds: type) -> list[Any] | None:
        values = self.get(key, list)
        if values and type(values[0]) not in kinds:
            raise DamagedError(self.path, f"its {key} has the wrong type")
        return values

    def _value(self, errors: str) -> Any:
        kind = self._number("I")
        if kind != _ARRAY:
            return self._values(kind, 1, errors)[0]
        kind, count = self._number("I"), self._number("Q")
        if count > MAX_ID + 1:
            raise DamagedError(self.path, f"its header claims a list of {count:,} entries")
        return self._values(kind, count, errors)

    def _values(self, kind: int, count: int, errors: str) -> list[Any]:
        if code := _CODES.get(kind):
            layout = struct.Struct(f"<{count}{code}")
            return list(layout.unpack(self._take(layout.size)))
        if kind != _STRING:
            raise DamagedError(self.path, f"its header has a value of the unknown type {kind:,}")
        try:
            return self._strings(count, errors)
        except UnicodeDecodeError as error:
            raise DamagedError(self.path, "its tokenizer has text that is not UTF-8") from error

    def _strings(self, count: int, errors: str) -> list[str]:
        """Read `count` strings. Each read also takes the next one's length, to halve the calls."""
        if not count:
            return []
        strings, take, length_at = [], self._take, struct.Struct("<Q").unpack_from
        size = self._number("Q")
        for _ in range(count - 1):
            content = take(size + 8)
            strings.append(content[:size].decode("utf-8", errors))
            (size,) = length_at(content, size)
        strings.append(take(size).decode("utf-8", errors))
        return strings

    def _number(self, code: str) -> int:
        return int.from_bytes(self._take(struct.calcsize(f"<{code}")), "little")

    def _take(self, size: int) -> bytes:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise DamagedError(self.path, f"its header claims over {format_bytes(_MOST_BYTES)}")
        if len(content := self._file.read(size)) < size:
            raise DamagedError(self.path, "it is cut off within its header")
        return content
