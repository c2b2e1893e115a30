"""Finds and loads the tokenizer that a user names.

TOKENIZER is the argument by which a user names a tokenizer: a path, a run's name, a built-in name
such as gpt2, or `hf:OWNER/NAME`. The built-in names are OpenAI's tokenizers, called baselines. A
run is the saved result of one training or pruning.
"""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, UsageError
from toktui.engine.base.files import user_path
from toktui.engine.formats import detection
from toktui.engine.formats.base import missing_bytes
from toktui.engine.formats.loader import LoaderContext
from toktui.engine.hub import BASELINES, HUB_PREFIX
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.paths import LATEST, RUN_FILE, TOKENIZER_FILE, find_run_path
from toktui.engine.tokenizer.patterns import resolve_pattern
from toktui.engine.tokenizer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from toktui.engine.runs.run import Run

_ALIASES = {"cl100k": "gpt4"}


def find_tokenizer(spec: str, context: Context, *, is_stored: bool = False) -> Path | None:
    """Return the file or folder that a TOKENIZER names, or None for a baseline, which has neither.

    A path wins over a name. A model on the hub is fetched, unless the context is offline.
    `is_stored` says that toktui saved `spec` earlier. It saves paths as absolute, so anything
    else is then taken as a name, even if the current folder has a file of that name.
    """
    given = user_path(spec)
    # `Path.exists` would raise for a name that is too long.
    if spec and os.path.exists(given) and (given.is_absolute() or not is_stored):  # noqa: PTH110
        return given
    if _is_baseline(spec):
        return None
    if spec.startswith(HUB_PREFIX):
        from toktui.engine.hub import models

        return models.fetch_tokenizer(spec, context, detection.start_reader)
    if folder := find_run_path(spec):
        return folder
    if spec == LATEST:
        raise ToktuiError("There is no run yet.", "Make one with `toktui train`.")
    raise ToktuiError(
        f"There is no file, folder or run named {spec!r}.",
        "Give a path, a name from `toktui runs`, gpt2, gpt4, o200k or hf:OWNER/NAME.",
    )


def load_tokenizer(
    spec: str | os.PathLike[str] | Loaded = LATEST,
    context: Context | None = None,
    *,
    pattern: str | None = None,
    decode_only: bool = False,
    stages_only: bool = False,
) -> Loaded:
    """Load a TOKENIZER, unless it is loaded already.

    `pattern` is the split pattern for a format that stores none. With `decode_only` no pattern is
    needed, and warnings about encoding are left out. `stages_only` also leaves them out: it is for
    `--like`, which takes the tokenizer's split but not its tokens. Warnings and notes are added
    both to the result and to the context.
    """
    context = context or Context()
    regex = None if pattern is None else resolve_pattern(pattern)
    if isinstance(spec, Loaded):
        _warn_if_pattern_is_unused(regex, spec.vocabulary, spec.label, context)
        return spec
    spec = os.fspath(spec)
    own = context.muted()  # collects only this tokenizer's notices
    path = find_tokenizer(spec, context)
    label = path.name if path and spec == LATEST else spec
    if path is None:
        from toktui.engine.hub import baselines

        vocabulary = baselines.load(_ALIASES.get(spec, spec), context)
    else:
        if _hidden_run(spec, path) or _is_baseline(spec):
            own.note(f"Using the path ./{spec}, not the tokenizer of that name.")
        vocabulary = _read(
            spec, path, LoaderContext(own, partial(_pattern_for, spec, regex, decode_only))
        )
    if not stages_only:
        _warn_if_pattern_is_unused(regex, vocabulary, label, own)
    if not (decode_only or stages_only):
        _warn_of_missing_bytes(vocabulary, label, own)
    run = _run_of(path, own) if path else None
    if run and vocabulary.lineage:  # only the run knows its base's path
        vocabulary = run.vocabulary
    context.notices += own.notices
    return Loaded(vocabulary, label, run, path, tuple(own.notices))


def load_vocabulary(spec: str | os.PathLike[str]) -> Vocabulary:
    return load_tokenizer(spec).vocabulary


def _warn_if_pattern_is_unused(
    regex: str | None, vocabulary: Vocabulary, label: str, context: Context
) -> None:
    if regex not in (None, vocabulary.pattern):
        context.warn(f"{label} has a pattern of its own, so --pattern does not apply to it.")


def _warn_of_missing_bytes(vocabulary: Vocabulary, label: str, context: Context) -> None:
    model = vocabulary.model
    needs_all_bytes = model.alphabet == "bytes" and model.fallback.unknown_id is None
    if needs_all_bytes and (missing := missing_bytes(vocabulary, in_text=True)):
        context.warn(f"{label} has no token for {missing}, so it cannot encode text with them.")


def _is_baseline(spec: str) -> bool:
    return _ALIASES.get(spec, spec) in BASELINES


def _hidden_run(spec: str, path: Path) -> Path | None:
    """The folder of a run named `spec`, if a path of the same name was chosen over it."""
    folder = find_run_path(spec)
    return None if folder and folder.absolute() == path.absolute() else folder


def _read(spec: str, path: Path, reading: LoaderContext) -> Vocabulary:
    try:
        return detection.read(path, reading)
    except ToktuiError as error:
        if isinstance(error, Cancelled) or not (hidden := _hidden_run(spec, path)):
            raise
        remedy = f"That path hides the run of the same name. For the run, give {hidden}"
        raise ToktuiError(error.cause, remedy) from error


def _run_of(path: Path, context: Context) -> "Run | None":
    folder = path.parent if path.name == TOKENIZER_FILE else path
    if not all((folder / name).is_file() for name in (RUN_FILE, TOKENIZER_FILE)):
        return None
    from toktui.engine.runs.run_file import load_run

    try:
        return load_run(folder)
    except ToktuiError as error:
        context.warn(f"{error.cause} Using the tokenizer without it.")
        return None


def _pattern_for(spec: str, regex: str | None, decode_only: bool, likely: str) -> str:
    """Choose the pattern for a file that stores none. A guess would give wrong ids unnoticed."""
    if regex is None and not decode_only:
        raise UsageError(
            f"{spec} stores no split pattern, and its ids depend on one.",
            f"Give the one that it was trained with as --pattern: a name such as {likely}, "
            "or regex:EXPR.",
            "pattern",
        )
    return regex or resolve_pattern(likely)
