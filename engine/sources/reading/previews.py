"""Looks at the start of a corpus: its documents, its columns, and whether it can be read."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.sources.corpus import Corpus
from toktui.engine.sources.files.remote import is_remote
from toktui.engine.sources.files.resolving import resolve
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds.archives import Archive
from toktui.engine.sources.kinds.columns import Columns, dotted
from toktui.engine.sources.kinds.kind import OpenedFile
from toktui.engine.sources.kinds.table import detect
from toktui.engine.sources.reading.reader import LocatedBatch, Reader, no_text
from toktui.rustbpe import _core

_PREVIEW_BYTES = 8_000_000
_FILES_EXAMINED = 8
_FILES_CHECKED = 1000
_CHECKED_BYTES = 1 << 18


class Preview(NamedTuple):
    documents: tuple[str, ...]
    kind: str
    """The kind of the first table among the files, or else of the first file."""
    columns: tuple[str, ...]
    """The columns of that first table that may hold text."""
    column: str | None
    """The name of the column that would be read. Several are joined with commas."""
    files: int
    size: int | None


def read_texts(
    corpus: Corpus, context: Context, *, max_docs: int = 0, max_bytes: int = 0, doc_cap: int = 0
) -> list[str]:
    """The first documents, within the limits. 0 means no limit."""
    documents: list[list[str]] = []

    def keep(located: LocatedBatch) -> None:
        texts = located.batch.texts()
        if located.batch.continues and documents:
            documents[-1].append(texts.pop(0))
        documents.extend([text] for text in texts)

    limits = Limits(max_docs=max_docs, doc_cap=doc_cap, sample_mb=max_bytes / 1e6)
    splitter = _core.Splitter(_core.PATTERNS["nanochat"])
    Reader(corpus, splitter, context, limits, threads=1, allow_empty=True).run(keep)
    return ["".join(pieces) for pieces in documents]


def check_readable(corpus: Corpus, context: Context) -> None:
    """Read the start of each file, so that a wrong one is refused before any long work.

    A pipe is passed over, since reading it would use it up.
    """
    files = [file for file in corpus.files if file.size is not None]
    most = _FILES_EXAMINED if any(is_remote(file.path) for file in files) else _FILES_CHECKED
    splitter = _core.Splitter(_core.PATTERNS["nanochat"])
    start = Limits(sample_mb=_CHECKED_BYTES / 1e6)
    text_bytes = 0
    for file in files[:most]:
        with Reader(
            Corpus(files=(file,), options=corpus.options),
            splitter,
            context,
            start,
            threads=1,
            allow_empty=True,
            quiet=True,
            batch_bytes=_CHECKED_BYTES,
        ) as reader:
            text_bytes += reader.run(lambda _located: None).text_bytes
    if not text_bytes and len(files[:most]) == len(corpus.files):
        raise no_text(corpus)


def preview(
    sources: Sequence[str],
    options: ReadOptions,
    context: Context,
    *,
    documents: int = 20,
    chars: int = 2000,
) -> Preview:
    """Read the first few documents of the sources, without downloading or reading a pipe."""
    corpus = resolve(sources, options, context, download=False)
    files = replace(corpus, files=tuple(file for file in corpus.files if file.size is not None))
    opened = _first_table(files, context)
    texts = read_texts(files, context, max_docs=documents, max_bytes=_PREVIEW_BYTES)
    table = opened.columns or Columns()
    paths = table.find(options.text_column)
    return Preview(
        documents=tuple(text[:chars] for text in texts),
        kind=opened.kind,
        columns=table.choices,
        column=", ".join(map(dotted, paths)) if paths else None,
        files=len(corpus.files) + len(corpus.counts),
        size=corpus.size,
    )


def columns(source: str, options: ReadOptions, context: Context) -> tuple[str, ...]:
    """The columns of a source that may hold text. Empty if it is no table or cannot be read."""
    try:
        opened = _first_table(resolve([source], options, context, download=False), context)
    except ToktuiError:
        return ()
    return opened.columns.choices if opened.columns else ()


def _first_table(corpus: Corpus, context: Context) -> OpenedFile:
    """Open the first table among the first few files, or else the first file.

    More than one file is tried because a README often comes before the data.
    """
    first = None
    with closing(_open_each(corpus, context)) as files:
        for opened in islice(files, _FILES_EXAMINED):
            if opened.columns:
                opened.columns.find(corpus.options.text_column)  # needs the file to be open
                return opened
            first = first or opened
    return first or OpenedFile("text")


def _open_each(corpus: Corpus, context: Context) -> Generator[OpenedFile, None, None]:
    options = corpus.options
    for file in (file for file in corpus.files if file.size is not None):
        with closing(Stream(file, context.check, options.encoding)) as stream:
            yield (opened := detect(stream, options))
            if opened.kind != "archive":
                continue
            with closing(Archive(stream).members()) as members:
                for member in (member for member in members if member.chunks):
                    inner = Stream(member.file, context.check, options.encoding, member.chunks)
                    with closing(inner):
                        yield detect(inner, options)
