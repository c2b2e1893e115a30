"""What a format is, and the reading and checking that all of them share."""

import io
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.base.lfs import refuse_lfs_pointer
from toktui.engine.base.units import format_bytes
from toktui.engine.hub.model_files import MAX_FILE_BYTES
from toktui.engine.recipe.kinds import COUNT, NAME, SWITCH
from toktui.engine.recipe.options import option
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

MAX_ID = _core.MAX_VOCAB_SIZE - 1


@dataclass(frozen=True)
class Verification:
    verified: bool
    """True only if the library that the format is meant for read the files."""
    summary: str
    """Sentences for the user on which checks ran, and what they showed."""

    def and_also(self, other: "Verification") -> "Verification":
        return Verification(self.verified and other.verified, f"{self.summary} {other.summary}")


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    """The options of an export. Only the `model` format uses them."""

    model: str | None = option(
        None, NAME, "Options", "Model",
        "For --format model: the base model's folder or hf:OWNER/NAME.",
        metavar="MODEL", unset="where the base tokenizer came from",
    )  # fmt: skip
    pad_to: int = option(
        0, COUNT, "Options", "Pad to", "For --format model: round the rows up to a multiple of N."
    )
    untested_model: bool = option(
        False, SWITCH, "Options", "Untested model",
        "For --format model: prune a type of model on which pruning was not tested.",
    )  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Format:
    name: str
    readers: str
    """The programs that read this format, in a few words."""
    holds: str
    """What its files hold, in a few words."""
    default_name: str
    file_names: tuple[str, ...] = ()
    """The files of a format that is a folder. `{size}` stands for the vocabulary's size."""
    write: Callable[[Vocabulary], Sequence[bytes]] = lambda vocabulary: ()
    """Returns the content of each file, in the order of `file_names`."""
    build: Callable[[Path, Vocabulary, ExportSettings, Context], None] | None = None
    """Fills an empty folder. A format too large for memory has this instead of `write`."""
    inputs: Callable[[Vocabulary, ExportSettings], Iterable[Path]] = lambda vocabulary, settings: ()
    """The files and folders that `build` reads, which must not be written over."""
    superseded: Callable[[Path], Iterable[Path]] = lambda folder: ()
    """Lists the files of an earlier export in a folder, which `--force` removes."""
    read_beside: Callable[[Path], Iterable[Path]] = lambda folder: ()
    """Lists the other files in a folder that readers also load. Verification includes them."""
    check_ready: Callable[[Vocabulary, Context], None] = lambda vocabulary, context: None
    """Raises an error before training starts if `build` would lack something afterwards."""
    verify: Callable[[Sequence[Path], Vocabulary, Sequence[str]], Verification]
    """Load the written files and try them on texts. Raises `MismatchError`."""
    usage: Callable[[Path, Vocabulary], str]
    """Returns Python code that loads the export at a path."""
    obstacle: Callable[[Vocabulary], str | None] = lambda vocabulary: None
    """Says why the format cannot hold a tokenizer, or None. It is also asked before training."""
    caveat: Callable[[Vocabulary], str | None] = lambda vocabulary: None
    """Returns a note for the user about a tokenizer that the format can hold, or None."""
    warnings: Callable[[Vocabulary, Path], Iterable[str]] = lambda vocabulary, path: ()
    """Lists the ways in which readers of an export at a path will differ from toktui."""

    @property
    def is_folder(self) -> bool:
        return bool(self.file_names or self.build)

    def files(self, path: Path, size: int) -> tuple[Path, ...]:
        return tuple(path / name.format(size=size) for name in self.file_names) or (path,)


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


class MismatchError(Exception):
    """A written file does not behave as the tokenizer does."""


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
    if fields is None:  # Python also takes UTF-16 and Infinity, or else says what is wrong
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
    """Refuse a vocabulary from a file unless the rest of toktui can rely on it."""
    check_id(max(vocabulary.size - 1, 0), path)
    model, table = vocabulary.model, vocabulary.model.table
    if not len(table):
        raise DamagedError(path, "it holds no tokens")
    for text, rank in vocabulary.specials.items():
        if table.get(rank) is not None:
            fault = f"the special token {text!r} shares its id, {rank}, with another token"
            raise DamagedError(path, fault)
    if model.runs_in_core:
        try:
            vocabulary.stages.splitter  # noqa: B018
        except ValueError as error:
            raise DamagedError(path, f"its pattern is not a valid regex ({error})") from error
        with explaining_faults(path):
            vocabulary.encoder  # noqa: B018  (the core checks the rest as it builds this)
    return vocabulary


def missing_bytes(vocabulary: Vocabulary, *, in_text: bool = False) -> str | None:
    """Describe the bytes that have no token, if any. `in_text` ignores those not used in UTF-8."""
    unused = (0xC0, 0xC1, *range(0xF5, 0x100)) if in_text else ()
    missing = [f"0x{b:02x}" for b in vocabulary.model.table.missing_bytes() if b not in unused]
    if not missing:
        return None
    examples = ", ".join(missing[:3]) + (", …" if len(missing) > 3 else "")
    return f"{len(missing)} of the 256 bytes ({examples})"


def needs_plain(vocabulary: Vocabulary) -> str | None:
    """Why a format with only a pattern, tokens and specials cannot hold this tokenizer, or None."""
    if not vocabulary.model.runs_in_core:
        return f"it holds BPE tokenizers, and this is a {vocabulary.model.name} model"
    stages = " or ".join(list(vocabulary.beyond_tiktoken.values())[:2])
    return f"it has no place for {stages}, so its readers would give other ids" if stages else None


def needs_bytes(vocabulary: Vocabulary) -> str | None:
    """Why a format that tiktoken reads cannot hold this tokenizer, or None."""
    return needs_plain(vocabulary) or needs_merging(vocabulary)


def needs_merging(vocabulary: Vocabulary) -> str | None:
    """Why a format for byte-level BPE cannot hold this tokenizer, or None."""
    if vocabulary.model.alphabet != "bytes":
        return "it holds byte-level tokenizers, and this one is built on characters"
    if vocabulary.model.matching != "merges":
        return "it encodes by merging, and this tokenizer takes the longest match"
    return None
