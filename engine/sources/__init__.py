"""Sources: from what the user names to batches of documents, on all cores.

`resolve` lists a `Corpus`. A `Reader` schedules it as tasks. Each thread runs a task and
hands its batch to a consumer. Python only moves bytes: the core frames, checks and parses them.
"""

from toktui.engine.recipe.reading import INPUT_FORMATS, NO_LIMITS, ON_ERROR, Limits, ReadOptions
from toktui.engine.sources.corpus import Corpus, SourceFile, is_own_stream
from toktui.engine.sources.files.places import Place, with_lines
from toktui.engine.sources.files.resolving import corpus_of_values, resolve
from toktui.engine.sources.kinds.tasks import RowTooLongError
from toktui.engine.sources.reading.previews import Preview, columns, preview, read_texts
from toktui.engine.sources.reading.reader import LocatedBatch, Reader, no_text, usable_threads
from toktui.engine.sources.reading.spooling import spooled
from toktui.engine.sources.report import Finding, Findings, ReadReport

__all__ = [
    "INPUT_FORMATS",
    "NO_LIMITS",
    "ON_ERROR",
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
