"""Where a tokenizer came from: what to verify its export with, and files to leave alone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.files import user_path
from toktui.engine.formats import detection
from toktui.engine.formats.hf import settings
from toktui.engine.hub import HUB_PREFIX, model_files
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.folders import find_run_path
from toktui.engine.runs.run import Run
from toktui.rustbpe import _core

if TYPE_CHECKING:
    from toktui.engine.sources import Corpus

_MOST_SOURCES = 8
_MOST_DOCUMENTS = 200
_MOST_BYTES = 300_000
_MOST_DOCUMENT_CHARS = 10_000


def first_documents(recipe: Recipe, stop: _core.Stop) -> list[str]:
    """A little of each source. Training has given the warnings of reading already."""
    from toktui.engine.sources import read_texts

    context, sources = Context(offline=True, stop=stop), recipe.sources[:_MOST_SOURCES]
    texts = []
    for corpus in _at_hand(sources, recipe, context):
        with suppress(ToktuiError):
            if corpus.rereadable:
                texts += read_texts(
                    corpus,
                    context,
                    max_docs=_MOST_DOCUMENTS,
                    max_bytes=_MOST_BYTES // len(sources),
                    doc_cap=_MOST_DOCUMENT_CHARS,
                )
    return texts


def input_files(run: Run) -> Iterator[Path]:
    """The files on this machine that the run read: its text, its template, and its base."""
    recipe = run.recipe
    yield from recipe.option_files
    named = [*recipe.sources, *recipe.validation]
    yield from filter(Path.is_file, map(user_path, named))
    local = [source for source in named if "://" not in source]
    for corpus in _at_hand(local, recipe, Context(offline=True)):
        held_out = corpus.held_out.files if corpus.held_out else ()
        yield from (Path(file.path) for file in (*corpus.files, *corpus.counts, *held_out))
    yield from tokenizer_files(run.pruning.base if run.pruning else recipe.extend)


def tokenizer_files(reference: str | None) -> tuple[Path, ...]:
    """The files of a TOKENIZER that is a path or a run's name, if they are still there."""
    with suppress(ToktuiError, OSError):
        if reference and (path := find_run_path(reference) or user_path(reference)).exists():
            return detection.files_of(path)
    return ()


def original_folder(reference: str | None) -> Path | None:
    """The folder of a TOKENIZER, if it is on this machine and is one that transformers loads."""
    with suppress(ToktuiError, OSError):
        if reference and reference.startswith(HUB_PREFIX):
            from toktui.engine.hub import models

            reference = str(models.fetch_tokenizer(reference, Context(offline=True)))
        if reference and (path := Path(reference)).is_absolute():
            names = {file.name for file in detection.files_of(path)}
            if names & {settings.CONFIG_NAME, model_files.CONFIG}:
                return path if path.is_dir() else path.parent
    return None


def _at_hand(sources: Sequence[str], recipe: Recipe, context: Context) -> Iterator["Corpus"]:
    from toktui.engine.sources import resolve

    for source in sources:
        with suppress(ToktuiError):
            if source != "-":
                yield resolve([source], recipe.reading, context)
