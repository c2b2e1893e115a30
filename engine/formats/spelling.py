"""How Hugging Face's files spell tokens: GPT-2's characters for bytes, or SentencePiece's `▁`."""

import codecs
import re

from toktui.engine.tokenizer.vocabulary import Vocabulary

SPACE_MARK = "▁"
BYTE_NAMES = tuple(f"<0x{byte:02X}>" for byte in range(256))

_PRINTABLE = {*range(33, 127), *range(161, 173), *range(174, 256)}
_SHIFTED = [byte for byte in range(256) if byte not in _PRINTABLE]
_ALPHABET = "".join(
    chr(byte if byte in _PRINTABLE else 256 + _SHIFTED.index(byte)) for byte in range(256)
)
_BYTE_OF = {ord(char): byte for byte, char in enumerate(_ALPHABET)}
NOT_A_BYTE = re.compile(f"[^{re.escape(_ALPHABET)}]")
"""Matches any character other than the 256 with which GPT-2 spells bytes."""


def to_text(token: bytes) -> str:
    """Spell bytes in GPT-2's characters: `b" the"` gives `"Ġthe"`."""
    return codecs.charmap_decode(token, "strict", _ALPHABET)[0]


def to_bytes(text: str) -> bytes:
    """The bytes that GPT-2's characters spell. Raises UnicodeEncodeError for any others."""
    return codecs.charmap_encode(text, "strict", _BYTE_OF)[0]


def unmark_spaces(text: str) -> bytes:
    return text.replace(SPACE_MARK, " ").encode()


def placeholder(token_id: int) -> str:
    """A token text that fills an unused id. No text encodes to it, since it has a literal space."""
    return f"<|unused {token_id}|>"


def spell_tokens(vocabulary: Vocabulary) -> dict[int, str]:
    """The spelling of each ordinary token, by id."""
    if not vocabulary.stages.metaspace:
        return {rank: to_text(token) for token, rank in vocabulary.ranks.items()}
    texts = {
        rank: token.decode().replace(" ", SPACE_MARK) for token, rank in vocabulary.ranks.items()
    }
    byte_ids = zip(vocabulary.model.fallback.byte_ids, BYTE_NAMES, strict=False)
    return texts | {rank: name for rank, name in byte_ids if rank is not None}
