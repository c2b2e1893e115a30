"""GPT-2's `vocab.json` and `merges.txt`."""

import json
from collections.abc import Sequence
from pathlib import Path

from toktui.engine.formats import merge_lists
from toktui.engine.formats.base import (
    DamagedError,
    Format,
    Verification,
    id_table,
    needs_bytes,
    read_bytes,
    read_json,
)
from toktui.engine.formats.checks import compare_ids, installed_version, not_installed
from toktui.engine.formats.hf import layout
from toktui.engine.tokenizer.library import INSTALL_HINT, Engine
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

VOCAB_NAME = "vocab.json"
MERGES_NAME = "merges.txt"


def _write(vocabulary: Vocabulary) -> list[bytes]:
    vocab, merges = merge_lists.spell(vocabulary)
    lines = ["#version: 0.2", *map(" ".join, merges), ""]  # tiktoken drops the first and the last
    entries = merge_lists.with_specials(vocab, vocabulary.specials)
    return [json.dumps(entries).encode(), "\n".join(lines).encode()]


def read(vocab_path: Path, merges_path: Path, pattern: str) -> Vocabulary:
    """The format does not mark special tokens: they are the entries that no merge makes."""
    vocab = id_table(read_json(vocab_path), "it", vocab_path)
    merges = _read_merges(merges_path)
    made = {left + right for left, right in merges}
    specials = {text: rank for text, rank in vocab.items() if len(text) > 1 and text not in made}
    for text in specials:
        if any(text[:cut] in vocab and text[cut:] in vocab for cut in range(1, len(text))):
            raise DamagedError(merges_path, f"no merge makes {text!r}, so it may be cut short")
    return merge_lists.build(
        vocab, merges, specials=specials, pattern=pattern, whole_words=False, path=vocab_path
    )


def _read_merges(path: Path) -> list[merge_lists.Pair]:
    try:
        lines = read_bytes(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise DamagedError(path, "it is not UTF-8") from error
    if lines and lines[0].startswith("#version"):
        del lines[0]
    return merge_lists.parse_merges([line.strip() for line in lines if line.strip()], path)


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if obstacle := needs_bytes(vocabulary):
        return obstacle
    if vocabulary.pattern != _core.PATTERNS["gpt2"]:
        return (
            "it stores no pattern and its readers assume GPT-2's, so they would give other ids "
            f"than {vocabulary.pattern_name or 'this one'} does (train with --pattern gpt2)"
        )
    if token := merge_lists.unreachable_token(vocabulary):
        return f"its readers use only tokens that a merge makes, and none makes {token!r}"
    return merge_lists.spelling_clash(vocabulary)


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    if not installed_version("tokenizers"):
        return not_installed("tokenizers", INSTALL_HINT)
    # tokenizers 1.x loads nothing but a tokenizer.json, so wrap the two files in GPT-2's own.
    document = layout(
        read_json(files[0]), _read_merges(files[1]), specials={}, regex=None, whole_words=False
    )
    return compare_ids("tokenizers", Engine(json.dumps(document)).encode, vocabulary, texts)


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
from tokenizers import ByteLevelBPETokenizer
tokenizer = ByteLevelBPETokenizer({str(path / VOCAB_NAME)!r}, {str(path / MERGES_NAME)!r})"""


FORMAT = Format(
    name="gpt2",
    readers="GPT-2's encoder and older tools: vocab.json and merges.txt",
    default_name="gpt2-tokenizer",
    file_names=(VOCAB_NAME, MERGES_NAME),
    write=_write,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
)
