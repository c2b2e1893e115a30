"""The pass that encodes the text, and what it finds out about each token."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from toktui.engine.base.context import Context
from toktui.engine.passes.reading import Pass
from toktui.engine.sources import (
    Corpus,
    Limits,
    LocatedBatch,
    Place,
    ReadOptions,
    ReadReport,
    SourceFile,
    no_text,
    with_lines,
)
from toktui.engine.sources.kinds.json_files import JSON_LINES
from toktui.engine.sources.kinds.table import declared_kind
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core


class Origin(NamedTuple):
    """Where a document is, in the three numbers that the core keeps for it."""

    file: int
    """An index into `Origins`' files."""
    document: int
    """Its number in the file, from 1."""
    position: int
    """The number of its `Place`."""


class Holder(NamedTuple):
    """One of the few documents that use a token most. `_core.Auditor.holders` has the fields."""

    hash: int
    origin: Origin
    uses: int
    copies: int
    before: bytes
    after: bytes


class Origins:
    """Numbers the files and their documents as batches come, in reading order."""

    def __init__(self) -> None:
        self._places: list[Place] = []
        """For each file, the place of one of its documents."""
        self._indices: dict[str, int] = {}
        self._file: SourceFile | None = None
        self._documents = 0
        """Those that have begun in `_file`, which is where the last batch ended."""

    def of(self, located: LocatedBatch, index: int) -> tuple[int, int, int]:
        """The fields of an `Origin`. The core asks about most documents, so this is kept cheap."""
        place = located.place(index)
        file = self._indices.setdefault(place.file.name, len(self._places))
        if file == len(self._places):
            self._places.append(place)
        return file, self._number(located, index, place.file), place.number

    def advance(self, located: LocatedBatch) -> None:
        """Call it once `of` has been asked about the batch."""
        last = len(located.batch) - 1
        file = located.place(last).file
        self._file, self._documents = file, self._number(located, last, file)

    def name(
        self, origins: Iterable[Origin], options: ReadOptions, context: Context
    ) -> dict[Origin, tuple[str, int, str]]:
        """Each one's file, document and place, as `results.Document` has them."""
        distinct = list(set(origins))
        places = [self._places[each.file]._replace(number=each.position) for each in distinct]
        named = {}
        for origin, place in zip(distinct, with_lines(places, options, context.check), strict=True):
            is_json_lines = declared_kind(place.file.path, options) is JSON_LINES
            is_numbered = place.unit == "row" or (place.unit == "line" and is_json_lines)
            document = place.number if is_numbered else origin.document
            named[origin] = (place.file.name, document, f"{place.unit} {place.number}")
        return named

    def _number(self, located: LocatedBatch, index: int, file: SourceFile) -> int:
        if file is self._file:
            return self._documents + index + 1 - located.batch.continues
        first = bisect_left(range(index), True, key=lambda at: located.place(at).file is file)
        return index + 1 - first


@dataclass(frozen=True, kw_only=True)
class Usage:
    """How the text uses a vocabulary. The sequences of numbers are by id."""

    reports: Sequence[ReadReport]
    uses_by_source: Sequence[Sequence[int]]
    uses: Sequence[int]
    documents: Sequence[int]
    held: Sequence[tuple[int, int]]
    """The uses in each token's holders, and how many documents those are, copies included."""
    origins: Origins
    auditor: _core.Auditor

    def holders(self, token_id: int) -> list[Holder]:
        found = self.auditor.holders(token_id)
        return [Holder(each[0], Origin(*each[1]), *each[2:]) for each in found]


class Survey:
    """Reads each corpus in turn. Any thread may ask for its `progress`."""

    def __init__(
        self, vocabulary: Vocabulary, corpora: Sequence[Corpus], traced: Sequence[bytes]
    ) -> None:
        self._vocabulary, self._corpora = vocabulary, corpora
        self._auditor = _core.Auditor(vocabulary.encoder, len(corpora), traced)
        self._origins = Origins()
        self._passes: list[Pass] = []

    def run(self, limits: Limits, threads: int, context: Context) -> Usage:
        splitter, reports = self._vocabulary.splitter, []
        self._passes = [
            Pass(corpus, splitter, context, limits, threads, ordered=True)
            for corpus in self._corpora
        ]
        for source, text in enumerate(self._passes):
            with text:
                reports.append(text.run(partial(self._consume, source, context.stop)).read)
        if not any(report.text_bytes for report in reports):
            raise no_text(self._corpora[0])
        by_source = self._auditor.uses()
        return Usage(
            reports=reports,
            uses_by_source=by_source,
            uses=list(map(sum, zip(*by_source, strict=True))),
            documents=self._auditor.documents(),
            held=self._auditor.held(),
            origins=self._origins,
            auditor=self._auditor,
        )

    def progress(self) -> tuple[int, int | None]:
        """The bytes of text read and expected."""
        each = [(one.text_bytes, one.estimated_bytes) for one in map(Pass.report, self._passes)]
        totals = [total for _, total in each if total is not None]
        return sum(done for done, _ in each), sum(totals) if len(totals) == len(each) else None

    def _consume(self, source: int, stop: _core.Stop, located: LocatedBatch) -> None:
        measured = self._auditor.measure(located.batch, stop)
        with located.turn():
            self._auditor.add(measured, source, partial(self._origins.of, located))
            self._origins.advance(located)
