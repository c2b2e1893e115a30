"""GPT-2's spelling of bytes as printable characters, which Hugging Face's files share."""

from toktui.engine.tokenizer.vocabulary import Vocabulary

_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_SHIFTED = [byte for byte in range(256) if byte not in _PRINTABLE]
_TO_TEXT = {byte: 256 + offset for offset, byte in enumerate(_SHIFTED)}
# The shifted bytes' own characters spell nothing: send them beyond Latin-1, so they fail.
_TO_BYTES = {char: byte for byte, char in _TO_TEXT.items()} | dict.fromkeys(_SHIFTED, 0xFFFD)


def to_text(token: bytes) -> str:
    """`b" the"` gives `"Ġthe"`."""
    return token.decode("latin-1").translate(_TO_TEXT)


def to_bytes(text: str) -> bytes:
    """Raises UnicodeEncodeError for text that is not in this spelling."""
    return text.translate(_TO_BYTES).encode("latin-1")


def spell_tokens(vocabulary: Vocabulary) -> dict[int, str]:
    return {rank: to_text(token) for token, rank in vocabulary.ranks.items()}
