"""Reading a byte-level BPE `tokenizer.json`. What cannot be reproduced exactly is refused."""

from pathlib import Path
from typing import Any

from toktui.engine.formats import merge_lists
from toktui.engine.formats.base import DamagedError, UnsupportedError, id_table, is_id, is_text
from toktui.engine.formats.oniguruma import DialectError, from_oniguruma
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

Step = dict[str, Any]

_MODEL_FEATURES = ("dropout", "byte_fallback", "continuing_subword_prefix", "end_of_word_suffix")

# Digits, then GPT-2's split, in one pass. A space no longer joins the number after it, and
# whitespace before a number ends its piece, so it stays whole as at the end of a text.
_DIGITS_THEN_GPT2 = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+"
_GPT2 = _core.PATTERNS["gpt2"]
_GPT2_AS_PUBLISHED = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def from_json(document: dict[str, Any], path: Path) -> Vocabulary:
    model = document.get("model")
    if not isinstance(model, dict):
        raise DamagedError(path, 'it has no "model"')
    _check_model(model, path)
    for part, key in (("normalizer", "normalizers"), ("piece_normalizer", "piece_normalizers")):
        if steps := _steps(document.get(part), key, path):
            raise UnsupportedError(path, f"a {part.replace('_', ' ')} ({_names(steps)})")
    vocab = id_table(model.get("vocab"), '"vocab"', path)
    return merge_lists.build(
        vocab,
        merge_lists.parse_merges(model.get("merges"), path),
        specials=_specials(document.get("added_tokens") or [], vocab, path),
        pattern=_pattern(_steps(document.get("pre_tokenizer"), "pretokenizers", path), model, path),
        whole_words=bool(model.get("ignore_merges")),
        path=path,
    )


def left_out(document: dict[str, Any], path: Path) -> list[str]:
    """What Hugging Face would do around the encoding, and toktui does not."""
    steps = _steps(document.get("post_processor"), "processors", path)
    adding = [step for step in steps if step["type"] != "ByteLevel"]
    settings = [name for name in ("truncation", "padding") if document.get(name)]
    return [f"post-processor ({_names(adding)})"] * bool(adding) + settings


def _check_model(model: dict[str, Any], path: Path) -> None:
    kind = model.get("type") or ("BPE" if "merges" in model else _untyped_kind(model))
    if kind != "BPE":
        raise UnsupportedError(path, f"a {kind} model")
    for feature in _MODEL_FEATURES:
        if model.get(feature):
            raise UnsupportedError(path, f"BPE with {feature}")


def _untyped_kind(model: dict[str, Any]) -> str:
    """Early files did not name their model."""
    if isinstance(model.get("vocab"), list):
        return "Unigram"
    return "WordPiece" if "max_input_chars_per_word" in model else "WordLevel"


def _steps(component: object, key: str, path: Path) -> list[Step]:
    """A component as a flat list."""
    match component:
        case None:
            return []
        case {"type": "Sequence", **rest} if isinstance(inner := rest.get(key), list):
            return [step for each in inner for step in _steps(each, key, path)]
        case dict({"type": str()}):
            return [component]
    raise DamagedError(path, f"one of its {key} has no type")


def _names(steps: list[Step]) -> str:
    return ", ".join(step["type"] for step in steps)


def _pattern(steps: list[Step], model: dict[str, Any], path: Path) -> str:
    splits = steps if model.get("byte_level") else _without_byte_level(steps, path)
    match splits:
        case []:
            return r"[\s\S]+"
        case [{"type": "Split"}]:
            return _split_pattern(splits[0], path)
        case [{"type": "Digits"}, {"type": "Split"}] if _split_pattern(splits[1], path) == _GPT2:
            digits = r"\p{N}" if splits[0].get("individual_digits") else r"\p{N}+"
            return _DIGITS_THEN_GPT2.replace("DIGITS", digits)
    raise UnsupportedError(path, f"a split made of {_names(steps)}")


def _without_byte_level(steps: list[Step], path: Path) -> list[Step]:
    """The steps as tokenizers 1.x saves them: there the model itself is marked as byte-level."""
    if not steps or steps[-1]["type"] != "ByteLevel":
        names = _names(steps) or "none"
        raise UnsupportedError(path, f"a pre-tokenizer that does not end in ByteLevel ({names})")
    *before, byte_level = steps
    if byte_level.get("add_prefix_space"):
        raise UnsupportedError(path, "ByteLevel with add_prefix_space")
    if not byte_level.get("use_regex", True):
        return before
    return [*before, {"type": "Split", "pattern": {"Regex": _GPT2_AS_PUBLISHED}}]


def _split_pattern(split: Step, path: Path) -> str:
    behavior, inverted = split.get("behavior", "Isolated"), bool(split.get("invert"))
    if behavior != "Isolated" and (behavior, inverted) != ("Removed", True):
        raise UnsupportedError(path, f"a Split whose behavior is {behavior}")
    match split.get("pattern"):
        case {"Regex": {"pattern": str(regex), "syntax": "fancy_regex"}}:
            pass
        case {"Regex": str(theirs)} | {"Regex": {"pattern": str(theirs)}}:
            try:
                regex = from_oniguruma(theirs)
            except DialectError as syntax:
                raise UnsupportedError(path, f"Oniguruma's `{syntax}` in its pattern") from None
        case _:
            raise UnsupportedError(path, "a Split on something other than a regex")
    return _GPT2 if regex == _GPT2_AS_PUBLISHED else regex


def _specials(added: object, vocab: dict[str, int], path: Path) -> dict[str, int]:
    if not isinstance(added, list) or not all(map(_is_added_token, added)):
        raise DamagedError(path, '"added_tokens" is not a list of tokens')
    specials, next_free = {}, len(vocab)
    for token in added:
        text, rank = token["content"], token["id"]
        if not token.get("special"):
            raise UnsupportedError(path, f"an added token that is not special ({text!r})")
        if rank != vocab.get(text, next_free):
            raise UnsupportedError(path, f"an added token that tokenizers renumbers ({text!r})")
        specials[text], next_free = rank, max(next_free, rank + 1)
    return specials


def _is_added_token(token: object) -> bool:
    return isinstance(token, dict) and is_text(token.get("content")) and is_id(token.get("id"))
