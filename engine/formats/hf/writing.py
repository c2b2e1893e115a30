"""Writes a `Vocabulary` as `tokenizer.json` and `tokenizer_config.json`.

If the tokenizer was read from such a file, its components (normaliser, pre-tokenizer, decoder and
so on) are written back as they were read, unless they no longer fit it.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from toktui.engine.formats import merge_lists, spelling
from toktui.engine.formats.hf import processors, settings, stages
from toktui.engine.hub import model_files
from toktui.engine.tokenizer.stages import AddedToken, Stages
from toktui.engine.tokenizer.vocabulary import Vocabulary

TOKENIZER_NAME = model_files.TOKENIZER


def layout(
    vocab: Mapping[str, int], merges: Sequence[merge_lists.Pair], *, regex: str | None
) -> dict[str, Any]:
    """Build a byte-level `tokenizer.json` that splits with `regex`, or as GPT-2 does if it is None.

    `regex` is in tiktoken's syntax.
    """
    components = stages.write(Stages(pattern=regex or ""))
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": components["pre_tokenizer"]
        if regex
        else stages.byte_level(use_regex=True),
        "post_processor": None,
        "decoder": components["decoder"],
        "model": {
            "type": "BPE",
            "dropout": None,
            "unk_token": None,
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            "fuse_unk": False,
            "byte_fallback": False,
            "ignore_merges": regex is not None,
            "vocab": vocab,
            "merges": merges,
        },
    }


def files(vocabulary: Vocabulary) -> dict[str, bytes]:
    """The content of each file, by its name."""
    if vocabulary.model.tokenizer_json:
        document, generic = json.loads(vocabulary.model.tokenizer_json), False
    else:
        document = _document(vocabulary)
        generic = not _suits_own_class(vocabulary)
    config = settings.write(vocabulary, document.get("added_tokens") or [], generic=generic)
    tokenizer = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    return {
        TOKENIZER_NAME: tokenizer.encode(),
        settings.CONFIG_NAME: json.dumps(config, indent=2).encode(),
    }


def tokenizer_json(vocabulary: Vocabulary) -> str:
    return files(vocabulary)[TOKENIZER_NAME].decode()


def names_by_id(vocabulary: Vocabulary) -> dict[int, str]:
    """The text of each added token by its id. If two share an id, only the first is exported."""
    return dict(sorted({rank: text for text, rank in reversed(vocabulary.named.items())}.items()))


def _document(vocabulary: Vocabulary) -> dict[str, Any]:
    ordinary, merges = merge_lists.spell(vocabulary)
    vocab = _without_holes(ordinary, vocabulary)
    document = layout(vocab, merges, regex=None)
    kept = vocabulary.config.components
    fresh = stages.write(vocabulary.stages)
    if _has_own_stages(vocabulary):
        model, decoder = {**document["model"], **kept["model"]}, kept.get("decoder")
        document |= {"pre_tokenizer": None, **kept, "model": model}
        document["decoder"] = decoder or fresh["decoder"]
    else:
        document |= fresh
        document |= {key: kept.get(key) for key in ("truncation", "padding")}
    document["post_processor"] = settings.processor_of(vocabulary)
    if (padding := document["padding"]) and (pad := vocabulary.roles.get("pad")):
        was_stated = pad == settings.roles_in(vocabulary.config.settings).get("pad")
        document["padding"] = padding if was_stated else {**padding, "pad_token": pad}
    for key in ("padding", "post_processor"):
        document[key] = processors.with_ids(document[key], vocab | vocabulary.named)
    flagged = {token.text: token for token in vocabulary.stages.added}
    document["added_tokens"] = [
        {
            "id": rank,
            "content": text,
            **flagged.get(text, AddedToken(text, rank)).flags,
            "special": text in vocabulary.specials,
        }
        for rank, text in names_by_id(vocabulary).items()
    ]
    model, fallback = document.pop("model"), vocabulary.model.fallback
    model["ignore_merges"] = _ignores_merges(vocabulary, vocab)
    if fallback.byte_ids:
        model["byte_fallback"] = True
    if fallback.unknown_id is not None:
        model["unk_token"] = next(text for text, i in vocab.items() if i == fallback.unknown_id)
        model["fuse_unk"] = fallback.fuse_unknown
    return {**document, "model": model}


def _suits_own_class(vocabulary: Vocabulary) -> bool:
    """Whether the model's own class in transformers still gives this tokenizer's ids.

    Such a class builds its own normaliser and pre-tokenizer, and sometimes its own post-processor.
    """
    stored = vocabulary.config.components.get("post_processor")
    is_unchanged = _has_own_stages(vocabulary) and settings.processor_of(vocabulary) == stored
    return is_unchanged and not _needs_whole_words(vocabulary)


def _has_own_stages(vocabulary: Vocabulary) -> bool:
    """Whether the normaliser and pre-tokenizer that were read can be written back unchanged.

    They must still describe this tokenizer, and be in a form that tokenizers 0.2x reads.
    """
    kept = vocabulary.config.components
    if "model" not in kept or stages.is_1x_layout(kept):
        return False
    return stages.read(kept, Path(TOKENIZER_NAME)) == vocabulary.stages.without_added_tokens()


def _without_holes(ordinary: dict[str, int], vocabulary: Vocabulary) -> dict[str, int]:
    """The `vocab` of the file, with an entry for every id.

    Hugging Face numbers added tokens by counting these entries, so a gap gets a placeholder. Added
    tokens are left out only if they follow everything else without a gap.
    """
    names, listed = names_by_id(vocabulary), set(vocabulary.config.added_in_vocab)
    end = vocabulary.size
    while end > len(vocabulary.tokens) and end - 1 in names and names[end - 1] not in listed:
        end -= 1
    texts = names | {rank: text for text, rank in ordinary.items()}
    return {texts[i] if i in texts else spelling.placeholder(i): i for i in range(end)}


def _ignores_merges(vocabulary: Vocabulary, vocab: Mapping[str, int]) -> bool:
    """The value to write for `ignore_merges`, which toktui calls `whole_words`.

    With it, a word that is itself a token gets that id without merging. That makes a difference
    only for tokens that no merge makes.
    """
    if not vocabulary.model.whole_words or vocabulary.model.table.has_list:
        return vocabulary.model.whole_words
    kept = vocabulary.config.components.get("model")
    has_specials = not vocab.keys().isdisjoint(vocabulary.specials)
    is_unwanted = (kept and not kept.get("ignore_merges")) or (
        # With `ignore_merges`, a word that spells a special token would get that token's id.
        has_specials and merge_lists.special_may_be_a_word(vocabulary)
    )
    return not is_unwanted or merge_lists.unreachable_token(vocabulary) is not None


def _needs_whole_words(vocabulary: Vocabulary) -> bool:
    """Whether the tokenizer now needs `ignore_merges`, which a model's own class turns off."""
    had_it = vocabulary.config.components["model"].get("ignore_merges")
    return (
        vocabulary.model.whole_words
        and not had_it
        and bool(merge_lists.unreachable_token(vocabulary))
    )
