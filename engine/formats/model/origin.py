"""Finding the base model, and making sure that its tokenizer is an ancestor of this one."""

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.files import user_path
from toktui.engine.formats import detection
from toktui.engine.formats.base import ExportSettings
from toktui.engine.formats.loader import Reading
from toktui.engine.formats.model.settings import CONFIG_FILE, model_folder
from toktui.engine.hub import HUB_PREFIX, models
from toktui.engine.tokenizer.ancestry import base_of, fingerprint, lineage_of, spellings_by_id
from toktui.engine.tokenizer.vocabulary import Vocabulary

_REMEDY = "Give the model's folder, or hf:OWNER/NAME, as --model."


def model_name(vocabulary: Vocabulary, chosen: ExportSettings) -> str:
    """`--model`, or else where the base tokenizer came from."""
    if chosen.model is not None:
        return chosen.model
    source = lineage.source if (lineage := lineage_of(vocabulary)) else ""
    if source.startswith(HUB_PREFIX):
        return source
    if Path(source).is_absolute() and (folder := model_folder(Path(source))):
        return str(folder)
    cause = f"There is no model with {source or 'the base'}, which this tokenizer came from."
    hint = " GPT-2's is hf:openai-community/gpt2." if source == "gpt2" else ""
    raise UsageError(cause, _REMEDY + hint, "model")


def local_files(vocabulary: Vocabulary, chosen: ExportSettings) -> list[Path]:
    name = model_name(vocabulary, chosen)
    return [] if name.startswith(HUB_PREFIX) else [user_path(name), *user_path(name).glob("*")]


def find_folder(name: str, context: Context) -> Path:
    """For a model on the hub, this fetches all but the weights."""
    folder = models.fetch_tokenizer(name, context) if name.startswith(HUB_PREFIX) else None
    folder = folder or user_path(name)
    if not name or not folder.is_dir():
        raise ToktuiError(f"There is no model's folder at {name!r}.", _REMEDY)
    if not (folder / CONFIG_FILE).is_file():
        raise ToktuiError(f"{name} has no {CONFIG_FILE}.", _REMEDY)
    return folder


def read_tokenizer(folder: Path, like: Vocabulary, context: Context) -> Vocabulary:
    return detection.read(folder, Reading(context.muted(), lambda *_: like.pattern))


def check_ancestor(theirs: Vocabulary, ours: Vocabulary, name: str) -> None:
    """The model may have the base's tokenizer, or that of a later step of the chain."""
    lineage = lineage_of(ours)
    assert lineage
    if fingerprint(theirs) in lineage.between:
        return
    pairs = zip_longest(spellings_by_id(theirs), spellings_by_id(base_of(ours, lineage)))
    for rank, (their_token, base_token) in enumerate(pairs):
        if their_token != base_token:
            raise ToktuiError(
                f"The tokenizer of {name} is not this one's base, {lineage.source or 'unnamed'}: "
                f"id {rank} is {_words(their_token)} there, and {_words(base_token)} in the base.",
                f"Give the base's own model as --model, or extend or prune {name} itself.",
            )


def with_settings_of(theirs: Vocabulary, ours: Vocabulary) -> Vocabulary:
    """A base that was a bare vocabulary takes the model's roles, template and post-processor."""
    if ours.config.settings:
        return ours
    return replace(
        ours,
        config=theirs.config,
        roles={**theirs.roles, **ours.roles},
        chat_template=ours.chat_template or theirs.chat_template,
    )


def _words(token: bytes | None) -> str:
    return "unused" if token is None else repr(token.decode(errors="backslashreplace")[:40])
