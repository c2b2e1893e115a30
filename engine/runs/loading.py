"""From any TOKENIZER (a run, a path, a baseline, a model on the hub) to a vocabulary."""

import os
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, UsageError
from toktui.engine.base.files import user_path
from toktui.engine.formats import detection
from toktui.engine.formats.base import missing_bytes
from toktui.engine.formats.loader import Reading
from toktui.engine.hub import HUB_PREFIX, baselines, models
from toktui.engine.runs import folders
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import RUN_FILE, TOKENIZER_FILE, Run
from toktui.engine.runs.run_file import load_run
from toktui.engine.tokenizer.patterns import resolve_pattern
from toktui.engine.tokenizer.vocabulary import Vocabulary

_ALIASES = {"cl100k": "gpt4"}


def load_tokenizer(
    spec: str | os.PathLike[str] | Loaded = folders.LATEST,
    context: Context | None = None,
    *,
    pattern: str | None = None,
    decode_only: bool = False,
) -> Loaded:
    """`pattern` is for formats that store none. The notices go to the result and the context.

    With `decode_only` no pattern is needed, and warnings about encoding are left out.
    """
    if isinstance(spec, Loaded):
        return spec
    context = context or Context()
    loaded = _Loader(os.fspath(spec), pattern, context, decode_only).load()
    context.notices += loaded.notices
    return loaded


def load_vocabulary(spec: str | os.PathLike[str]) -> Vocabulary:
    return load_tokenizer(spec).vocabulary


class _Loader:
    def __init__(self, spec: str, pattern: str | None, context: Context, decode_only: bool) -> None:
        self._spec = spec
        self._regex = None if pattern is None else resolve_pattern(pattern)
        self._context = context
        self._own = context.muted()  # its notices are the result's, and not the caller's others
        self._note, self._warn = self._own.note, self._own.warn
        self._decode_only = decode_only
        self._baseline = _ALIASES.get(spec, spec)

    def load(self) -> Loaded:
        path, label = self._locate()
        if path is None:
            vocabulary = baselines.load(self._baseline, self._context)
        else:
            vocabulary = self._read(path)
        if self._regex not in (None, vocabulary.pattern):
            self._warn(f"{label} has a pattern of its own, so --pattern does not apply to it.")
        has_no_fallback = (
            vocabulary.model.alphabet == "bytes" and vocabulary.model.fallback.unknown_id is None
        )
        missing = has_no_fallback and missing_bytes(vocabulary, in_text=True)
        if missing and not self._decode_only:
            self._warn(f"{label} has no token for {missing}, so it cannot encode text with them.")
        run = self._run_of(path) if path else None
        if run and vocabulary.lineage:  # only the run knows its base's path
            vocabulary = run.vocabulary
        return Loaded(vocabulary, label, run, path, tuple(self._own.notices))

    def _read(self, path: Path) -> Vocabulary:
        try:
            return detection.read(path, Reading(self._own, self._pattern_for))
        except ToktuiError as error:
            hidden = folders.find_run_path(self._spec)
            if isinstance(error, Cancelled) or hidden in (None, path.absolute()):
                raise
            remedy = f"That path hides the run of the same name. For the run, give {hidden}"
            raise ToktuiError(error.cause, remedy) from error

    def _locate(self) -> tuple[Path | None, str]:
        """The path, unless it is a baseline, and the label."""
        spec = self._spec
        given = user_path(spec)
        is_baseline = self._baseline in baselines.NAMES
        if spec and os.path.exists(given):  # noqa: PTH110  (Path's raises for an overlong name)
            if is_baseline or folders.find_run_path(spec) not in (None, given.absolute()):
                self._note(f"Using the path ./{spec}, not the tokenizer of that name.")
            return given, spec
        if is_baseline:
            return None, spec
        if spec.startswith(HUB_PREFIX):
            return models.fetch_tokenizer(spec, self._context), spec
        if folder := folders.find_run_path(spec):
            return folder, folder.name if spec == folders.LATEST else spec
        if spec == folders.LATEST:
            raise ToktuiError("There is no run yet.", "Make one with `toktui train`.")
        raise ToktuiError(
            f"There is no file, folder or run named {spec!r}.",
            "Give a path, a name from `toktui runs`, gpt2, gpt4, o200k or hf:OWNER/NAME.",
        )

    def _run_of(self, path: Path) -> Run | None:
        folder = path.parent if path.name == TOKENIZER_FILE else path
        if not all((folder / name).is_file() for name in (RUN_FILE, TOKENIZER_FILE)):
            return None
        try:
            return load_run(folder)
        except ToktuiError as error:
            self._warn(f"{error.cause} Using the tokenizer without it.")
            return None

    def _pattern_for(self, likely: str) -> str:
        """A guess would give wrong ids without a sign, so only decoding makes one."""
        if self._regex is None and not self._decode_only:
            raise UsageError(
                f"{self._spec} stores no split pattern, and its ids depend on one.",
                f"Give the one that it was trained with as --pattern: a name such as {likely}, "
                "or regex:EXPR.",
                "pattern",
            )
        return self._regex or resolve_pattern(likely)
