"""Trying a written tokenizer in Hugging Face's libraries, and foreseeing where they will differ."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from toktui.engine.base.units import plural
from toktui.engine.formats import spelling
from toktui.engine.formats.base import MismatchError, Verification
from toktui.engine.formats.checks import compare_ids, installed_version, not_installed
from toktui.engine.formats.hf import classes, settings
from toktui.engine.formats.hf.writing import TOKENIZER_NAME, names_by_id
from toktui.engine.tokenizer import chat
from toktui.engine.tokenizer.library import INSTALL_HINT, Engine
from toktui.engine.tokenizer.vocabulary import Vocabulary

_LONGEST_TOKEN = 65_535
_PATTERN_OF_CLASS = {"Qwen2Tokenizer": "qwen2", "Qwen3_5Tokenizer": "qwen35"}


def verify(
    files: Sequence[Path],
    vocabulary: Vocabulary,
    texts: Sequence[str],
    *,
    in_transformers: bool = True,
) -> Verification:
    if not installed_version("tokenizers"):
        return not_installed("tokenizers", INSTALL_HINT)
    folder = next(file.parent for file in files if file.name == TOKENIZER_NAME)
    engine = Engine((folder / TOKENIZER_NAME).read_text(encoding="utf-8"))
    _check_added(engine, vocabulary)
    ids = compare_ids("tokenizers", engine.encode, vocabulary, texts)
    _check_decoding(engine, vocabulary, texts)
    written = settings.read(folder)
    _check_settings("its configuration", written.roles, written.chat_template, vocabulary)
    summary = ids.summary + " It decodes them alike." * ids.verified
    # Importing transformers takes seconds, which a tokenizer with nothing of a model's is spared.
    is_a_models = vocabulary.roles or vocabulary.chat_template or vocabulary.config.settings
    if in_transformers and is_a_models:
        summary += f" {_check_in_transformers(folder, vocabulary, texts)}"
    return Verification(ids.verified, summary)


def _check_added(engine: Engine, vocabulary: Vocabulary) -> None:
    theirs = {token.content: rank for rank, token in engine.added.items()}
    for rank, text in names_by_id(vocabulary).items():
        if theirs.get(text) != rank:
            raise MismatchError(f"tokenizers gives {text!r} the id {theirs.get(text)}, not {rank}")


def _check_decoding(engine: Engine, vocabulary: Vocabulary, texts: Sequence[str]) -> None:
    """Added tokens are left out, since the library's decoders garble some: see `warnings`."""
    added = set(vocabulary.named.values())
    for text in texts:
        ids = [rank for rank in vocabulary.encoder.encode(text) if rank not in added]
        ours, theirs = vocabulary.encoder.decode(ids).decode(errors="replace"), engine.decode(ids)
        if vocabulary.metaspace:  # whether the first space comes back is the decoder's choice
            ours, theirs = ours.lstrip(" "), theirs.lstrip(" ")
        if ours != theirs:
            raise MismatchError(f"tokenizers decodes the ids of {text[:60]!r} to {theirs[:60]!r}")


def _check_settings(who: str, roles: dict[str, Any], template: object, ours: Vocabulary) -> None:
    for role, text in settings.roles_of(ours).items():
        if roles.get(role) != text:
            raise MismatchError(f"{who} has {roles.get(role)!r} as {role}, not {text!r}")
    if template not in (settings.template_of(ours), ours.chat_template or chat.TEMPLATE):
        raise MismatchError(f"{who} has another chat template")


def _check_in_transformers(folder: Path, vocabulary: Vocabulary, texts: Sequence[str]) -> str:
    if not (version := installed_version("transformers")):
        return "Its roles and chat template read back, but transformers is not here to load them."
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # they would draw over the app
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
    roles = {role: getattr(theirs, f"{role}_token") for role in classes.ROLES}
    template = theirs.chat_template
    default = template.get("default") if isinstance(template, dict) else template
    _check_settings("transformers", roles, default, vocabulary)
    for role, text in vocabulary.roles.items():
        if (rank := theirs.convert_tokens_to_ids(text)) != vocabulary.named[text]:
            raise MismatchError(f"transformers gives {role} the id {rank}")
    if len(theirs) < vocabulary.size:
        raise MismatchError(f"transformers counts {len(theirs):,} ids, not {vocabulary.size:,}")
    summary = f"transformers {version} finds the same roles{' and chat template' * bool(default)}."
    options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
    encode = vocabulary.encoder.encode
    if differing := sum(theirs.encode(text, **options) != encode(text) for text in texts):
        summary += (
            f" But the model's class there, {type(theirs).__name__}, brings stages of its own, "
            f"which give other ids on {differing:,} of the texts."
        )
    return summary


def warnings(vocabulary: Vocabulary, folder: Path) -> Iterator[str]:
    if garbled := [text for text in vocabulary.named if _is_garbled(text, vocabulary)]:
        others = f" and {plural(len(garbled) - 1, 'other')}" if garbled[1:] else ""
        yield (
            f"tokenizers 0.2x decodes {garbled[0]!r}{others} wrongly, since it reads accented "
            "letters as bytes. The ids are right. ASCII names avoid it."
        )
    if (longest := max(map(len, vocabulary.ranks), default=0)) > _LONGEST_TOKEN:
        yield (
            f"A token has {longest:,} bytes, and tokenizers 1.x loads none over "
            f"{_LONGEST_TOKEN:,}. Use tokenizers 0.2x, or train on text without such runs."
        )
    kept = set(names_by_id(vocabulary).values())
    for text in (text for text in vocabulary.named if text not in kept):
        yield f"{text!r} is left out: its id has another name, and Hugging Face allows only one."
    yield from _rivals(vocabulary, folder)


def _is_garbled(text: str, vocabulary: Vocabulary) -> bool:
    with suppress(UnicodeEncodeError):
        return vocabulary.alphabet == "bytes" and spelling.to_bytes(text) != text.encode()
    return False


def _rivals(vocabulary: Vocabulary, folder: Path) -> Iterator[str]:
    """Files already in the folder that transformers will prefer to what is written."""
    for name in (settings.TEMPLATE_NAME, settings.ROLES_NAME, settings.ADDED_NAME):
        if (folder / name).exists():
            yield f"{folder / name} is from another tokenizer and overrides this one. Remove it."
    kind = str(settings.model_config(folder).get("model_type"))
    pattern = _PATTERN_OF_CLASS.get(classes.WHATEVER_IS_NAMED.get(kind, ""))
    if pattern and (vocabulary.pattern_name, vocabulary.normalization) != (pattern, "nfc"):
        yield (
            f"{folder / settings.MODEL_CONFIG_NAME} has the type {kind}, for which AutoTokenizer "
            "puts Qwen's own pattern and NFC in place of this tokenizer's, and gives other ids. "
            f"Load it with {classes.GENERIC}, or train with --pattern {pattern} "
            "--normalize nfc."
        )
