"""Reads and writes `tokenizer_bpe.json`, the file of a tokenizer tool for TinyStories.

Its tokens are made of characters, not bytes. The tool encodes by taking the longest token that
matches, not by applying merges.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toktui.engine.formats.base import Format, MismatchError, Verification, needs_plain
from toktui.engine.formats.loader import Loader
from toktui.engine.formats.parsing import (
    DamagedError,
    checked,
    id_table,
    is_id,
    is_text,
    read_json,
    tokens_by_id,
)
from toktui.engine.tokenizer.models import LongestMatch
from toktui.engine.tokenizer.stages import Stages
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

FILE_NAME = "tokenizer_bpe.json"

# The tool does not split text into words. If no token mixes whitespace with other characters,
# splitting at the edges of whitespace gives the same ids, and lets a corpus be encoded in parallel.
_RUNS = _core.PATTERNS["whitespace"]
_UNSPLIT = r"[\s\S]+"


def _write(vocabulary: Vocabulary) -> list[bytes]:
    texts = {rank: token.decode() for token, rank in vocabulary.ranks.items()}
    texts |= {rank: text for text, rank in vocabulary.specials.items()}
    document = {
        "vocab": {str(rank): texts[rank] for rank in sorted(texts)},
        "merges": [pair for _, pair in sorted(vocabulary.model.table.halves.items())],
        "special_tokens": dict(vocabulary.specials),
        "max_token_len": max(len(text.encode()) for text in texts.values()),
    }
    # Escaped to ASCII, because the tool's Python class opens it in the locale's encoding.
    return [json.dumps(document, separators=(",", ":")).encode()]


def from_json(document: dict[str, Any], path: Path) -> Vocabulary:
    texts = _texts(document.get("vocab"), path)
    specials = id_table(document.get("special_tokens", {}), '"special_tokens"', path)
    if any(rank >= len(texts) or texts[rank] != text for text, rank in specials.items()):
        raise DamagedError(path, '"special_tokens" disagrees with "vocab"')
    ordinary = {rank: text for rank, text in enumerate(texts) if specials.get(text) != rank}
    runs = _core.Splitter(_RUNS)
    vocabulary = Vocabulary(
        Stages(
            pattern=_RUNS if all(len(runs.split(t)) == 1 for t in ordinary.values()) else _UNSPLIT,
            specials=specials,
        ),
        LongestMatch(
            _core.TokenTable(
                tokens_by_id(((text.encode(), rank) for rank, text in ordinary.items()), path)
            ),
            alphabet="chars",
        ),
    )
    merges = _merges(document.get("merges"), checked(vocabulary, path), path)
    return vocabulary.with_model(table=_core.TokenTable(vocabulary.tokens, merges))


def _texts(vocab: object, path: Path) -> list[str]:
    if isinstance(vocab, dict):
        texts: list[Any] = [vocab.get(str(rank)) for rank in range(len(vocab))]
        if all(map(is_text, texts)):
            return texts
    raise DamagedError(path, '"vocab" does not map the ids from 0 up to text')


def _merges(entries: object, vocabulary: Vocabulary, path: Path) -> dict[int, tuple[int, int]]:
    tokens, merges = vocabulary.tokens, {}
    if not isinstance(entries, list):
        raise DamagedError(path, "it has no list of merges")
    for number, entry in enumerate(entries, 1):
        match entry:
            case [left, right] if is_id(left) and is_id(right) and max(entry) < len(tokens):
                halves = tokens[left], tokens[right]
                if all(halves) and (rank := vocabulary.ranks.get(b"".join(halves))) is not None:
                    merges[rank] = (left, right)
            case _:
                raise DamagedError(path, f"merge {number} is not a pair of ids")
    return merges


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if obstacle := needs_plain(vocabulary):
        return obstacle
    if (vocabulary.model.alphabet, vocabulary.model.matching) != ("chars", "longest"):
        return (
            "its readers take the longest match over characters, and this tokenizer applies "
            f"merges to {'bytes' if vocabulary.model.alphabet == 'bytes' else 'them'} "
            "(train with --preset tinystories)"
        )
    if vocabulary.pattern not in (_RUNS, _UNSPLIT):
        return "its readers do not split text, so they would give other ids than this pattern does"
    if len(vocabulary.ranks) + len(vocabulary.specials) < vocabulary.size:
        return "its readers renumber ids that have gaps"
    if vocabulary.size > 1 << 16:
        return "its readers hold ids in 16 bits, and this tokenizer has more than 65,536"
    return None


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    loaded = from_json(read_json(files[0]), files[0])
    if (loaded.tokens, loaded.specials) != (vocabulary.tokens, vocabulary.specials):
        raise MismatchError("it reads back as another tokenizer")
    return Verification(
        False, "The TinyStories tool is not a library to load it in. toktui reads it back the same."
    )


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
import toktui  # or, in the TinyStories tool, SimpleBPE's load
tokenizer = toktui.load({str(path)!r})"""


FORMAT = Format(
    name="bpe-json",
    readers="The TinyStories tool",
    holds="characters, longest match",
    default_name=FILE_NAME,
    write=_write,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
)

LOADER = Loader(
    in_folders=(FILE_NAME,),
    recognises=lambda file: (
        isinstance(file.document.get("vocab"), dict) or file.path.name == FILE_NAME
    ),
    read=lambda file, how: from_json(file.document, file.path),
)
