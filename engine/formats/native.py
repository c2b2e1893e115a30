"""`toktui.json`: any tokenizer, whole.

`tokens` has an entry for each id: the token's bytes in hex, the ids of its two halves, or null
for a gap or a special. Halves keep the file small however long the tokens are.

Version 2 adds stages and a model's configuration. A tokenizer that has none of those is still
written as version 1, which every toktui reads.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from toktui.engine.base.records import RecordFormat
from toktui.engine.formats import native_stages
from toktui.engine.formats.base import (
    DamagedError,
    Format,
    MismatchError,
    Verification,
    check_id,
    checked,
    id_table,
    is_id,
    is_text,
    read_json,
)
from toktui.engine.formats.loader import Loader
from toktui.engine.tokenizer.ancestry import with_fingerprint
from toktui.engine.tokenizer.vocabulary import Matching, Vocabulary

FILE_NAME = "toktui.json"
_RECORD = RecordFormat(newest=2, remedy="Export or download it again.")

# Each pair of halves can double a token, so forty lines could otherwise ask for a terabyte.
_MAX_TOKEN_BYTES = 1 << 32


def dumps(vocabulary: Vocabulary) -> bytes:
    entries: list[object] = list(vocabulary.tokens)
    for rank, halves in vocabulary.known_merges.items():
        if halves[0] < rank > halves[1]:
            entries[rank] = halves
    stages = native_stages.to_json(with_fingerprint(vocabulary))
    fields = {
        "format_version": 2 if stages or _version_1_fault(vocabulary) else 1,
        "pattern": vocabulary.pattern,
        "alphabet": vocabulary.alphabet,
        "matching": vocabulary.matching,
        "specials": dict(vocabulary.specials),
        "base_size": vocabulary.base_size,
        **stages,
        "tokens": entries,
    }
    encode = json.JSONEncoder(
        separators=(",", ":"), check_circular=False, default=native_stages.json_form
    ).encode
    lines = ",\n".join(f'"{name}": {encode(value)}' for name, value in fields.items())
    return f"{{\n{lines}\n}}\n".encode()


def read(path: Path) -> Vocabulary:
    return from_json(read_json(path), path)


def from_json(document: dict[str, Any], path: Path) -> Vocabulary:
    with _RECORD.parsing(document, path):
        _check_header(document, path)
    tokens, merges = _parse_tokens(document["tokens"], path)
    vocabulary = Vocabulary(
        tokens=tokens,
        pattern=document["pattern"],
        specials=id_table(document.get("specials"), '"specials"', path),
        alphabet=document["alphabet"],
        matching=document["matching"],
        known_merges=merges,
        base_size=document["base_size"],
        **native_stages.from_json(document, path),
    )
    vocabulary = native_stages.with_processor_by_text(vocabulary, path)
    if document["format_version"] == 1 and (fault := _version_1_fault(vocabulary)):
        raise DamagedError(path, fault)
    halves = {rank for pair in vocabulary.listed_merges or () for rank in pair}
    if missing := halves and halves.difference(vocabulary.ranks.values()):
        raise DamagedError(path, f"a merge needs token {min(missing)}, which it does not have")
    if checked(vocabulary, path).base_size > vocabulary.size:
        raise DamagedError(path, '"base_size" lies beyond its last id')
    return vocabulary


def _version_1_fault(vocabulary: Vocabulary) -> str | None:
    if b"" in vocabulary.tokens:
        return f"token {vocabulary.tokens.index(b'')} is empty"
    if len(set(vocabulary.specials.values())) < len(vocabulary.specials):
        return "a special token shares its id with another"
    return None


def _check_header(document: dict[str, Any], path: Path) -> None:
    version = document.get("format_version")
    pattern = document.get("pattern")
    soundness = {
        "pattern": is_text(pattern) or (pattern == "" and version == 2),
        "alphabet": document.get("alphabet") in ("bytes", "chars"),
        "matching": document.get("matching") in get_args(Matching),
        "base_size": is_id(document.get("base_size")),
        "tokens": isinstance(document.get("tokens"), list),
    }
    for name, sound in soundness.items():
        if not sound:
            raise DamagedError(path, f'"{name}" is missing or invalid')


def _parse_tokens(
    entries: list[Any], path: Path
) -> tuple[tuple[bytes | None, ...], dict[int, tuple[int, int]]]:
    check_id(max(len(entries) - 1, 0), path)
    tokens: list[Any] = [None] * len(entries)
    merges: dict[int, tuple[int, int]] = {}
    lengths: list[Any] = [None] * len(entries)
    total = 0
    for rank, entry in enumerate(entries):
        if entry is None:
            continue
        try:
            if type(entry) is list:
                left, right = merges[rank] = tuple(entry)
                if left < 0 or right < 0:
                    raise IndexError
                length = lengths[left] + lengths[right]
            else:
                tokens[rank] = bytes.fromhex(entry)
                length = len(tokens[rank])
        except (IndexError, TypeError, ValueError) as error:
            fault = f"token {rank} is neither hex nor the ids of two earlier tokens"
            raise DamagedError(path, fault) from error
        lengths[rank] = length
        total += length
        if total > _MAX_TOKEN_BYTES:
            raise DamagedError(path, "its tokens add up to more than 4 GiB")
    for rank, (left, right) in merges.items():
        tokens[rank] = tokens[left] + tokens[right]
    while tokens and tokens[-1] is None:
        tokens.pop()
    return tuple(tokens), merges


def _as_stored(vocabulary: Vocabulary) -> dict[str, Any]:
    """Its stages and settings. Of its base's path, only the name is stored."""
    lineage = with_fingerprint(vocabulary).lineage
    return native_stages.to_json(vocabulary) | {"lineage": lineage and lineage.to_json()}


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    loaded = read(files[0])
    if loaded != vocabulary or _as_stored(loaded) != _as_stored(vocabulary):
        raise MismatchError("it reads back as another tokenizer")
    return Verification(True, "toktui reads back the same tokenizer.")


FORMAT = Format(
    name="json",
    readers="toktui itself: the whole tokenizer, and safe to share",
    default_name=FILE_NAME,
    write=lambda vocabulary: [dumps(vocabulary)],
    verify=_verify,
    usage=lambda path, vocabulary: f"import toktui\ntokenizer = toktui.load({str(path)!r})",
)

LOADER = Loader(
    in_folders=(FILE_NAME,),
    recognises=lambda file: (
        file.path.name == FILE_NAME
        or file.document.keys() >= {"format_version", "tokens", "pattern"}
    ),
    read=lambda file, how: from_json(file.document, file.path),
)
