"""Reading a tokenizer's file and checking what it holds, with errors that name the file.

"The core" is toktui's Rust extension.
"""

import io
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.base.lfs import refuse_lfs_pointer
from toktui.engine.base.units import format_bytes
from toktui.engine.hub.model_files import MAX_FILE_BYTES
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

MAX_ID = _core.MAX_VOCAB_SIZE - 1


class DamagedError(ToktuiError):
    """A file that is not what its format requires."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(f"Cannot read {path}: {fault}.", "Export or download it again.")


class UnsupportedError(ToktuiError):
    """A valid file whose ids toktui could not reproduce exactly."""

    def __init__(self, path: Path, feature: str) -> None:
        super().__init__(
            f"Cannot use {path}: it has {feature}, which toktui cannot reproduce exactly.",
            "Use it with the library that made it.",
        )


def read_bytes(path: Path, most: int = -1) -> bytes:
    """Read the first `most` bytes, or else the whole file unless it is over `MAX_FILE_BYTES`."""
    try:
        if path.exists() and not path.is_file():
            raise ToktuiError(
                f"{path} is not a regular file.", "Save the tokenizer to a file first."
            )
        if most < 0 and (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise ToktuiError(
                f"{path} has {format_bytes(size)}, and a tokenizer's file may have at most "
                f"{format_bytes(MAX_FILE_BYTES)}.",
                "If it is a corpus, give it as a source instead.",
            )
        with path.open("rb") as file:
            content = file.read(most)
    except OSError as error:
        raise explain_os_error(error, "read", path) from error
    refuse_lfs_pointer(path, content)
    return content


def read_text(path: Path) -> str:
    """Read a UTF-8 file, with its line ends turned into `\\n` as Python's `open` does."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise DamagedError(path, "it is not UTF-8") from error


def read_json(path: Path) -> dict[str, Any]:
    return _json_object(read_bytes(path), path)


def json_fields(content: bytes, path: Path) -> dict[str, bytes]:
    """The fields of a JSON object, each still as JSON, so that the core can read the long ones."""
    fields = _core.json_fields(content)
    if fields is None:  # Python's parser also accepts UTF-16 and Infinity, and explains errors
        values = _json_object(content, path)
        fields = {name: json.dumps(value).encode() for name, value in values.items()}
    return fields


def parse_fields(
    fields: Mapping[str, bytes], path: Path, *, leave: Collection[str] = ()
) -> dict[str, Any]:
    """Parse the values from `json_fields`. Those named in `leave` stay bytes."""
    return {name: text if name in leave else _json(text, path) for name, text in fields.items()}


def _json_object(content: bytes, path: Path) -> dict[str, Any]:
    if not isinstance(document := _json(content, path), dict):
        raise DamagedError(path, "it is not a JSON object")
    return document


def _json(content: bytes, path: Path) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DamagedError(path, f"it is not valid JSON ({error})") from error


@contextmanager
def explaining_faults(path: Path) -> Iterator[None]:
    """Turn the errors of the core's readers into errors that name the file."""
    try:
        yield
    except OverflowError as error:
        check_id(error.args[0], path)
        raise
    except NotImplementedError as error:
        raise UnsupportedError(path, str(error)) from error
    except ValueError as error:
        raise DamagedError(path, str(error)) from error


def is_id(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_ID


def is_text(value: object) -> bool:
    """Whether `value` is a non-empty string without lone surrogates, which JSON allows."""
    return isinstance(value, str) and value.encode(errors="ignore").decode() == value != ""


def check_id(value: object, path: Path) -> None:
    """Refuse a value that is not a valid id. A huge id would otherwise allocate a huge table."""
    if type(value) is int and value > MAX_ID:
        raise ToktuiError(
            f"{path} has the id {value:,}, and toktui's ids end at {MAX_ID:,}.",
            "Use a smaller tokenizer.",
        )
    if not is_id(value):
        raise DamagedError(path, f"{value!r:.40} is not an id of 0 to {MAX_ID:,}")


def _check_ids(ids: Collection[Any], path: Path) -> None:
    if set(map(type, ids)) - {int} or min(ids, default=0) < 0 or max(ids, default=0) > MAX_ID:
        check_id(next(each for each in ids if not is_id(each)), path)


def id_table(value: object, what: str, path: Path, *, allow_empty: bool = False) -> dict[str, int]:
    """Check that `value` maps texts to ids, and return it. `what` names it in the error."""
    if not (
        isinstance(value, dict)
        and set(map(type, value)) <= {str}
        and is_text("".join(value) or " ")
        and (allow_empty or "" not in value)
        and set(map(type, value.values())) <= {int}
    ):
        raise DamagedError(path, f"{what} does not map text to ids")
    _check_ids(value.values(), path)
    return value


def tokens_by_id(ranks: Iterable[tuple[bytes, int]], path: Path) -> tuple[bytes | None, ...]:
    entries = list(ranks)
    ids = [rank for _, rank in entries]
    _check_ids(ids, path)
    tokens: list[bytes | None] = [None] * (max(ids, default=-1) + 1)
    for token, rank in entries:
        if tokens[rank] is not None:
            raise DamagedError(path, f"two tokens have the id {rank}")
        tokens[rank] = token
    return tuple(tokens)


def checked(vocabulary: Vocabulary, path: Path) -> Vocabulary:
    """Return a vocabulary that was read from `path`, or raise if it is inconsistent or unusable."""
    check_id(max(vocabulary.size - 1, 0), path)
    model, table = vocabulary.model, vocabulary.model.table
    if not len(table):
        raise DamagedError(path, "it holds no tokens")
    for text, rank in vocabulary.specials.items():
        if table.get(rank) is not None:
            fault = f"the special token {text!r} shares its id, {rank}, with another token"
            raise DamagedError(path, fault)
    with explaining_faults(path):
        model.check(vocabulary.stages, lambda: vocabulary.encoder)
    return vocabulary
