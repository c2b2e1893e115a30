"""Writes `.smtkn` files for the smoltoken library. They have the same format as tiktoken's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toktui.engine.formats import ranks
from toktui.engine.formats.base import Format, MismatchError, Verification, needs_bytes
from toktui.engine.formats.checks import compare_ids, installed_version, not_installed
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    if not (version := installed_version("smoltoken")):
        return not_installed("smoltoken", "pip install smoltoken")
    loaded = _load(files[0], vocabulary.pattern)
    if _merges_correctly(files[0].with_name("probe.smtkn")):
        return compare_ids("smoltoken", loaded.encode_ordinary, vocabulary, texts)
    if any(loaded.decode(vocabulary.encoder.encode(text)) != text for text in texts):
        raise MismatchError("smoltoken decodes its ids to other text")
    words = {word for text in texts for word in vocabulary.splitter.split(text)}
    tokens = [word for word in words if word.encode() in vocabulary.ranks]
    compare_ids("smoltoken", loaded.encode_ordinary, vocabulary, tokens)
    return Verification(
        False,
        f"smoltoken {version} loads it, decodes {len(texts):,} texts, and gives the same ids for "
        f"{len(tokens):,} words of one token. On some longer words its encoder gives other ids or "
        "panics, with any vocabulary: encode with toktui or tiktoken.",
    )


def _load(path: Path, pattern: str) -> Any:
    from smoltoken import BytePairTokenizer

    return BytePairTokenizer.load(str(path), pattern=pattern, special_tokens=set())


def _merges_correctly(scratch: Path) -> bool:
    """Whether the installed smoltoken merges correctly.

    Version 0.1.4 does not: it looks up a pair by only the first byte of its right half.
    """
    probe = Vocabulary.plain((*BYTE_TOKENS, b"cd", b"ab", b"abcd"), ".+")
    scratch.write_bytes(ranks.dumps(probe))
    return list(_load(scratch, probe.pattern).encode_ordinary("abcde")) == [258, ord("e")]


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
from smoltoken import BytePairTokenizer
tokenizer = BytePairTokenizer.load(
    {str(path)!r},
    pattern={vocabulary.pattern!r},
    special_tokens=set(),  # smoltoken would number them in a random order
)"""


FORMAT = Format(
    name="smoltoken",
    readers="smoltoken",
    holds="ranks only",
    default_name="tokenizer.smtkn",
    write=lambda vocabulary: [ranks.dumps(vocabulary)],
    verify=_verify,
    usage=_usage,
    obstacle=needs_bytes,
    caveat=ranks.caveat,
)
