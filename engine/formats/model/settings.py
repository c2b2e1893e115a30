"""The token ids and the vocabulary's size in `config.json` and `generation_config.json`."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from toktui.engine.formats.base import read_json

CONFIG_FILE = "config.json"
GENERATION_FILE = "generation_config.json"
SINGLE_FILE = "model.safetensors"
INDEX_FILE = "model.safetensors.index.json"

Settings = dict[str, Any]

_TOKENIZER_FILES = ("tokenizer.json", "vocab.json", "tekken.json")
# Settings whose every number is an id that the model cannot do without.
_NEEDED = re.compile(r"(.+_)?token_(ids?|index)|(lang|task)_to_id|force_words_ids|pad_index")
# Lists of ids, or of sequences of them, to avoid. A token that is gone needs no avoiding.
_AVOIDED = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids")


def model_folder(tokenizer: Path) -> Path | None:
    """The folder of the model that a tokenizer's file or folder belongs to, if any."""
    folder = tokenizer if tokenizer.is_dir() else tokenizer.parent
    is_its_own = tokenizer.is_dir() or tokenizer.name in _TOKENIZER_FILES
    return folder if is_its_own and (folder / CONFIG_FILE).is_file() else None


def read_settings(folder: Path) -> dict[str, Settings]:
    """Those of the two files that the folder has, by name."""
    files = (folder / CONFIG_FILE, folder / GENERATION_FILE)
    return {file.name: read_json(file) for file in files if file.is_file()}


def needed_ids(settings: Settings) -> dict[int, str]:
    """Each id that the model cannot do without, and the name of a setting that has it."""
    found: dict[int, str] = {}

    def record(name: str, old: int) -> int:
        found.setdefault(old, name)
        return old

    _rewritten(settings, record, {})
    return found


def renumbered(settings: Settings, new_ids: Mapping[int, int], rows: tuple[int, int]) -> Settings:
    """With each id moved, and the embeddings' old number of `rows` replaced by the new."""
    result = _rewritten(settings, lambda _, old: new_ids.get(old, old), new_ids)
    for section, name in _size_settings(result):
        if section[name] == rows[0]:
            section[name] = rows[1]
    if "model_type" in settings and not declared_sizes(settings):
        result["vocab_size"] = rows[1]
    return result


def with_roles(settings: Settings, ids: Mapping[str, int]) -> Settings:
    """Set the id of each role. Generation still stops at the ids at which it did."""
    result = dict(settings)
    for role, rank in ids.items():
        old = settings.get(name := f"{role}_token_id")
        ends = (old if isinstance(old, list) else [old]) if role == "eos" else []
        others = [each for each in ends if each not in (None, rank)]
        result[name] = [rank, *others] if others else rank
    return result


def declared_sizes(config: Settings) -> list[int]:
    return [section[name] for section, name in _size_settings(config)]


def other_sizes(config: Settings) -> set[int]:
    """The model's other dimensions, which may happen to equal the vocabulary's."""
    return {
        value
        for section in _sections(config)
        for name, value in section.items()
        if type(value) is int and not name.endswith("vocab_size") and not _NEEDED.fullmatch(name)
    }


def is_tied(config: Settings) -> bool:
    """Whether the input embeddings also serve as the output's, which is transformers' default."""
    return all(section.get("tie_word_embeddings", True) for section in _text_sections(config))


def parameters_per_id(config: Settings) -> int | None:
    names = ("word_embed_proj_dim", "hidden_size", "n_embd", "n_embed", "d_model")
    widths = (section.get(name) for section in _text_sections(config) for name in names)
    width = next((width for width in widths if type(width) is int and width > 0), None)
    return width and width * (1 if is_tied(config) else 2)


def _sections(settings: Settings) -> Iterator[Settings]:
    yield settings
    for value in settings.values():
        if isinstance(value, dict):
            yield from _sections(value)


def _text_sections(config: Settings) -> list[Settings]:
    """A model that also sees or hears keeps its language model's settings apart."""
    inner = config.get("text_config")
    return [inner, config] if isinstance(inner, dict) else [config]


def _size_settings(settings: Settings) -> Iterator[tuple[Settings, str]]:
    for section in _sections(settings):
        for name, value in section.items():
            if name.endswith("vocab_size") and type(value) is int:
                yield section, name


def _rewritten(
    settings: Settings, move: Callable[[str, int], int], new_ids: Mapping[int, int]
) -> Settings:
    """A copy with `move` applied to the needed ids, and `new_ids` to those that may be dropped."""

    def needed(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [needed(name, each) for each in value]
        if isinstance(value, dict):
            return {key: needed(name, each) for key, each in value.items()}
        return move(name, value) if type(value) is int and value >= 0 else value

    def optional(value: Any) -> Any:
        """An id or a sequence of them, or None if one is gone."""
        if not isinstance(value, list):
            return new_ids.get(value) if type(value) is int else value
        moved = list(map(optional, value))
        return None if None in moved else moved

    def rewrite(name: str, value: Any) -> Any:
        if _NEEDED.fullmatch(name):
            return needed(name, value)
        if isinstance(value, dict):
            return _rewritten(value, move, new_ids)
        if not isinstance(value, list):
            return value
        if name in _AVOIDED:  # transformers rejects an empty list of bad words
            return [each for each in map(optional, value) if each is not None] or None
        pairs = [each for each in value if isinstance(each, list) and len(each) == 2]
        if name == "forced_decoder_ids":
            return [[position, needed(name, token)] for position, token in pairs]
        if name == "sequence_bias":
            return [[moved, bias] for ids, bias in pairs if (moved := optional(ids))] or None
        return value

    return {name: rewrite(name, value) for name, value in settings.items()}
