"""Reads and writes `tokenizer_config.json`, and reads the files that transformers uses with it.

These hold the chat templates, transformers' options, and the roles. A role is the job that a
special token has for a model, such as bos, eos or pad.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.hf import classes, processors
from toktui.engine.formats.hf.classes import ROLES
from toktui.engine.formats.parsing import DamagedError, id_table, is_text, read_json, read_text
from toktui.engine.hub import model_files
from toktui.engine.tokenizer import chat
from toktui.engine.tokenizer.vocabulary import ModelConfig, Vocabulary

CONFIG_NAME = model_files.TOKENIZER_CONFIG
FILE_NAMES = model_files.BESIDE_TOKENIZER

_TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")
_TRAINED_SETTINGS = {"clean_up_tokenization_spaces": False}
_NANOCHAT_BOS = chat.NANOCHAT_SPECIALS[0]
_TEMPLATE_WITH_ANY_BOS = chat.TEMPLATE.replace(f"'{_NANOCHAT_BOS}'", "bos_token")


@dataclass(frozen=True)
class TokenizerSettings:
    """The content of `tokenizer_config.json` and the related files. Empty if there are none."""

    values: dict[str, Any] = field(default_factory=dict)
    added_tokens: list[Any] = field(default_factory=list)
    """The added tokens, in the form that `tokenizer.json` gives its own."""
    chat_template: str | None = None

    @property
    def class_name(self) -> str:
        return classes.name_in(self.values)

    @property
    def roles(self) -> dict[str, str]:
        return roles_in(self.values)

    @property
    def special_texts(self) -> list[str]:
        """The tokens that transformers makes special, and adds if the tokenizer lacks them."""
        return list(dict.fromkeys((*self.roles.values(), *_named_tokens(self.values))))


def read(folder: Path, *, is_byte_level: bool = False) -> TokenizerSettings:
    """Read the configuration in a folder. `is_byte_level` can decide the tokenizer's class."""
    values = read_json(config) if (config := folder / CONFIG_NAME).exists() else {}
    by_id = values.pop("added_tokens_decoder", None)
    # Like transformers, read this older file only if the configuration lists no added tokens.
    if by_id is None and (folder / model_files.SPECIAL_TOKENS).exists():
        values |= read_json(folder / model_files.SPECIAL_TOKENS)
    values = classes.as_loaded(values, model_config(folder), is_byte_level=is_byte_level)
    template = _pop_template(values, folder)
    if by_id is None and (older := folder / model_files.ADDED_TOKENS).exists():
        specials = TokenizerSettings(values).special_texts
        by_id = {
            rank: {"content": text, "special": text in specials, "normalized": text not in specials}
            for text, rank in id_table(read_json(older), "it", older).items()
        }
    try:
        added = [{**token, "id": int(rank)} for rank, token in (by_id or {}).items()]
    except (AttributeError, TypeError, ValueError) as error:
        raise DamagedError(config, '"added_tokens_decoder" does not map ids to tokens') from error
    return TokenizerSettings(without_paths(values), added, template)


def configure(
    vocabulary: Vocabulary,
    settings: TokenizerSettings,
    roles: Mapping[str, str],
    adds: Collection[str] = (),
) -> Vocabulary:
    """Set the roles, template and post-processor of a tokenizer that has no `tokenizer.json`.

    `adds` has "bos" or "eos" if the model expects that token around each text.
    """
    roles = {role: text for role, text in roles.items() if text in vocabulary.named}
    bos, eos = (roles.get(role) if role in adds else None for role in ("bos", "eos"))
    processor = processors.template(bos, eos)
    config = ModelConfig(
        components={"post_processor": processor} if processor else {},
        settings=settings.values,
        token_texts=tuple(dict.fromkeys((*roles.values(), *settings.special_texts))),
    )
    return replace(vocabulary, roles=roles, chat_template=settings.chat_template, config=config)


def overriding_files(folder: Path) -> list[Path]:
    """The files in a folder that transformers reads beside, or before, `tokenizer_config.json`."""
    named = (folder / name for name in FILE_NAMES if name != CONFIG_NAME)
    return list(filter(Path.is_file, (*named, *folder.glob(model_files.NAMED_TEMPLATES))))


def model_config(folder: Path) -> dict[str, Any]:
    """The folder's `config.json`. An unreadable one is ignored, as it may be another program's."""
    with suppress(ToktuiError):
        return read_json(folder / model_files.CONFIG)
    return {}


def without_paths(values: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the local paths that transformers saves, so that no export reveals them."""
    return {
        key: value
        for key, value in values.items()
        if not (isinstance(value, str) and key.endswith(("name_or_path", "_file", "cache_dir")))
    }


def _pop_template(values: dict[str, Any], folder: Path) -> str | None:
    """Remove the default template from `values` and return it. Any others stay, as a list."""
    stored = values.pop("chat_template", None) or []
    try:
        named = [{"name": "default", "template": stored}] if isinstance(stored, str) else stored
        templates = {each["name"]: each["template"] for each in named}
    except (KeyError, TypeError):
        templates = {"default": None}
    if not all(map(is_text, templates.values())):
        raise DamagedError(folder / CONFIG_NAME, '"chat_template" is not a template')
    files = {file.stem: file for file in sorted(folder.glob(model_files.NAMED_TEMPLATES))}
    if (folder / model_files.TEMPLATE).exists():
        files["default"] = folder / model_files.TEMPLATE
    templates = {name: read_text(file) for name, file in files.items()} or templates
    default = templates.pop("default", None)
    if templates:
        values["chat_template"] = [{"name": n, "template": text} for n, text in templates.items()]
    return chat.TEMPLATE if default == _TEMPLATE_WITH_ANY_BOS else default or None


def _content(token: object) -> str | None:
    """The text of a token, which is given either as a string or as an object with flags."""
    text = token.get("content") if isinstance(token, dict) else token
    return str(text) if is_text(text) else None


def roles_in(values: Mapping[str, Any]) -> dict[str, str]:
    usual = classes.default_roles(values)
    texts = {role: _content(values.get(f"{role}_token", usual.get(role))) for role in ROLES}
    return {role: text for role, text in texts.items() if text}


def _named_tokens(values: Mapping[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        if key in _TOKEN_LISTS and isinstance(value, list | dict):
            yield from filter(None, map(_content, value.values() if type(value) is dict else value))
        elif key.endswith("_token") and (text := _content(value)):
            yield text


def roles_of(vocabulary: Vocabulary) -> dict[str, str]:
    """The token to write for each role.

    A tokenizer that came with a model's configuration, or from a `tokenizer.json` that tiktoken
    could not hold, keeps exactly its own roles. For any other, missing roles are guessed from the
    names of its special tokens.
    """
    config = vocabulary.config
    is_from_hf = "model" in config.components or vocabulary.model.tokenizer_json
    if config.settings or (is_from_hf and not vocabulary.is_plain):
        return dict(vocabulary.roles)
    return with_usual_roles(vocabulary)


def with_usual_roles(vocabulary: Vocabulary) -> dict[str, str]:
    """The tokenizer's roles, with a missing bos, eos or pad guessed from special tokens' names."""
    texts = {rank: text for text, rank in reversed(vocabulary.named.items())}
    found = {role: vocabulary.find_special(role) for role in ("bos", "eos", "pad")}
    return {role: texts[i] for role, i in found.items() if i is not None} | dict(vocabulary.roles)


def layout_of(vocabulary: Vocabulary) -> str | None:
    """The tokenizer's chat template, or else nanochat's if it has the special tokens for that."""
    return vocabulary.chat_template or (chat.TEMPLATE if chat.can_chat(vocabulary) else None)


def template_of(vocabulary: Vocabulary) -> str | None:
    """The default chat template to write. nanochat's is adapted to the tokenizer's own bos."""
    template = layout_of(vocabulary)
    if template == chat.TEMPLATE and vocabulary.roles.get("bos", _NANOCHAT_BOS) != _NANOCHAT_BOS:
        return _TEMPLATE_WITH_ANY_BOS
    return template


def named_templates(vocabulary: Vocabulary) -> dict[str, str]:
    """Every template by its name, "default" among them."""
    others = vocabulary.config.settings.get("chat_template") or ()
    named = {"default": template_of(vocabulary)} | {t["name"]: t["template"] for t in others}
    return {name: template for name, template in named.items() if template}


def processor_of(vocabulary: Vocabulary) -> Any:
    """The post-processor with the current bos and eos. The caller must update the ids in it."""
    if vocabulary.model.tokenizer_json:
        return json.loads(vocabulary.model.tokenizer_json).get("post_processor")
    config = vocabulary.config
    processor = config.components.get("post_processor")
    return processors.with_roles(processor, roles_in(config.settings), vocabulary.roles)


def write(
    vocabulary: Vocabulary, added_tokens: list[dict[str, Any]], *, generic: bool
) -> dict[str, Any]:
    """Build the content of `tokenizer_config.json`.

    With `generic`, it names PreTrainedTokenizerFast as the class. That is needed if the model's own
    class would replace the tokenizer's normaliser or pre-tokenizer.
    """
    values = classes.without_sentencepiece(
        vocabulary.config.settings or _TRAINED_SETTINGS,
        adds_space=vocabulary.stages.prefix_space != "never",
    )
    if generic or classes.is_generic(values):
        values = classes.as_generic(values)
    stated, roles = roles_in(values), roles_of(vocabulary)
    values |= {f"{role}_token": text for role, text in roles.items() if stated.get(role) != text}
    if not (vocabulary.model.tokenizer_json or classes.is_like_llama(values)):
        values = _adding_flags(vocabulary, roles) | values
    for key in _TOKEN_LISTS:  # transformers would add again any that pruning removed
        if isinstance(values.get(key), list):
            values[key] = [token for token in values[key] if _content(token) in vocabulary.named]
    if (templates := named_templates(vocabulary)).keys() == {"default"}:
        values["chat_template"] = templates["default"]
    elif templates:
        values["chat_template"] = [{"name": n, "template": text} for n, text in templates.items()]
    if vocabulary.config.settings:
        values["added_tokens_decoder"] = {
            str(token["id"]): {key: value for key, value in token.items() if key != "id"}
            for token in added_tokens
        }
    return values


def _adding_flags(vocabulary: Vocabulary, roles: Mapping[str, str]) -> dict[str, bool]:
    """Choose `add_bos_token` and `add_eos_token`. Without them llama.cpp may add a wrong bos."""
    sides = zip(("bos", "eos"), processors.wrapping(processor_of(vocabulary)), strict=True)
    return {
        f"add_{role}_token": bool(side) for role, side in sides if side in ((), (roles.get(role),))
    }
