"""Finding the sources that are rich in combining marks, such as the vowel signs of Hindi."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatch

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.files import user_path
from toktui.engine.sources import Corpus, SourceFile, read_texts
from toktui.engine.sources.files.remote import is_remote
from toktui.rustbpe import _core

_RICH = 0.01
"""A warning is given if at least this fraction of the letters are combining marks."""
_NOTABLE_FILE = 0.01
"""A file in a folder is examined on its own if it has this share of the stored bytes."""
_LETTERS_PER_BYTE_VARY = 10
"""How much letters per stored byte vary between files, by script, compression and other columns."""
_EXAMINED_BYTES = 200_000
_MOST_EXAMINED = 32


def rich_in_marks(corpus: Corpus, words: _core.Counter) -> Iterator[tuple[str, float]]:
    """Yield each source or file with many combining marks, and the fraction of letters they are.

    `words` has the counts of the whole corpus, in which the marks of a small source hardly show. So
    the beginning of a source is read again, if the corpus has enough marks that it could be rich.
    """
    if not (overall := words.mark_share()):
        return
    total = sum(file.span_bytes for file in corpus.files)
    if overall >= _RICH and len(corpus.names) == 1:
        yield corpus.name, overall
        return
    found: set[SourceFile] = set()
    examined = 0
    for name, files in _sources_then_files(corpus, total):
        weight = sum(file.span_bytes for file in files) / max(total, 1)
        if overall * _LETTERS_PER_BYTE_VARY < _RICH * weight or found.issuperset(files):
            continue
        if (share := _share_at_start(replace(corpus, files=files))) >= _RICH:
            found.update(files)
            yield name, share
        if (examined := examined + 1) == _MOST_EXAMINED:
            break
    if overall >= _RICH and not found:
        yield corpus.name, overall


def _sources_then_files(corpus: Corpus, total: int) -> Iterator[tuple[str, tuple[SourceFile, ...]]]:
    """Yield a name and the files to examine for each source, and then for each large file.

    Pipes and remote files are left out, since they cannot be read again cheaply.
    """
    local = [file for file in corpus.files if file.size and not is_remote(file.path)]
    if len(corpus.names) > 1:
        paths = [os.path.abspath(file.path) for file in local]  # noqa: PTH100  (Path is slower)
        for name in corpus.names:
            source = os.path.abspath(user_path(name))  # noqa: PTH100
            files = (f for f, path in zip(local, paths, strict=True) if _is_in(path, source))
            yield name, tuple(files)
    for file in local if len(corpus.files) > 1 else ():
        if file.span_bytes >= _NOTABLE_FILE * total and (file.in_folder or file.matched):
            yield file.name, (file,)


def _is_in(path: str, source: str) -> bool:
    return path == source or path.startswith(source + os.sep) or fnmatch(path, source)


def _share_at_start(corpus: Corpus) -> float:
    context, counter = Context(), _core.Counter(_core.Splitter(_core.PATTERNS["nanochat"]))
    with suppress(ToktuiError):  # a file beyond the limits was never read, and may be damaged
        texts = read_texts(corpus, context, max_bytes=_EXAMINED_BYTES)
        counter.add(_core.Batch.from_strings(texts), context.stop)
    return counter.mark_share()
