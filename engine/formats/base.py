"""What a format is, and the reading and checking that all of them share."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary

MAX_ID = (1 << 24) - 1
"""Far beyond any real vocabulary. Ids index a table, so a stray one must not size it."""


@dataclass(frozen=True)
class Verification:
    verified: bool
    """True only if the library that the format is meant for read the files."""
    summary: str


@dataclass(frozen=True, kw_only=True)
class Format:
    name: str
    readers: str
    """A line on who reads it."""
    default_name: str
    file_names: tuple[str, ...] = ()
    """The files of a format that is a folder. `{size}` stands for the vocabulary's size."""
    rivals: tuple[str, ...] = ()
    """Files that its readers would also use, if an earlier tokenizer left them in the folder."""
    write: Callable[[Vocabulary], Sequence[bytes]]
    """The content of each file."""
    verify: Callable[[Sequence[Path], Vocabulary, Sequence[str]], Verification]
    """Load the written files and try them on texts. Raises `MismatchError`."""
    usage: Callable[[Path, Vocabulary], str]
    """Python that loads the export at this path."""
    obstacle: Callable[[Vocabulary], str | None] = lambda vocabulary: None
    """Why it cannot carry a tokenizer, which may be one that is yet to be trained."""
    caveat: Callable[[Vocabulary], str | None] = lambda vocabulary: None
    """What to know about an export that it can carry."""

    @property
    def is_folder(self) -> bool:
        return bool(self.file_names)

    def files(self, path: Path, size: int) -> tuple[Path, ...]:
        return tuple(path / name.format(size=size) for name in self.file_names) or (path,)


class DamagedError(ToktuiError):
    """A file that is not what its format requires."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(f"Cannot read {path}: {fault}.", "Export or download it again.")


class UnsupportedError(ToktuiError):
    """A sound file whose ids toktui could not reproduce exactly."""

    def __init__(self, path: Path, feature: str) -> None:
        super().__init__(
            f"Cannot use {path}: it has {feature}, which toktui cannot reproduce exactly.",
            "Use it with the library that made it.",
        )


class MismatchError(Exception):
    """A written file does not behave as the tokenizer does."""


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise explain_os_error(error, "read", path) from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise DamagedError(path, f"it is not valid JSON ({error})") from error
    if not isinstance(document, dict):
        raise DamagedError(path, "it is not a JSON object")
    return document


def is_id(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_ID


def is_text(value: object) -> bool:
    """Whether it is a non-empty string with no lone surrogate, which JSON can spell."""
    return isinstance(value, str) and value.encode(errors="ignore").decode() == value != ""


def id_table(value: object, what: str, path: Path) -> dict[str, int]:
    if not isinstance(value, dict) or not all(is_text(k) and is_id(v) for k, v in value.items()):
        raise DamagedError(path, f"{what} does not map text to ids of 0 to {MAX_ID:,}")
    return value


def tokens_by_id(ranks: Iterable[tuple[bytes, int]], path: Path) -> tuple[bytes | None, ...]:
    by_id: dict[int, bytes] = {}
    for token, rank in ranks:
        if not is_id(rank):
            raise DamagedError(path, f"{rank!r:.40} is not an id of 0 to {MAX_ID:,}")
        if rank in by_id:
            raise DamagedError(path, f"two tokens have the id {rank}")
        by_id[rank] = token
    return tuple(map(by_id.get, range(max(by_id, default=-1) + 1)))


def checked(vocabulary: Vocabulary, path: Path) -> Vocabulary:
    """Refuse a vocabulary from a file unless the rest of toktui can rely on it."""
    fault = _token_fault(vocabulary) or _added_fault(vocabulary) or _char_fault(vocabulary)
    if fault := fault or _stage_fault(vocabulary):
        raise DamagedError(path, fault)
    return vocabulary


def _token_fault(vocabulary: Vocabulary) -> str | None:
    tokens, ranks = vocabulary.tokens, vocabulary.ranks
    if not ranks:
        return "it holds no tokens"
    stand_ins = set(vocabulary.fallback.byte_ids) - {None}
    if vocabulary.runs_in_core and len(ranks) + len(stand_ins) < len(tokens) - tokens.count(None):
        for rank, token in enumerate(tokens):
            if token is not None and rank not in stand_ins and ranks[token] != rank:
                return f"ids {rank} and {ranks[token]} are the same token"
    return None


def _char_fault(vocabulary: Vocabulary) -> str | None:
    for token, rank in vocabulary.ranks.items() if vocabulary.alphabet == "chars" else ():
        if token.decode(errors="ignore").encode() != token:
            return f"token {rank} is not whole characters"
    return None


def _added_fault(vocabulary: Vocabulary) -> str | None:
    for text, rank in vocabulary.specials.items():
        if rank < len(vocabulary.tokens) and vocabulary.tokens[rank] is not None:
            return f"the special token {text!r} shares its id, {rank}, with another token"
    return None


def _stage_fault(vocabulary: Vocabulary) -> str | None:
    """The core checks the stages as it builds them."""
    if vocabulary.runs_in_core != (vocabulary.model_name == "BPE"):
        return f"its {vocabulary.model_name} model is not whole"
    try:
        if vocabulary.is_plain:
            vocabulary.splitter  # noqa: B018
        elif vocabulary.runs_in_core:
            vocabulary.encoder  # noqa: B018
    except (TypeError, ValueError) as error:
        if vocabulary.is_plain:
            return f"its pattern is not a valid regex ({error})"
        return f"its stages do not fit together ({error})"
    return None


def missing_bytes(ranks: Mapping[bytes, int]) -> str | None:
    """Describe the single bytes that have no token, if any."""
    missing = [f"0x{token.hex()}" for token in BYTE_TOKENS if token not in ranks]
    if not missing:
        return None
    examples = ", ".join(missing[:3]) + (", …" if len(missing) > 3 else "")
    return f"{len(missing)} of the 256 bytes ({examples})"


def needs_bytes(vocabulary: Vocabulary) -> str | None:
    """The obstacle of every format for byte-level BPE."""
    if vocabulary.alphabet != "bytes":
        return "it holds byte-level tokenizers, and this one is built on characters"
    if vocabulary.matching != "merges":
        return "it encodes by merging, and this tokenizer takes the longest match"
    return None
