"""The fields that version 2 of `toktui.json` adds. One that is absent has its default."""

from collections.abc import Callable
from dataclasses import asdict, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, get_args

from toktui.engine.formats.base import DamagedError, is_id, is_text
from toktui.engine.formats.hf import processors, settings
from toktui.engine.tokenizer.lineage import Lineage
from toktui.engine.tokenizer.stages import (
    AddedToken,
    Fallback,
    Metaspace,
    ModelConfig,
    Normalization,
    PrefixSpace,
    SplitStep,
)
from toktui.engine.tokenizer.vocabulary import Vocabulary


def to_json(vocabulary: Vocabulary) -> dict[str, Any]:
    plain = Vocabulary(tokens=(), pattern="")
    values = {name: getattr(vocabulary, name) for name in _READERS}
    return {name: value for name, value in values.items() if value != getattr(plain, name)}


def json_form(value: Any) -> Any:
    """For `json`'s `default`."""
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Lineage):
        return value.to_json()
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else dict(value)


def from_json(document: dict[str, Any], path: Path) -> dict[str, Any]:
    """Keywords for `Vocabulary`."""
    values = {}
    for name, read in _READERS.items():
        try:
            if name in document:
                values[name] = read(document[name])
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise DamagedError(path, f'"{name}" is invalid') from error
    return values


def with_processor_by_text(vocabulary: Vocabulary, path: Path) -> Vocabulary:
    """Earlier releases stored a post-processor from tokenizers 1.x with the base's bare ids."""
    config, lineage = vocabulary.config, vocabulary.lineage
    if not (stored := config.components.get("post_processor")):
        return vocabulary
    texts = {rank: text for text, rank in vocabulary.named.items()}
    try:
        processor = processors.by_text(
            stored, lambda old: texts[lineage.kept.index(old) if lineage else old]
        )
        processors.wrapping(processor)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DamagedError(path, "its post-processor names a token that it lacks") from error
    components = {**config.components, "post_processor": processor}
    return replace(vocabulary, config=replace(config, components=components))


def _require(value: Any, is_sound: object) -> Any:
    if not is_sound:
        raise ValueError(value)
    return value


def _choice(choices: object) -> Callable[[Any], Any]:
    return lambda value: _require(value, value in get_args(choices))


def _text(value: Any) -> Any:
    return _require(value, is_text(value))


def _id(value: Any) -> Any:
    return _require(value, is_id(value))


def _optional_id(value: Any) -> Any:
    return None if value is None else _id(value)


def _flag(value: Any) -> Any:
    return _require(value, isinstance(value, bool))


def _added_token(stored: Any) -> AddedToken:
    flags = {each.name: _flag(stored[each.name]) for each in fields(AddedToken)[2:]}
    return AddedToken(_text(stored["text"]), _id(stored["id"]), **flags)


def _fallback(stored: Any) -> Fallback:
    byte_ids = tuple(map(_optional_id, stored["byte_ids"]))
    return Fallback(
        _require(byte_ids, len(byte_ids) in (0, 256)),
        _optional_id(stored["unknown_id"]),
        _flag(stored["fuse_unknown"]),
    )


def _config(stored: Any) -> ModelConfig:
    components = dict(stored["components"])
    return ModelConfig(
        _require(components, isinstance(components.get("model", {}), dict)),
        settings.without_paths(stored["settings"]),
        tuple(map(_text, stored["added_in_vocab"])),
        tuple(map(_text, stored["token_texts"])),
    )


_READERS: dict[str, Callable[[Any], Any]] = {
    "added": lambda stored: tuple(map(_added_token, stored)),
    "normalization": _choice(Normalization),
    "prefix_space": _choice(PrefixSpace),
    "metaspace": _choice(Metaspace),
    "steps": lambda stored: tuple(SplitStep(*step) for step in stored),
    "whole_words": _flag,
    "fallback": _fallback,
    "roles": lambda stored: {role: _text(text) for role, text in stored.items()},
    "chat_template": _text,
    "config": _config,
    "lineage": Lineage.from_json,
    "listed_merges": lambda stored: tuple((_id(left), _id(right)) for left, right in stored),
    "library_json": _text,
}
