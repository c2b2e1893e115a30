"""Finds the model to adapt, and checks that the new tokenizer was made from the model's own.

The base is the original tokenizer from which this one was made by extending or pruning.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError, explain_os_error
from toktui.engine.base.files import user_path
from toktui.engine.formats import detection
from toktui.engine.formats.base import ExportSettings
from toktui.engine.formats.loader import LoaderContext
from toktui.engine.formats.model.settings import model_folder
from toktui.engine.hub import HUB_PREFIX, model_files
from toktui.engine.hub.models import HubModel
from toktui.engine.tokenizer.ancestry import base_of, fingerprint, spellings_by_id
from toktui.engine.tokenizer.vocabulary import Vocabulary

_REMEDY = "Give the model's folder, or hf:OWNER/NAME, as --model."


class NoModelError(UsageError):
    """The model to adapt was not found. The user can name it with `--model`."""

    def __init__(self, cause: str, hint: str = "") -> None:
        super().__init__(cause, _REMEDY + hint, "model")


@dataclass(frozen=True)
class OriginalModel:
    """The model to adapt. One on the hub and one in a folder look alike to the export."""

    name: str
    """A path or `hf:OWNER/NAME`, as the user gave it."""
    folder: Path
    sizes: dict[str, int | None]
    """Each file's size by its relative path. None marks what must not be read, such as a pipe."""
    hub: HubModel | None = None

    def fetch(self, names: Iterable[str], *, show_progress: bool = False) -> None:
        """Make sure that these files are in `folder`."""
        if self.hub:
            self.hub.fetch(names, show_progress=show_progress)

    def path(self, name: str) -> Path:
        self.fetch([name])
        return self.folder / name


def model_name(vocabulary: Vocabulary, chosen: ExportSettings) -> str:
    """The value of `--model`, or else the model that the base tokenizer came from."""
    if chosen.model is not None:
        return chosen.model
    source = lineage.source if (lineage := vocabulary.lineage) else ""
    if source.startswith(HUB_PREFIX):
        return source
    if Path(source).is_absolute() and (folder := model_folder(Path(source))):
        return str(folder)
    cause = f"There is no model with {source or 'the base'}, which this tokenizer came from."
    hint = " GPT-2's is hf:openai-community/gpt2." if source == "gpt2" else ""
    raise NoModelError(cause, hint)


def local_files(vocabulary: Vocabulary, chosen: ExportSettings) -> list[Path]:
    """The model's local folder and the entries in it, which no export may overwrite."""
    name = model_name(vocabulary, chosen)
    return [] if name.startswith(HUB_PREFIX) else [user_path(name), *user_path(name).glob("*")]


def open_model(name: str, context: Context) -> OriginalModel:
    """List the model's files. For a model on the hub, this fetches its tokenizer and settings."""
    if name.startswith(HUB_PREFIX):
        hub = HubModel(name, context)
        hub.fetch_tokenizer()
        model = OriginalModel(name, hub.folder, dict(hub.sizes), hub)
    elif name and user_path(name).is_dir():
        model = local_model(user_path(name), name)
    else:
        raise NoModelError(f"There is no model's folder at {name!r}.")
    if model_files.CONFIG not in model.sizes:
        raise NoModelError(f"{name} has no {model_files.CONFIG}.")
    return model


def local_model(folder: Path, name: str) -> OriginalModel:
    """List a folder's files. Hidden and linked folders get a final slash, and are not entered."""

    def fail(error: OSError) -> None:
        raise explain_os_error(error, "read", error.filename) from error

    sizes: dict[str, int | None] = {}
    for parent, folders, files in os.walk(folder, onerror=fail):
        for path in [Path(parent, each) for each in folders]:
            if path.name.startswith(".") or path.is_symlink():
                folders.remove(path.name)
                sizes[f"{path.relative_to(folder).as_posix()}/"] = None
        for path in (Path(parent, each) for each in files):
            size = path.stat().st_size if path.is_file() else None
            sizes[path.relative_to(folder).as_posix()] = size
    return OriginalModel(name, folder, sizes)


def read_tokenizer(folder: Path, like: Vocabulary, context: Context) -> Vocabulary:
    return detection.read(folder, LoaderContext(context.muted(), lambda *_: like.pattern))


def check_ancestor(theirs: Vocabulary, ours: Vocabulary, name: str) -> None:
    """Raise unless the model's tokenizer, `theirs`, is one that `ours` was made from."""
    lineage = ours.lineage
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
    """Copy the model's tokenizer settings from `theirs` to `ours`, unless `ours` has its own.

    These include the post-processor, the chat template, and which tokens are bos, eos and pad.
    """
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
