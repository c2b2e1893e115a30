"""Reads a `tokenizer.json`, and the configuration beside it, into a `Vocabulary`.

A tokenizer's stages are the steps before BPE: finding added tokens, normalising, and splitting the
text into words. A role is the job that a special token has for a model, such as bos, eos or pad.
"The core" is toktui's Rust extension.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats import merge_lists, spelling
from toktui.engine.formats.hf import processors, stages
from toktui.engine.formats.hf.settings import TokenizerSettings
from toktui.engine.formats.parsing import (
    DamagedError,
    UnsupportedError,
    checked,
    is_id,
    is_text,
    json_fields,
    parse_fields,
    tokens_by_id,
)
from toktui.engine.tokenizer.library import INSTALL_HINT, Engine
from toktui.engine.tokenizer.models import LIBRARY_NAMES, Bpe, Fallback, LibraryModel
from toktui.engine.tokenizer.stages import ADDED_TOKEN_FLAGS, AddedToken, Stages
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, ModelConfig, Vocabulary
from toktui.rustbpe import _core

_LIBRARY_MODELS = {name: matching for matching, name in LIBRARY_NAMES.items()}


def parse(fields: Mapping[str, bytes], path: Path) -> dict[str, Any]:
    """Parse the file, except for a BPE model's tokens and merges, which the core reads."""
    model = json_fields(fields["model"], path)
    is_bpe = "merges" in model and model.get("type", b"null") in (b'"BPE"', b"null")
    parsed = parse_fields(model, path, leave=("vocab", "merges") if is_bpe else ())
    return parse_fields(fields, path, leave=("model",)) | {"model": parsed}


def from_json(document: dict[str, Any], settings: TokenizerSettings, path: Path) -> Vocabulary:
    model = document.get("model")
    if not isinstance(model, dict):
        raise DamagedError(path, 'it has no "model"')
    settings = _with_own_roles(settings, document)
    kind = str(model.get("type") or _untyped_kind(model))
    if kind in _LIBRARY_MODELS:
        return _for_the_library(document, kind, settings, path)
    _check_bpe(model, kind, path)
    vocab = merge_lists.read(model.get("vocab"), model.get("merges"), path)
    found = stages.read(document, path)
    specials, added = _added_tokens(document, settings, vocab, path)
    bpe = Bpe(
        alphabet="chars" if found.metaspace else "bytes",
        whole_words=bool(model.get("ignore_merges")),
        fallback=_fallback(model, vocab, found, path),
    )
    frame = Vocabulary(replace(found, specials=specials, added=added), bpe)
    return merge_lists.build(_configured(frame, document, settings, vocab, path), vocab, path)


def left_out(document: dict[str, Any], path: Path) -> list[str]:
    """Name the file's settings that toktui does not apply: post-processor, truncation, padding."""
    steps = stages.flatten(document.get("post_processor"), "processors", path)
    adding = [s for s in steps if s["type"] != "ByteLevel" and s.get("special_tokens") != {}]
    settings = [name for name in ("truncation", "padding") if document.get(name)]
    return [f"post-processor ({stages.names(adding)})"] * bool(adding) + settings


def is_byte_level(document: dict[str, Any]) -> bool:
    return '"ByteLevel"' in json.dumps([document.get("pre_tokenizer"), document.get("decoder")])


def _with_own_roles(settings: TokenizerSettings, document: dict[str, Any]) -> TokenizerSettings:
    """Add the roles that tokenizers 1.x keeps in `tokenizer.json`, unless `settings` has them."""
    own = document.get("role_to_token")
    return replace(settings, values=own | settings.values) if isinstance(own, dict) else settings


def _checked_processor(
    processor: object, vocab: _core.SpelledTokens, named: Mapping[str, int], path: Path
) -> Any:
    """The post-processor, with each token named by its text."""
    texts = {rank: text for text, rank in named.items()}

    def text_of(rank: int) -> str:
        # An id that neither of them knows raises KeyError.
        return texts.get(rank) or vocab.text(rank) or texts[rank]

    try:
        processor = processors.by_text(processor, text_of)
        processors.wrapping(processor)
    except (AttributeError, KeyError, OverflowError, TypeError) as error:
        raise DamagedError(
            path, "its post-processor is incomplete, or names a token that it lacks"
        ) from error
    return processor


def _untyped_kind(model: dict[str, Any]) -> str:
    """Infer the type of a model from its fields, because early files did not name it."""
    if "merges" in model:
        return "BPE"
    if isinstance(model.get("vocab"), list):
        return "Unigram"
    return "WordPiece" if "max_input_chars_per_word" in model else "WordLevel"


def _check_bpe(model: dict[str, Any], kind: str, path: Path) -> None:
    if kind != "BPE":
        raise UnsupportedError(path, f"a {kind} model")
    if suffix := model.get("end_of_word_suffix"):
        raise ToktuiError(
            f"Cannot use {path}: it is BPE in CLIP's style, which ends each word in {suffix} "
            "(end_of_word_suffix).",
            "toktui does not run that style. Use transformers' AutoTokenizer for it.",
        )
    for feature in ("dropout", "continuing_subword_prefix"):
        if model.get(feature):
            raise UnsupportedError(path, f"BPE with {feature}")


def _added_tokens(
    document: dict[str, Any],
    settings: TokenizerSettings,
    vocab: _core.SpelledTokens,
    path: Path,
) -> tuple[dict[str, int], tuple[AddedToken, ...]]:
    """Return the special tokens and the other added tokens.

    Where `tokenizer_config.json` and `tokenizer.json` both list a token, the former's entry is
    used, as in transformers.
    """
    lists = (document.get("added_tokens") or [], settings.added_tokens)
    by_text = {t["content"]: t for each in lists for t in checked_added_tokens(each, path)}
    next_free = len(vocab)
    for text, token in sorted(by_text.items(), key=lambda entry: entry[1]["id"]):
        if token["id"] != (vocab.get(text) if text in vocab else next_free):
            raise UnsupportedError(path, f"an added token that tokenizers renumbers ({text!r})")
        next_free += text not in vocab
    for text in (text for text in settings.special_texts if text not in by_text):
        if text not in vocab:
            by_text[text], next_free = {"id": next_free, "special": True}, next_free + 1
        elif len(text) > 1 and not vocab.is_merged(text):
            by_text[text] = {"id": vocab.get(text), "special": True}
    return specials_and_added(by_text)


def specials_and_added(by_text: Mapping[str, Any]) -> tuple[dict[str, int], tuple[AddedToken, ...]]:
    """Convert a file's added tokens to the values of `Stages.specials` and `Stages.added`."""
    specials, added = {}, []
    for text, token in sorted(by_text.items(), key=lambda entry: entry[1]["id"]):
        flags = {flag: bool(token.get(flag)) for flag in ADDED_TOKEN_FLAGS}
        if token.get("special"):
            specials[text] = token["id"]
        if any(flags.values()) or not token.get("special"):
            added.append(AddedToken(text, token["id"], **flags))
    return specials, tuple(added)


def checked_added_tokens(tokens: object, path: Path) -> list[Any]:
    if not isinstance(tokens, list) or not all(map(_is_added_token, tokens)):
        raise DamagedError(path, "its added tokens are not a list of texts with ids")
    return tokens


def _is_added_token(token: object) -> bool:
    return isinstance(token, dict) and is_text(token.get("content")) and is_id(token.get("id"))


def _fallback(
    model: dict[str, Any], vocab: _core.SpelledTokens, found: Stages, path: Path
) -> Fallback:
    if not found.metaspace and all(spelling.to_text(byte) in vocab for byte in BYTE_TOKENS):
        return Fallback()  # nothing is ever unknown
    if model.get("byte_fallback") and not found.metaspace:
        raise UnsupportedError(path, "byte_fallback in a byte-level model that lacks some bytes")
    unknown = model.get("unk_token")
    unknown_id = vocab.get(unknown) if isinstance(unknown, str) else None
    return Fallback(
        tuple(map(vocab.get, spelling.BYTE_NAMES)) if model.get("byte_fallback") else (),
        unknown_id,
        unknown_id is not None and bool(model.get("fuse_unk")),
    )


def _configured(
    frame: Vocabulary,
    document: dict[str, Any],
    settings: TokenizerSettings,
    vocab: _core.SpelledTokens | None,
    path: Path,
) -> Vocabulary:
    """Add the roles, the chat template and the settings that exports write back to `frame`.

    `vocab` is None unless the model is BPE.
    """
    model = {k: v for k, v in document["model"].items() if k not in ("vocab", "merges")}
    components = {k: v for k, v in document.items() if k != "added_tokens"} | {"model": model}
    if vocab is not None and (processor := components.get("post_processor")):
        components["post_processor"] = _checked_processor(processor, vocab, frame.named, path)
    if not is_text(json.dumps(components, ensure_ascii=False)):
        raise DamagedError(path, "it has text that is not Unicode")
    named = processors.tokens_named_in(components)
    needed = (*settings.special_texts, *named, model.get("unk_token"))
    config = ModelConfig(
        components={} if vocab is None else components,
        settings=settings.values,
        added_in_vocab=tuple(text for text in frame.named if text in (vocab or ())),
        token_texts=tuple(dict.fromkeys(str(text) for text in needed if is_text(text))),
    )
    roles = {role: text for role, text in settings.roles.items() if text in frame.named}
    return replace(frame, roles=roles, chat_template=settings.chat_template, config=config)


def _for_the_library(
    document: dict[str, Any], kind: str, settings: TokenizerSettings, path: Path
) -> Vocabulary:
    """Read a model that is not BPE. `tokenizers` runs it, so its tokens serve only for display."""
    tokenizer_json = json.dumps(document, separators=(",", ":"))
    try:
        engine = Engine(tokenizer_json)
    except ToktuiError as error:
        cause = f"{path} is a {kind} model, which needs Hugging Face's tokenizers."
        raise ToktuiError(cause, f"Run: {INSTALL_HINT}") from error
    except Exception as error:  # tokenizers 0.2x raises a bare Exception
        raise DamagedError(path, f"tokenizers rejects its {kind} model ({error})") from error
    entries = document["model"]["vocab"]
    texts = [(e[0], i) for i, e in enumerate(entries)] if kind == "Unigram" else entries.items()
    tokens = ((spelling.unmark_spaces(text), i) for text, i in texts if i not in engine.added)
    added = tuple(AddedToken(t.content, i) for i, t in engine.added.items() if not t.special)
    model = LibraryModel(
        _core.TokenTable(tokens_by_id(tokens, path)),
        "chars",
        matching=_LIBRARY_MODELS[kind],
        tokenizer_json=tokenizer_json,
    )
    vocabulary = Vocabulary(Stages(specials=engine.specials, added=added), model)
    return checked(_configured(vocabulary, document, settings, None, path), path)
