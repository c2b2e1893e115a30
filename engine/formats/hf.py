"""Writing Hugging Face's `tokenizer.json` and `tokenizer_config.json`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from toktui.engine.formats import merge_lists
from toktui.engine.formats.base import Format, MismatchError, Verification, needs_bytes
from toktui.engine.formats.checks import compare_ids, installed_version, not_installed
from toktui.engine.formats.oniguruma import DialectError, to_oniguruma
from toktui.engine.tokenizer import chat
from toktui.engine.tokenizer.library import INSTALL_HINT, Engine
from toktui.engine.tokenizer.vocabulary import Vocabulary

TOKENIZER_NAME = "tokenizer.json"
CONFIG_NAME = "tokenizer_config.json"


def layout(
    vocab: Mapping[str, int],
    merges: Sequence[merge_lists.Pair],
    *,
    specials: Mapping[str, int],
    regex: str | None,
    whole_words: bool = True,
) -> dict[str, Any]:
    """A byte-level `tokenizer.json`. With no `regex`, it splits as GPT-2 does.

    `whole_words` is tiktoken's rule that a word which is a token is used without merging.
    """
    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": regex is None,
    }
    split = {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}
    steps = {"type": "Sequence", "pretokenizers": [split, byte_level]}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": specials[text], "content": text, **flags, "special": True}
            for text in sorted(specials, key=specials.__getitem__)
        ],
        "normalizer": None,
        "pre_tokenizer": steps if regex else byte_level,
        "post_processor": None,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "dropout": None,
            "unk_token": None,
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            "fuse_unk": False,
            "byte_fallback": False,
            "ignore_merges": whole_words,
            "vocab": vocab,
            "merges": merges,
        },
    }


def tokenizer_json(vocabulary: Vocabulary) -> str:
    vocab, merges = merge_lists.spell(vocabulary)
    whole_words = True
    # Hugging Face numbers added tokens itself, after the vocabulary, unless they are in it.
    if not len(vocab) == len(vocabulary.tokens) == vocabulary.size - len(vocabulary.specials):
        vocab = merge_lists.with_specials(vocab, vocabulary.specials)
        if merge_lists.special_may_be_a_word(vocabulary):  # that word must not get its id
            whole_words = merge_lists.unreachable_token(vocabulary) is not None
    regex = to_oniguruma(vocabulary.pattern)
    document = layout(
        vocab, merges, specials=vocabulary.specials, regex=regex, whole_words=whole_words
    )
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def _config(vocabulary: Vocabulary) -> dict[str, Any]:
    config: dict[str, Any] = {
        "tokenizer_class": "PreTrainedTokenizerFast",  # GPT2Tokenizer would replace the pattern
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
    }
    texts = {rank: text for text, rank in vocabulary.specials.items()}
    for role in ("bos", "eos", "pad"):
        if (rank := vocabulary.find_special(role)) is not None:
            config[f"{role}_token"] = texts[rank]
    if chat.can_chat(vocabulary):
        config["chat_template"] = chat.TEMPLATE
    return config


def _write(vocabulary: Vocabulary) -> list[bytes]:
    return [tokenizer_json(vocabulary).encode(), json.dumps(_config(vocabulary), indent=2).encode()]


def _obstacle(vocabulary: Vocabulary) -> str | None:
    try:
        to_oniguruma(vocabulary.pattern)
    except DialectError as syntax:
        return f"`{syntax}` in the pattern means something else to Hugging Face's regex engine"
    return needs_bytes(vocabulary) or merge_lists.spelling_clash(vocabulary)


def _caveat(vocabulary: Vocabulary) -> str | None:
    if not vocabulary.specials:
        return None
    return (
        "Hugging Face turns text that spells a special token into its id. "
        "To keep such text as text, pass split_special_tokens=True."
    )


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    if not installed_version("tokenizers"):
        return not_installed("tokenizers", INSTALL_HINT)
    engine = Engine(files[0].read_text(encoding="utf-8"))
    for text, rank in vocabulary.specials.items():
        if (theirs := engine.specials.get(text)) != rank:
            raise MismatchError(f"tokenizers gives {text!r} the id {theirs}, not {rank}")
    return compare_ids("tokenizers", engine.encode, vocabulary, texts)


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
from transformers import AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained({str(path)!r})"""


FORMAT = Format(
    name="hf",
    readers="Hugging Face tokenizers and transformers, with a chat template",
    default_name="hf-tokenizer",
    file_names=(TOKENIZER_NAME, CONFIG_NAME),
    rivals=("chat_template.jinja", "special_tokens_map.json", "added_tokens.json"),
    write=_write,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
    caveat=_caveat,
)
