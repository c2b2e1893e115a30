"""Writes a vocabulary for the TKN server, and a file that preloads the server's symbol table.

A symbol is a token that is valid UTF-8. The `tkn` format keys the symbols by a hash, as TKN first
did. `tkn-list` writes them as a list, as later versions expect.
"""

import base64
import json
import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toktui.engine.formats.base import Format, MismatchError, Verification
from toktui.engine.tokenizer.vocabulary import Vocabulary

_MASK = 0xFFFFFFFF


def cyrb53_key(text: str) -> str:
    """The key that TKN's server gives a text: a hash of its UTF-16 units, padded to 64 bytes."""
    a, b = 0xDEADBEEF, 0x41C6CE57
    for (unit,) in struct.iter_unpack("<H", text.encode("utf-16-le")):
        a = (a ^ unit) * 2654435761 & _MASK
        b = (b ^ unit) * 1597334677 & _MASK
    a = ((a ^ a >> 16) * 2246822507 ^ (b ^ b >> 13) * 3266489909) & _MASK
    b = ((b ^ b >> 16) * 2246822507 ^ (a ^ a >> 13) * 3266489909) & _MASK
    return base64.b64encode(struct.pack("<II56x", b, a)).decode()


def _whole_texts(vocabulary: Vocabulary) -> dict[str, int]:
    texts = {}
    for token, rank in vocabulary.ranks.items():
        try:
            texts[token.decode()] = rank
        except UnicodeDecodeError:
            continue
    return texts


def _symbols(vocabulary: Vocabulary) -> dict[str, int]:
    """The id of each symbol by its text.

    With the `words` pattern, whitespace tokens are left out, because TKN's own split drops
    whitespace.
    """
    texts = _whole_texts(vocabulary)
    if vocabulary.pattern_name == "words":
        return {text: rank for text, rank in texts.items() if not text.isspace()}
    return texts


def _dumps(value: object) -> bytes:
    return json.dumps(value, indent=2, ensure_ascii=False).encode()


def _vocab_file(vocabulary: Vocabulary) -> bytes:
    entries = {**vocabulary.named, **_whole_texts(vocabulary)}
    return _dumps(dict(sorted(entries.items(), key=lambda entry: entry[1])))


def _write_keyed(vocabulary: Vocabulary) -> list[bytes]:
    preload = {
        cyrb53_key(text): {"data": text, "frequency": 1, "token_id": rank, "original_bpe": text}
        for text, rank in _symbols(vocabulary).items()
    }
    return [_vocab_file(vocabulary), _dumps(preload)]


def _write_list(vocabulary: Vocabulary) -> list[bytes]:
    preload = [{"value": text, "token_id": rank} for text, rank in _symbols(vocabulary).items()]
    return [_vocab_file(vocabulary), _dumps(preload)]


def _caveat(vocabulary: Vocabulary) -> str | None:
    partial = len(vocabulary.ranks) - len(_whole_texts(vocabulary))
    return f"Left out {partial:,} tokens that are not whole text." if partial else None


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    entries = len(json.loads(files[1].read_bytes()))
    if entries != len(_symbols(vocabulary)):
        raise MismatchError("two tokens have the same key")
    return Verification(
        False, f"TKN is a server, not a library to load it in. The preload has {entries:,} symbols."
    )


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
import json, pathlib
for path in pathlib.Path({str(path)!r}).glob("tkn_bpe_preload_*.json"):
    preload = json.loads(path.read_bytes())"""


FORMAT = Format(
    name="tkn",
    readers="The TKN server",
    holds="symbols keyed by cyrb53",
    default_name="tkn",
    file_names=("bpe_vocab_{size}.json", "tkn_bpe_preload_{size}.json"),
    write=_write_keyed,
    verify=_verify,
    usage=_usage,
    caveat=_caveat,
)

LIST_FORMAT = replace(
    FORMAT,
    name="tkn-list",
    readers="Later TKN servers",
    holds="the same symbols as a list",
    default_name="tkn-list",
    write=_write_list,
)
