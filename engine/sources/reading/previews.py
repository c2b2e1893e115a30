"""The first documents of a corpus, as Python strings."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.sources.corpus import Corpus
from toktui.engine.sources.files.resolving import resolve
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds.archives import Archive
from toktui.engine.sources.kinds.columns import dotted
from toktui.engine.sources.kinds.table import DetectedFormat, detect
from toktui.engine.sources.reading.reader import LocatedBatch, Reader
from toktui.rustbpe import _core

_PREVIEW_BYTES = 8_000_000
_FILES_EXAMINED = 8


@dataclass(frozen=True, kw_only=True)
class Preview:
    documents: tuple[str, ...]
    kind: str  # this and the columns are the first file's
    columns: tuple[str, ...]  # those that may hold text
    column: str | None
    files: int
    size: int | None


def read_texts(
    corpus: Corpus, context: Context, *, max_docs: int = 0, max_bytes: int = 0, doc_cap: int = 0
) -> list[str]:
    """The first documents. 0 means no limit, as ever."""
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


def preview(
    sources: Sequence[str],
    options: ReadOptions,
    context: Context,
    *,
    documents: int = 20,
    chars: int = 2000,
) -> Preview:
    """A glance at what is on disk. It never downloads, and never reads a pipe."""
    corpus = resolve(sources, options, context, download=False)
    files = replace(corpus, files=tuple(file for file in corpus.files if file.size is not None))
    detected = _first_format(files, context)
    texts = read_texts(files, context, max_docs=documents, max_bytes=_PREVIEW_BYTES)
    paths = detected.columns.find(options.text_column)
    return Preview(
        documents=tuple(text[:chars] for text in texts),
        kind=detected.kind,
        columns=detected.columns.choices,
        column=", ".join(map(dotted, paths)) if paths else None,
        files=len(corpus.files) + len(corpus.counts),
        size=corpus.size,
    )


def columns(source: str, options: ReadOptions, context: Context) -> tuple[str, ...]:
    """The columns that may hold text, whether or not the options' is among them."""
    try:
        return _first_format(
            resolve([source], options, context, download=False), context
        ).columns.choices
    except ToktuiError:
        return ()


def _first_format(corpus: Corpus, context: Context) -> DetectedFormat:
    """That of the first table among the first files: a README often comes before the data."""
    first = None
    with closing(_formats(corpus, context)) as formats:
        for detected in islice(formats, _FILES_EXAMINED):
            if detected.is_table:
                detected.columns.find(corpus.options.text_column)  # weighs them while it is open
                return detected
            first = first or detected
    return first or DetectedFormat("text")


def _formats(corpus: Corpus, context: Context) -> Generator[DetectedFormat, None, None]:
    options = corpus.options
    for file in (file for file in corpus.files if file.size is not None):
        with closing(Stream(file, context.check, options.encoding)) as stream:
            yield (detected := detect(stream, options))
            if detected.kind != "archive":
                continue
            with closing(Archive(stream).members()) as members:
                for member in (member for member in members if member.chunks):
                    inner = Stream(member.file, context.check, options.encoding, member.chunks)
                    with closing(inner):
                        yield detect(inner, options)
