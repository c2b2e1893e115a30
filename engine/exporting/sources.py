"""Finds the files that a tokenizer was made from.

An export is verified on some of their text, and must never overwrite them. A run is the saved
result of one training or pruning. Its base is the tokenizer that it extended or pruned.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.files import user_path
from toktui.engine.exporting.request import Export
from toktui.engine.formats import detection
from toktui.engine.formats.hf import settings
from toktui.engine.hub import model_files
from toktui.engine.recipe.selection import TextSelection
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import find_tokenizer
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

if TYPE_CHECKING:
    from toktui.engine.sources import Corpus

_MOST_SOURCES = 8
_MOST_DOCUMENTS = 200
_MOST_BYTES = 300_000
_MOST_DOCUMENT_CHARS = 10_000


def first_documents(recipe: TextSelection, stop: _core.Stop) -> list[str]:
    """Read the first documents of each source, without the warnings that training already gave."""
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


def protected_files(loaded: Loaded, exports: Sequence[Export]) -> list[Path]:
    """The files that these exports must not replace: the tokenizer's, and those it was made from.

    Listing a run's sources takes time, so that is skipped if no export's path exists yet.
    """
    existing = [each for each in exports if os.path.lexists(each.path)]
    if not existing:
        return []
    ancestors = (file for each in existing for file in ancestor_files(loaded.vocabulary, each))
    return [*loaded.files, *(_files_read_by(loaded.run) if loaded.run else ()), *ancestors]


def ancestor_files(vocabulary: Vocabulary, export: Export) -> list[Path]:
    """The files of the tokenizer's earliest ancestor, and any model files that the export reads."""
    base = _tokenizer_files(vocabulary.lineage.source if vocabulary.lineage else None)
    return [*base, *export.format.inputs(vocabulary, export.settings)]


def transformers_folder(reference: str | None) -> Path | None:
    """The named tokenizer's folder, if it is on this machine and has transformers' settings."""
    files = _tokenizer_files(reference)
    configurations = (f for f in files if f.name in (settings.CONFIG_NAME, model_files.CONFIG))
    return next((file.parent for file in configurations), None)


def _files_read_by(run: Run) -> Iterator[Path]:
    """The files on this machine that the run read: its text, its template, and its base."""
    recipe = run.recipe
    if trained_by := run.training_recipe:
        yield from (*trained_by.option_files, *_tokenizer_files(trained_by.base))
    named = [*recipe.sources, *recipe.validation]
    yield from filter(Path.is_file, map(user_path, named))
    local = [source for source in named if "://" not in source]
    for corpus in _at_hand(local, recipe, Context(offline=True)):
        held_out = corpus.held_out.files if corpus.held_out else ()
        yield from (Path(file.path) for file in (*corpus.files, *corpus.counts, *held_out))
    yield from _tokenizer_files(run.pruning.base if run.pruning else None)


def _tokenizer_files(reference: str | None) -> tuple[Path, ...]:
    """The files of a tokenizer, given the name or path that a run stored. Empty if it is gone."""
    with suppress(ToktuiError, OSError):
        if reference and (path := find_tokenizer(reference, Context(offline=True), is_stored=True)):
            return detection.files_of(path)
    return ()


def _at_hand(sources: Sequence[str], recipe: TextSelection, context: Context) -> Iterator["Corpus"]:
    """Find each source's files, skipping standard input and any source that cannot be found."""
    from toktui.engine.sources import resolve

    for source in sources:
        with suppress(ToktuiError):
            if source != "-":
                yield resolve([source], recipe.reading, context)
