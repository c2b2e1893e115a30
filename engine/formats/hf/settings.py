"""`tokenizer_config.json` and its companions: roles, chat template and transformers' options."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.base import DamagedError, id_table, is_text, read_json, read_text
from toktui.engine.tokenizer import chat
from toktui.engine.tokenizer.vocabulary import Vocabulary

CONFIG_NAME = "tokenizer_config.json"
TEMPLATE_NAME = "chat_template.jinja"
ROLES_NAME = "special_tokens_map.json"
ADDED_NAME = "added_tokens.json"
MODEL_CONFIG_NAME = "config.json"
FILE_NAMES = (CONFIG_NAME, TEMPLATE_NAME, ROLES_NAME, ADDED_NAME, MODEL_CONFIG_NAME)

GENERIC_CLASS = "PreTrainedTokenizerFast"
"""The one class that takes `tokenizer.json` as it is. The others bring stages of their own."""
ROLES = ("bos", "eos", "pad", "unk", "sep", "cls", "mask")

_TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")
_TRAINED_SETTINGS = {
    "tokenizer_class": GENERIC_CLASS,
    "clean_up_tokenization_spaces": False,
    "model_input_names": ["input_ids", "attention_mask"],
}

# An export has no config.json, so it must name the class that transformers picks by model type.
_CLASS_IF_UNNAMED = {
    **dict.fromkeys(("gpt2", "gpt_neo", "gptj", "opt", "phi", "starcoder2"), "GPT2Tokenizer"),
    **dict.fromkeys(("gpt_neox", "olmo"), "GPTNeoXTokenizer"),
    **dict.fromkeys(("roberta", "bart"), "RobertaTokenizer"),
    **dict.fromkeys(("bert", "distilbert"), "BertTokenizer"),
    **dict.fromkeys(("qwen3", "qwen2_moe", "qwen3_moe"), "Qwen2Tokenizer"),
    "whisper": "WhisperTokenizer",
    "t5": "T5Tokenizer",
    "xlm-roberta": "XLMRobertaTokenizer",
}
CLASS_WHATEVER_IS_NAMED = {
    **dict.fromkeys(("phi3", "phi3_v", "phimoe", "mistral", "olmo2", "gpt_bigcode"), GENERIC_CLASS),
    **dict.fromkeys(("qwen3_5", "qwen3_5_moe"), "Qwen3_5Tokenizer"),
    "qwen2": "Qwen2Tokenizer",
}

_END = "<|endoftext|>"
_ROBERTA = ("<s>", "</s>", "<pad>", "<unk>", "</s>", "<s>", "<mask>")
_CLASS_ROLES: dict[str, dict[str, str]] = {
    "GPT2Tokenizer": {"bos": _END, "eos": _END, "unk": _END},
    "Qwen2Tokenizer": {"eos": _END, "pad": _END, "unk": _END},
    "RobertaTokenizer": dict(zip(ROLES, _ROBERTA, strict=True)),
    "BartTokenizer": dict(zip(ROLES, _ROBERTA, strict=True)),
    "BertTokenizer": {role: f"[{role.upper()}]" for role in ROLES[2:]},
}


@dataclass(frozen=True)
class Settings:
    """What the files beside a tokenizer say. All of it is empty where there are none."""

    values: dict[str, Any] = field(default_factory=dict)
    added_tokens: list[Any] = field(default_factory=list)
    """In the form of `tokenizer.json`'s."""
    chat_template: str | None = None

    @property
    def class_name(self) -> str:
        return str(self.values.get("tokenizer_class") or "").removesuffix("Fast")

    @property
    def roles(self) -> dict[str, str]:
        return roles_in(self.values)

    @property
    def special_texts(self) -> list[str]:
        """The tokens that transformers makes special, and adds if the tokenizer lacks them."""
        return list(dict.fromkeys((*self.roles.values(), *_named_tokens(self.values))))


def read(folder: Path) -> Settings:
    values = read_json(config) if (config := folder / CONFIG_NAME).exists() else {}
    by_id = values.pop("added_tokens_decoder", None)
    if by_id is None and (folder / ROLES_NAME).exists():  # as in transformers, for older models
        values |= read_json(folder / ROLES_NAME)
    _choose_class(values, model_type(folder))
    template = _pop_template(values, folder)
    if by_id is None and (older := folder / ADDED_NAME).exists():
        specials = Settings(values).special_texts
        by_id = {
            rank: {"content": text, "special": text in specials, "normalized": text not in specials}
            for text, rank in id_table(read_json(older), "it", older).items()
        }
    try:
        added = [{**token, "id": int(rank)} for rank, token in (by_id or {}).items()]
    except (AttributeError, TypeError, ValueError) as error:
        raise DamagedError(config, '"added_tokens_decoder" does not map ids to tokens') from error
    return Settings(values, added, template)


def model_type(folder: Path) -> str:
    """A `config.json` may be any program's, so one that makes no sense is passed over."""
    with suppress(ToktuiError):
        return str(read_json(folder / MODEL_CONFIG_NAME).get("model_type", ""))
    return ""


def _choose_class(values: dict[str, Any], kind: str) -> None:
    chosen = CLASS_WHATEVER_IS_NAMED.get(kind) or values.get("tokenizer_class")
    if values.pop("auto_map", None):  # it names the model's own code, which is not carried along
        chosen = GENERIC_CLASS
    if chosen := chosen or _CLASS_IF_UNNAMED.get(kind):
        values["tokenizer_class"] = chosen


def _pop_template(values: dict[str, Any], folder: Path) -> str | None:
    """The default template. Any others stay in `values`, as a list."""
    stored = values.pop("chat_template", None) or []
    try:
        named = [{"name": "default", "template": stored}] if isinstance(stored, str) else stored
        templates = {each["name"]: each["template"] for each in named}
    except (KeyError, TypeError):
        templates = {"default": None}
    if not all(map(is_text, templates.values())):
        raise DamagedError(folder / CONFIG_NAME, '"chat_template" is not a template')
    files = {file.stem: file for file in sorted(folder.glob("additional_chat_templates/*.jinja"))}
    if (folder / TEMPLATE_NAME).exists():
        files["default"] = folder / TEMPLATE_NAME
    templates = {name: read_text(file) for name, file in files.items()} or templates
    default = templates.pop("default", None)
    if templates:
        values["chat_template"] = [{"name": n, "template": text} for n, text in templates.items()]
    return default or None


def _content(token: object) -> str | None:
    """A token is given as its text, or as an object with its text and flags."""
    text = token.get("content") if isinstance(token, dict) else token
    return str(text) if is_text(text) else None


def roles_in(values: Mapping[str, Any]) -> dict[str, str]:
    usual = _CLASS_ROLES.get(str(values.get("tokenizer_class")).removesuffix("Fast"), {})
    texts = {role: _content(values.get(f"{role}_token", usual.get(role))) for role in ROLES}
    return {role: text for role, text in texts.items() if text}


def _named_tokens(values: Mapping[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        if key in _TOKEN_LISTS and isinstance(value, list | dict):
            yield from filter(None, map(_content, value.values() if type(value) is dict else value))
        elif key.endswith("_token") and (text := _content(value)):
            yield text


def roles_of(vocabulary: Vocabulary) -> dict[str, str]:
    """A model's files are written back as they were. Other tokenizers also get the usual roles."""
    config = vocabulary.config
    if config.settings or vocabulary.library_json or (config.components and vocabulary.stages):
        return dict(vocabulary.roles)
    return with_usual_roles(vocabulary)


def with_usual_roles(vocabulary: Vocabulary) -> dict[str, str]:
    """Where no token was given a role, a special with a usual name for it gets it."""
    texts = {rank: text for text, rank in reversed(vocabulary.named.items())}
    found = {role: vocabulary.find_special(role) for role in ("bos", "eos", "pad")}
    return {role: texts[i] for role, i in found.items() if i is not None} | dict(vocabulary.roles)


def template_of(vocabulary: Vocabulary) -> str | None:
    return vocabulary.chat_template or (chat.TEMPLATE if chat.can_chat(vocabulary) else None)


def write(
    vocabulary: Vocabulary, added_tokens: list[dict[str, Any]], *, generic: bool
) -> dict[str, Any]:
    """`generic`: the model's own class would put other stages in place of the tokenizer's."""
    values: dict[str, Any] = dict(vocabulary.config.settings or _TRAINED_SETTINGS)
    if generic or not values.get("tokenizer_class"):
        values["tokenizer_class"] = GENERIC_CLASS
    stated = roles_in(values)
    values |= {f"{r}_token": t for r, t in roles_of(vocabulary).items() if stated.get(r) != t}
    for key in _TOKEN_LISTS:  # transformers would add again any that pruning removed
        if isinstance(values.get(key), list):
            values[key] = [token for token in values[key] if _content(token) in vocabulary.named]
    if template := template_of(vocabulary):
        others = values.get("chat_template")
        named = others and [{"name": "default", "template": template}, *others]
        values["chat_template"] = named or template
    if vocabulary.config.settings:
        values["added_tokens_decoder"] = {
            str(token["id"]): {key: value for key, value in token.items() if key != "id"}
            for token in added_tokens
        }
    return values
