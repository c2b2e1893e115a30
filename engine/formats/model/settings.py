"""Finds and updates the token ids and vocabulary sizes in a model's JSON files."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from toktui.engine.formats.model.model_types import DEFAULT_IDS
from toktui.engine.formats.parsing import DamagedError, read_json
from toktui.engine.hub import model_files

Json = dict[str, Any]

# The name of a setting that holds token ids in any file.
_SURELY_IDS = re.compile(r"(.+_)?token_(ids?|index|offset)")
# In the files that configure the model, most settings that end in "id" hold token ids too.
_LIKELY_IDS = re.compile(rf"{_SURELY_IDS.pattern}|.+_ids?|(bos|eos|pad|unk|mask)_index")
# These names end in "id" too, but number something else, or the tokens of an audio codec.
_NOT_TOKEN_IDS = re.compile(
    r"(.+_)?(layer|hook|expert|speaker|prompt|label|class|position|type|device|gpu|run|job)_ids?"
    r"|(lang|task)_id|(.+_)?(codec|codebook|audio_stream|t2u)_.+"
)
# Settings that list ids, or sequences of ids, which must not be generated. An entry with a pruned
# token can simply be dropped.
_AVOIDED = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids")
# The entries of a `vocabulary_map` that a model looks up: control tokens, and parts of images.
_LOOKED_UP_TOKEN = re.compile(r"<.+>|IMGIMG.+")

_VOCABULARY_SIZE = re.compile(
    r"(.+_)?vocab_size(_per_layer_input)?|n_vocab|embedding_size|num_embeddings"
)
_OTHER_QUANTITY = re.compile(
    r"(^|_)(size|sizes|len|length|dim|max|min|num|n|window|ctx|context|positions|theta|base|steps"
    r"|rate|samples|seed|version|grid|edge|pixels)(_|$)"
)
_TEXT_SECTIONS = ("text_config", "llm_config", "language_config", "thinker_config")


def model_folder(tokenizer: Path) -> Path | None:
    """The folder of the model that a tokenizer's file or folder belongs to, if any."""
    folder = tokenizer if tokenizer.is_dir() else tokenizer.parent
    main_files = (names[0] for names in model_files.VOCABULARIES)
    is_its_own = tokenizer.is_dir() or tokenizer.name in main_files
    return folder if is_its_own and (folder / model_files.CONFIG).is_file() else None


def read_settings(folder: Path) -> dict[str, Json]:
    """The files that configure the model in this folder, by name."""
    paths = sorted(path for path in folder.iterdir() if model_files.is_model_settings(path.name))
    files = {path.name: read_json(path) for path in paths if path.is_file()}
    for section in sections(files.get(model_files.CONFIG, {})):
        _add_default_ids(section)
    return files


def configured_ids(folder: Path) -> set[int]:
    """The token ids that the settings in this folder require, so that pruning must keep them."""
    files = read_settings(folder)
    for path in folder.glob(model_files.MODULE_CONFIGS):
        with suppress(DamagedError):  # the export copies such a file as it is
            files[path.relative_to(folder).as_posix()] = read_json(path)
    return {rank for name, content in files.items() for rank in needed_ids(content, name)}


def _add_default_ids(section: Json) -> None:
    """Fill in the ids that the file leaves to their defaults, so that they can be renumbered."""
    for name, default in DEFAULT_IDS.get(str(section.get("model_type")), {}).items():
        if name.replace("_index", "_id") not in section:  # transformers takes either spelling
            section.setdefault(name, default)


def sections(settings: Json) -> Iterator[Json]:
    """The settings, and every JSON object nested in them."""
    yield settings
    for value in settings.values():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict):
                yield from sections(each)


def text_sections(config: Json) -> list[Json]:
    """The sections from the top of `config.json` down to the one for the language model.

    A model that also sees or hears keeps its language model's settings in a section of their own.
    """
    names = _TEXT_SECTIONS if "vocab_size" in config else (*_TEXT_SECTIONS, "decoder")
    inner = next((config[name] for name in names if isinstance(config.get(name), dict)), None)
    return [config] if inner is None else [config, *text_sections(inner)]


def declared_rows(config: Json) -> set[int]:
    """The numbers of rows that the language model's embeddings may have. Empty if none is given."""
    text = text_sections(config)[-1]
    if type(text.get("vocab_size")) is not int:
        return set()
    return {value for name, value in text.items() if _is_vocabulary_size(name, value)}


def other_sizes(config: Json) -> Iterator[tuple[str, int]]:
    """The name and value of each integer setting that is neither a token id nor a vocabulary size.

    One of these may equal the vocabulary's size by chance.
    """
    for section in sections(config):
        for name, value in section.items():
            is_about_tokens = _VOCABULARY_SIZE.fullmatch(name) or _LIKELY_IDS.fullmatch(name)
            if type(value) is int and not is_about_tokens:
                yield name, value


def is_tied(config: Json) -> bool:
    """Whether the input embeddings also serve as the output's, which is transformers' default."""
    return all(section.get("tie_word_embeddings", True) for section in text_sections(config))


def parameters_per_id(config: Json) -> int | None:
    """How many parameters each token adds to the model. None if `config` gives no width."""
    chain = text_sections(config)[::-1]
    names = ("word_embed_proj_dim", "hidden_size", "n_embd", "n_embed", "d_model")
    widths = (section.get(name) for section in chain for name in names)
    width = next((width for width in widths if type(width) is int and width > 0), None)
    per_layer, layers = map(chain[0].get, ("hidden_size_per_layer_input", "num_hidden_layers"))
    extra = per_layer * layers if type(per_layer) is int and type(layers) is int else 0
    return width and width * (1 if is_tied(config) else 2) + extra


def needed_ids(settings: Json, file: str) -> dict[int, str]:
    """Each id that the model cannot do without, and the name of a setting that has it."""
    found: dict[int, str] = {}

    def record(name: str, old: int) -> int:
        found.setdefault(old, name)
        return old

    _rewritten(settings, file, record, {})
    return found


def renumbered(settings: Json, file: str, new_ids: Mapping[int, int]) -> Json:
    """A copy with each token id replaced by its new one."""
    return _rewritten(settings, file, lambda _, old: new_ids.get(old, old), new_ids)


def unexplained_numbers(settings: Json) -> Iterator[tuple[str, int]]:
    """Yield the integer settings whose names do not show whether they are token ids."""
    known = (_LIKELY_IDS, _NOT_TOKEN_IDS, _OTHER_QUANTITY)
    understood = (*_AVOIDED, "vocabulary_map", "label2id", "sequence_bias")
    for name, value in settings.items():
        if name in understood or any(pattern.search(name) for pattern in known):
            continue
        if type(value) is int:
            yield name, value
        elif isinstance(value, dict):
            yield from unexplained_numbers(value)
        elif isinstance(value, list):
            for each in value:
                yield from unexplained_numbers({name: each})


def set_sizes(config: Json, *, rows: tuple[int, int], ids: tuple[int, int]) -> None:
    """Update the sizes in `config.json`. `rows` and `ids` are each the old and the new number."""
    text = text_sections(config)[-1]
    is_declared = False
    for section in sections(config):
        for name, value in section.items():
            if not _is_vocabulary_size(name, value):
                continue
            if name.startswith("unpadded") or value == ids[0] != rows[0]:
                section[name] = ids[1]
            elif value == rows[0]:
                section[name], is_declared = rows[1], True
    # Where a size is omitted, transformers would use the old one as its default.
    if text is not config or not is_declared:
        text.setdefault("vocab_size", rows[1])


def with_roles(settings: Json, ids: Mapping[str, int]) -> Json:
    """Copy the settings with new `ids` for "bos", "eos" or "pad". Old eos ids stay in a list."""
    result = dict(settings)
    for role, rank in ids.items():
        old = settings.get(name := f"{role}_token_id")
        ends = (old if isinstance(old, list) else [old]) if role == "eos" else []
        others = [each for each in ends if each not in (None, rank)]
        result[name] = [rank, *others] if others else rank
    for name in _TEXT_SECTIONS:
        if isinstance(settings.get(name), dict):
            result[name] = with_roles(settings[name], ids)
    return result


def _is_vocabulary_size(name: str, value: object) -> bool:
    return type(value) is int and bool(_VOCABULARY_SIZE.fullmatch(name))


def _rewritten(
    settings: Json, file: str, move: Callable[[str, int], int], new_ids: Mapping[int, int]
) -> Json:
    """A copy of one file's settings with other token ids.

    `move` gives the new value of each id that the model needs. Any other id, such as one that
    generation only avoids, is looked up in `new_ids`, and is dropped if it is not there.
    """
    id_names = _LIKELY_IDS if model_files.is_model_settings(file) else _SURELY_IDS
    chain = text_sections(settings)
    size = chain[-1].get("vocab_size")

    def needed(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [needed(name, each) for each in value]
        if isinstance(value, dict):
            return {key: needed(name, each) for key, each in value.items()}
        return move(name, value) if type(value) is int and value >= 0 else value

    def optional(value: Any) -> Any:
        """The new id or sequence of ids, or None if one of them was pruned."""
        if not isinstance(value, list):
            return new_ids.get(value) if type(value) is int else value
        moved = list(map(optional, value))
        return None if None in moved else moved

    def by_token(name: str, ids: Json) -> Json:
        """Renumber a map from tokens to ids. If it has every token, pruned ones are dropped."""
        is_whole = type(size) is int and len(ids) > size / 2
        moved = {
            text: optional(old)
            if is_whole and not _LOOKED_UP_TOKEN.fullmatch(text)
            else needed(name, old)
            for text, old in ids.items()
        }
        return {text: new for text, new in moved.items() if new is not None}

    def section(values: Json) -> Json:
        is_text = any(values is each for each in chain)
        if not is_text and values.get("vocab_size") not in (None, size):
            return values  # its ids are those of another vocabulary, such as an audio codec's
        return {name: setting(name, value) for name, value in values.items()}

    def setting(name: str, value: Any) -> Any:
        if isinstance(value, list):
            pairs = [each for each in value if isinstance(each, list) and len(each) == 2]
            if name in _AVOIDED:  # transformers rejects an empty list of bad words
                return [each for each in map(optional, value) if each is not None] or None
            if name == "forced_decoder_ids":
                return [[position, needed(name, token)] for position, token in pairs]
            if name == "sequence_bias":
                return [[moved, bias] for ids, bias in pairs if (moved := optional(ids))] or None
        if id_names.fullmatch(name) and not _NOT_TOKEN_IDS.fullmatch(name):
            return needed(name, value)
        if isinstance(value, dict):
            return by_token(name, value) if name == "vocabulary_map" else section(value)
        return [setting(name, each) for each in value] if isinstance(value, list) else value

    return section(settings)
