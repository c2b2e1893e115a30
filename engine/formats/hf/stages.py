"""Converts between a `tokenizer.json`'s normaliser and pre-tokenizer, and toktui's `Stages`.

`Stages` describes the steps before BPE: how text is normalised and split into words. A component is
one JSON object of the file, such as a single normaliser or pre-tokenizer.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from toktui.engine.formats.checks import AWKWARD_TEXTS
from toktui.engine.formats.oniguruma import DialectError, from_oniguruma, to_oniguruma
from toktui.engine.formats.parsing import DamagedError, UnsupportedError
from toktui.engine.formats.spelling import SPACE_MARK
from toktui.engine.tokenizer.stages import WHOLE_TEXT, Normalization, PrefixSpace, SplitStep, Stages
from toktui.rustbpe import _core

Component = dict[str, Any]

_GPT2 = SplitStep("regex", _core.PATTERNS["gpt2"])
_GPT2_AS_PUBLISHED = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_BYTES = SplitStep("bytes")
_BEFORE_EACH_SPACE = SplitStep("regex", " ?[^ ]+| ")

# One regex that equals splitting off digits and then applying GPT-2's regex. Unlike in GPT-2's, a
# space does not join the number after it, and whitespace before a number stays in one piece.
_DIGITS_THEN_GPT2 = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+"

_UNICODE_FORMS: dict[str, Normalization] = {"NFC": "nfc", "NFKC": "nfkc"}
_PREPEND_SCHEMES: dict[str, PrefixSpace] = {"always": "missing", "first": "first", "never": "never"}
_PREPEND = {"type": "Prepend", "prepend": SPACE_MARK}
_MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARK}
_BEHAVIORS = ("Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous")


def flatten(component: object, key: str, path: Path) -> list[Component]:
    """A component as a flat list. `key` is the field in which a Sequence lists its members."""
    match component:
        case None:
            return []
        case {"type": "Sequence", **rest} if isinstance(inner := rest.get(key), list):
            return [part for each in inner for part in flatten(each, key, path)]
        case dict({"type": str()}):
            return [component]
    raise DamagedError(path, f"one of its {key} has no type")


def names(components: Sequence[Component]) -> str:
    return ", ".join(component["type"] for component in components) or "none"


def read(document: Mapping[str, Any], path: Path) -> Stages:
    """Read the stages of a `tokenizer.json`. Refuses any that toktui cannot reproduce exactly."""
    normalizers = flatten(document.get("normalizer"), "normalizers", path)
    splits = _pre_tokenizers(document, path)
    form = _UNICODE_FORMS.get(normalizers[0]["type"]) if normalizers else None
    spacing = normalizers[1:] if form else normalizers
    if spacing in ([_MARK_SPACES], [_PREPEND, _MARK_SPACES]):
        prefix: PrefixSpace = "always" if _PREPEND in spacing else "never"
        split = _split(_marked_steps(splits, path), path)
        return replace(split, normalization=form, prefix_space=prefix, metaspace="normalizer")
    if spacing:
        raise UnsupportedError(path, f"a normalizer ({names(spacing)})")
    if splits and splits[0]["type"] == "Metaspace":
        own = [_BEFORE_EACH_SPACE] if splits[0].get("split", True) else []
        split = _split([*own, *_marked_steps(splits[1:], path)], path)
        prefix = _metaspace_prefix(splits[0], path)
        return replace(split, normalization=form, prefix_space=prefix, metaspace="pre_tokenizer")
    if [each["type"] for each in splits].count("ByteLevel") != 1:
        cause = f"a pre-tokenizer with neither one ByteLevel nor a Metaspace ({names(splits)})"
        raise UnsupportedError(path, cause)
    if any(each.get("add_prefix_space") for each in splits[1:]):
        raise UnsupportedError(path, "add_prefix_space after a split, and so before every word")
    prefix = "missing" if splits and splits[0].get("add_prefix_space") else "never"
    steps = [step for each in splits for step in _steps(each, path)]
    if steps[-1:] == [_BYTES]:
        steps.pop()
    split = _split(steps, path) if steps else Stages(pattern=WHOLE_TEXT)
    return replace(split, normalization=form, prefix_space=prefix)


def is_1x_layout(document: Mapping[str, Any]) -> bool:
    return "byte_level" in document["model"]


def _pre_tokenizers(document: Mapping[str, Any], path: Path) -> list[Component]:
    """The pre-tokenizers, in the form that tokenizers 0.2x saves.

    Version 1.x saves their changes to the text as `piece_normalizer`, and marks a byte-level model
    with `byte_level`.
    """
    splits = flatten(document.get("pre_tokenizer"), "pretokenizers", path)
    changes = flatten(document.get("piece_normalizer"), "piece_normalizers", path)
    is_byte_level = bool(document["model"].get("byte_level"))
    match changes:
        case []:
            return splits + [byte_level()] * is_byte_level
        case [{"type": "PrefixSpace"}] if is_byte_level:
            steps = [step for each in splits for step in _steps(each, path)]
            if steps in ([], [_GPT2]):
                return [{**byte_level(use_regex=bool(steps)), "add_prefix_space": True}]
        case [{"type": "Metaspace", "whitespace_match": "only_space"} as mark] if not splits:
            return [{**mark, "prepend_scheme": mark.get("prepend"), "split": False}]
    raise UnsupportedError(path, f"a piece normalizer ({names(changes)})")


def _metaspace_prefix(metaspace: Component, path: Path) -> PrefixSpace:
    scheme = str(metaspace.get("prepend_scheme", "always"))
    if metaspace.get("replacement") != SPACE_MARK or scheme not in _PREPEND_SCHEMES:
        raise UnsupportedError(path, f"a Metaspace other than the usual one with {SPACE_MARK}")
    return _PREPEND_SCHEMES[scheme] if metaspace.get("add_prefix_space", True) else "never"


def _marked_steps(splits: Sequence[Component], path: Path) -> list[SplitStep]:
    """Read the splits that run after spaces have become `▁`.

    toktui's steps see the space itself, so a regex could match differently, and is refused.
    """
    splits = [
        each for each in splits if each.get("pattern") != {"String": " "} or each.get("invert")
    ]
    if any(each["type"] not in ("Digits", "Punctuation") for each in splits):
        raise UnsupportedError(path, f"a split of text with {SPACE_MARK} in it ({names(splits)})")
    return [step for each in splits for step in _steps(each, path)]


def _steps(split: Component, path: Path) -> list[SplitStep]:
    behavior = split.get("behavior", "Isolated")
    if behavior not in _BEHAVIORS:
        raise UnsupportedError(path, f"a split whose behavior is {behavior}")
    match split["type"]:
        case "ByteLevel":
            return [_GPT2, _BYTES] if split.get("use_regex", True) else [_BYTES]
        case "Split":
            return [SplitStep("regex", _regex(split, path), behavior, bool(split.get("invert")))]
        case "Digits":
            behavior = "Isolated" if split.get("individual_digits") else "Contiguous"
            return [SplitStep("digits", "", behavior)]
        case "Punctuation":
            return [SplitStep("punctuation", "", behavior)]
    raise UnsupportedError(path, f"a {split['type']} pre-tokenizer")


def _regex(split: Component, path: Path) -> str:
    match split.get("pattern"):
        case {"String": str(literal)}:
            return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", literal)
        case {"Regex": {"pattern": str(regex), "syntax": "fancy_regex"}}:
            pass
        case {"Regex": str(theirs)} | {"Regex": {"pattern": str(theirs)}}:
            try:
                regex = from_oniguruma(theirs)
            except DialectError as syntax:
                raise UnsupportedError(path, f"Oniguruma's `{syntax}` in its pattern") from None
        case _:
            raise DamagedError(path, "a Split has no pattern")
    return _GPT2.regex if regex == _GPT2_AS_PUBLISHED else regex


def _split(steps: Sequence[SplitStep], path: Path) -> Stages:
    """Make `Stages` that split as these steps do.

    If a single regex is equivalent, it replaces the steps, because more formats can hold a regex.
    """
    try:
        known = _core.Splitter(steps).pattern if steps else ""
    except ValueError as error:
        raise DamagedError(path, f"its pattern is not a valid regex ({error})") from error
    match steps:
        case [SplitStep("digits", _, behavior), second] if second == _GPT2:
            digits = r"\p{N}" if behavior == "Isolated" else r"\p{N}+"
            return Stages(pattern=_DIGITS_THEN_GPT2.replace("DIGITS", digits))
        case [
            SplitStep("regex", regex, "Isolated", _) | SplitStep("regex", regex, "Removed", True)
        ]:
            known = known or (regex if _leaves_no_gap(regex) else "")
    return Stages(pattern=known) if known else Stages(steps=tuple(steps))


def _leaves_no_gap(regex: str) -> bool:
    """Whether a regex matches every character of some sample texts.

    Samples are enough: a gap in any other text makes encoding fail, and never gives a wrong id.
    """
    splitter = _core.Splitter(regex)
    try:
        for text in (*AWKWARD_TEXTS, *dict.fromkeys("".join(AWKWARD_TEXTS))):
            splitter.split(text)
    except _core.TextError:
        return False
    return True


def write(stages: Stages) -> dict[str, Component | None]:
    """Build the normaliser, pre-tokenizer and decoder of a `tokenizer.json`.

    Raises `DialectError` if a regex cannot be translated for Hugging Face's regex engine.
    """
    normalizers: list[Component] = []
    if stages.normalization:
        normalizers.append({"type": stages.normalization.upper()})
    steps = [SplitStep("regex", stages.pattern)] if stages.steps is None else list(stages.steps)
    if stages.metaspace is None:
        steps += [] if _BYTES in steps else [_BYTES]
        splits, decoder = [_component(step) for step in steps], byte_level()
        if stages.prefix_space != "never":  # only GPT-2's split can follow the prefix
            splits[:2] = [{**byte_level(use_regex=_GPT2 in steps), "add_prefix_space": True}]
    else:
        splits = [_component(step) for step in steps if step != _BEFORE_EACH_SPACE]
        decoder = _metaspace_decoder(strip=stages.prefix_space != "never")
        if stages.metaspace == "normalizer":
            normalizers += [_PREPEND] * (stages.prefix_space != "never") + [_MARK_SPACES]
        else:
            scheme = "always" if stages.prefix_space == "missing" else stages.prefix_space
            options = {"prepend_scheme": scheme, "split": _BEFORE_EACH_SPACE in steps}
            splits.insert(0, {"type": "Metaspace", "replacement": SPACE_MARK, **options})
    return {
        "normalizer": _sequence("normalizers", normalizers),
        "pre_tokenizer": _sequence("pretokenizers", splits),
        "decoder": decoder,
    }


def byte_level(*, use_regex: bool = False) -> Component:
    options = {"add_prefix_space": False, "trim_offsets": False, "use_regex": use_regex}
    return {"type": "ByteLevel", **options}


def _component(step: SplitStep) -> Component:
    match step.kind:
        case "bytes":
            return byte_level()
        case "digits":
            return {"type": "Digits", "individual_digits": step.behavior == "Isolated"}
        case "punctuation":
            return {"type": "Punctuation", "behavior": step.behavior}
    pattern = {"Regex": to_oniguruma(step.regex)}
    return {"type": "Split", "pattern": pattern, "behavior": step.behavior, "invert": step.invert}


def _metaspace_decoder(*, strip: bool) -> Component:
    decoders: list[Component] = [
        {"type": "Replace", "pattern": {"String": SPACE_MARK}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
    ]
    decoders += [{"type": "Strip", "content": " ", "start": 1, "stop": 0}] * strip
    return {"type": "Sequence", "decoders": decoders}


def _sequence(key: str, components: list[Component]) -> Component | None:
    if len(components) > 1:
        return {"type": "Sequence", key: components}
    return components[0] if components else None
