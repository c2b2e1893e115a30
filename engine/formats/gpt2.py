"""Reads and writes GPT-2's pair of files, `vocab.json` and `merges.txt`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.formats import merge_lists
from toktui.engine.formats.base import Format, Verification, needs_bytes
from toktui.engine.formats.checks import compare_ids, installed_version, not_installed
from toktui.engine.formats.hf import classes, layout, processors, reading, settings, stages
from toktui.engine.formats.loader import Candidate, Loader, LoaderContext
from toktui.engine.formats.oniguruma import DialectError
from toktui.engine.formats.parsing import DamagedError, id_table, read_json, read_text
from toktui.engine.hub import model_files
from toktui.engine.tokenizer.library import INSTALL_HINT, Engine
from toktui.engine.tokenizer.stages import Stages
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

VOCAB_NAME = model_files.VOCAB
MERGES_NAME = model_files.MERGES

_MERGES_FOR_VOCAB = {VOCAB_NAME: MERGES_NAME, "encoder.json": "vocab.bpe"}
_CLIP_SUFFIX = "</w>"


def _write(vocabulary: Vocabulary) -> list[bytes]:
    vocab, merges = merge_lists.spell(vocabulary)
    # The first and the last line hold no merge, because tiktoken skips them.
    lines = ["#version: 0.2", *map(" ".join, merges), ""]
    entries = merge_lists.in_order(vocab, vocabulary.specials)
    return [json.dumps(entries).encode(), "\n".join(lines).encode()]


def _recognises(file: Candidate) -> bool:
    if file.path.name in _MERGES_FOR_VOCAB.values():
        return True
    values = file.document.values()
    is_flat = len(values) > 1 and all(type(value) is int for value in values)
    return is_flat or file.path.name in _MERGES_FOR_VOCAB


def _read(file: Candidate, how: LoaderContext) -> Vocabulary:
    """Read the two files as the `tokenizer.json` that transformers would make of them."""
    vocab_for_merges = {merges: vocab for vocab, merges in _MERGES_FOR_VOCAB.items()}
    path = file.path.with_name(vocab_for_merges.get(file.path.name, file.path.name))
    entries = file.document if path == file.path else read_json(path)
    vocab = id_table(entries, "it", path, allow_empty=True)
    merges_path = path.with_name(_MERGES_FOR_VOCAB.get(path.name, MERGES_NAME))
    if not merges_path.exists():
        cause = f"{path} is a vocabulary with no {merges_path.name} beside it."
        raise ToktuiError(cause, "Put the two in one folder, or give the model's tokenizer.json.")
    lines, beside = _merge_lines(merges_path), settings.read(path.parent)
    merges = _halves(lines, merges_path)
    document = layout(vocab, lines, regex=None)
    if any(text.endswith(_CLIP_SUFFIX) for _, text in merges[:100]):
        document["model"]["end_of_word_suffix"] = _CLIP_SUFFIX
        # This raises an error that names CLIP's suffix.
        return reading.from_json(document, beside, path)
    unmade = _unmade(vocab, merges)
    # Qwen 3.5's intact files do have tokens that no merge makes.
    if beside.class_name != "Qwen3_5Tokenizer":
        _check_not_cut_short(unmade, vocab, merges_path)
    if not beside.class_name:  # nothing else marks the special tokens
        document["added_tokens"] = [{"id": vocab[t], "content": t, "special": True} for t in unmade]
    return reading.from_json(document | _components(beside, how), beside, path)


def _components(beside: settings.TokenizerSettings, how: LoaderContext) -> dict[str, Any]:
    """The normaliser, pre-tokenizer, decoder and post-processor, which the two files do not hold.

    The first three are those of the tokenizer class that the configuration names, if toktui knows
    that class. Otherwise they come from `--pattern`.
    """
    found = classes.OWN_STAGES.get(beside.class_name) or Stages(pattern=how.pattern_for("gpt2"))
    if beside.values.get("add_prefix_space") and found.pattern == _core.PATTERNS["gpt2"]:
        found = replace(found, prefix_space="missing")
    added = {r: text for r, text in beside.roles.items() if beside.values.get(f"add_{r}_token")}
    processor = processors.template(added.get("bos"), added.get("eos"))
    try:
        return {**stages.write(found), "post_processor": processor}
    except DialectError as syntax:
        cause = f"`{syntax}` in --pattern means something else to these files' own readers."
        raise UsageError(cause, "Write the pattern without it.", "pattern") from None


def _halves(lines: Sequence[str], path: Path) -> list[list[str]]:
    merges = [line.split(" ") for line in lines]
    for number, halves in enumerate(merges, 1):
        if len(halves) != 2:
            raise DamagedError(path, f"merge {number} is not a pair of tokens")
    return merges


def _unmade(vocab: Mapping[str, int], merges: Sequence[merge_lists.Pair]) -> list[str]:
    """The tokens of several characters that no merge makes. They are usually special tokens."""
    made = set(map("".join, merges))
    return [text for text in vocab if len(text) > 1 and text not in made and " " not in text]


def _check_not_cut_short(unmade: Sequence[str], vocab: Mapping[str, int], path: Path) -> None:
    """Refuse a list of merges that seems truncated: a token's halves exist, but not its merge."""
    for text in unmade:
        if any(text[:cut] in vocab and text[cut:] in vocab for cut in range(1, len(text))):
            raise DamagedError(path, f"no merge makes {text!r}, so it may be cut short")


def _merge_lines(path: Path) -> list[str]:
    lines = read_text(path).split("\n")
    if lines[0].startswith("#version"):
        del lines[0]
    return list(filter(None, map(" ".join, map(str.split, lines))))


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
    document = layout(read_json(files[0]), _merge_lines(files[1]), regex=None)
    return compare_ids("tokenizers", Engine(json.dumps(document)).encode, vocabulary, texts)


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
from tokenizers import ByteLevelBPETokenizer
tokenizer = ByteLevelBPETokenizer({str(path / VOCAB_NAME)!r}, {str(path / MERGES_NAME)!r})"""


FORMAT = Format(
    name="gpt2",
    readers="GPT-2 and older tools",
    holds="vocab.json and merges.txt",
    default_name="gpt2-tokenizer",
    file_names=(VOCAB_NAME, MERGES_NAME),
    write=_write,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
)

LOADER = Loader(
    in_folders=tuple(_MERGES_FOR_VOCAB),
    file_names=(*_MERGES_FOR_VOCAB, *_MERGES_FOR_VOCAB.values(), *settings.FILE_NAMES),
    recognises=_recognises,
    read=_read,
)
