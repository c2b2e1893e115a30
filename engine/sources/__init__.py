"""Turns the sources that a user names into batches of documents, on all cores.

There are three steps, with a package for each:

1. `files` finds the files. `resolve` gives a `Corpus`, which lists them.
2. `kinds` knows each kind of file, and divides a file into tasks.
3. `reading` runs the tasks. Each thread of a `Reader` reads a batch and hands it to a consumer.

Python only moves bytes. The core finds the documents in them and checks their UTF-8.
"""

from toktui.engine.recipe.reading import NO_LIMITS, Limits, ReadOptions
from toktui.engine.sources.corpus import Corpus, SourceFile, is_own_stream
from toktui.engine.sources.files.places import Place, with_lines
from toktui.engine.sources.files.resolving import resolve
from toktui.engine.sources.kinds.tasks import RowTooLongError
from toktui.engine.sources.kinds.values import corpus_of_values
from toktui.engine.sources.reading.previews import (
    Preview,
    check_readable,
    columns,
    preview,
    read_texts,
)
from toktui.engine.sources.reading.reader import LocatedBatch, Reader, no_text, usable_threads
from toktui.engine.sources.reading.spooling import spooled
from toktui.engine.sources.report import Finding, Findings, ReadReport

__all__ = [
    "NO_LIMITS",
    "Corpus",
    "Finding",
    "Findings",
    "Limits",
    "LocatedBatch",
    "Place",
    "Preview",
    "ReadOptions",
    "ReadReport",
    "Reader",
    "RowTooLongError",
    "SourceFile",
    "check_readable",
    "columns",
    "corpus_of_values",
    "is_own_stream",
    "no_text",
    "preview",
    "read_texts",
    "resolve",
    "spooled",
    "usable_threads",
    "with_lines",
]
