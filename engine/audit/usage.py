"""Encodes the text of an audit, and counts how often and where each token is used.

A token's holders are the five documents that use it most. Identical documents count as one holder
with several copies.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import mul
from typing import NamedTuple

from toktui.engine.audit.texts import AuditedText
from toktui.engine.base.context import Context
from toktui.engine.passes.reading import Pass
from toktui.engine.sources import (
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


class DocumentKey(NamedTuple):
    """Where a document is. The Rust core stores these numbers in place of a path."""

    file: int
    """An index into the files that `DocumentIndex` has met."""
    document: int
    """The document's number in the file, from 1."""
    position: int
    """The row or offset at which the document begins, as in `Place.number`."""


class Holder(NamedTuple):
    """One of the few documents that use a token most. `_core.Auditor.holders` has the fields."""

    hash: int
    key: DocumentKey
    uses: int
    copies: int
    before: bytes
    after: bytes


class DocumentIndex:
    """Numbers the files and their documents as batches come, in reading order."""

    def __init__(self) -> None:
        self._places: list[Place] = []
        """For each file, the place of one of its documents."""
        self.sources: list[int] = []
        """For each file, the index of its source."""
        self._indices: dict[tuple[int, str], int] = {}
        self._file: SourceFile | None = None
        self._documents = 0
        """How many documents have begun in `_file`, the file in which the last batch ended."""

    def key_of(self, located: LocatedBatch, source: int, index: int) -> tuple[int, int, int]:
        """Return the `DocumentKey` of the batch's document at `index`, as a plain tuple.

        A plain tuple is quicker to make, and the core calls this for most documents.
        """
        place = located.place(index)
        file = self._indices.setdefault((source, place.file.name), len(self._places))
        if file == len(self._places):
            self._places.append(place)
            self.sources.append(source)
        return file, self._number(located, index, place.file), place.number

    def advance(self, located: LocatedBatch) -> None:
        """Move past a batch, after the last call of `key_of` for it."""
        last = len(located.batch) - 1
        file = located.place(last).file
        self._file, self._documents = file, self._number(located, last, file)

    def name(
        self, keys: Iterable[DocumentKey], options: ReadOptions, context: Context
    ) -> dict[DocumentKey, tuple[str, int, str]]:
        """Give each document's file name, number and place, as `results.Document` has them."""
        distinct = list(set(keys))
        places = [self._places[each.file]._replace(number=each.position) for each in distinct]
        named = {}
        for key, place in zip(distinct, with_lines(places, options, context.check), strict=True):
            is_json_lines = declared_kind(place.file.path, options) is JSON_LINES
            is_numbered = place.unit == "row" or (place.unit == "line" and is_json_lines)
            document = place.number if is_numbered else key.document
            named[key] = (place.file.name, document, f"{place.unit} {place.number}")
        return named

    def _number(self, located: LocatedBatch, index: int, file: SourceFile) -> int:
        if file is self._file:
            return self._documents + index + 1 - located.batch.continues
        first = bisect_left(range(index), True, key=lambda at: located.place(at).file is file)
        return index + 1 - first


@dataclass(frozen=True, kw_only=True)
class Usage:
    """How the text uses a vocabulary. The uses, `documents` and `held` are indexed by token id."""

    reports: Sequence[ReadReport]
    uses_by_source: Sequence[Sequence[int]]
    scales: Sequence[float]
    """The factor for each source's counts that gives the source its share of the mixture."""
    uses: Sequence[float]
    """Each source's uses times its scale, added up."""
    documents: Sequence[int]
    """How many documents use each token."""
    held: Sequence[tuple[float, int]]
    """For each token, its scaled uses in its holders, and how many they are, copies included."""
    script_bytes: Mapping[str, float]
    """The scaled bytes of text in each script."""
    index: DocumentIndex
    auditor: _core.Auditor

    def holders(self, token_id: int) -> list[Holder]:
        found = self.auditor.holders(token_id)
        return [Holder(each[0], DocumentKey(*each[1]), *each[2:]) for each in found]


def measure_usage(
    vocabulary: Vocabulary, text: AuditedText, traced: Sequence[int], context: Context
) -> Usage:
    """Encode each corpus and count its tokens. Words that contain a `traced` token are kept."""
    corpora, limits, threads = text.corpora, text.limits, text.threads
    traced_bytes = [vocabulary.token_bytes(token_id) for token_id in traced]
    auditor = _core.Auditor(vocabulary.encoder, len(corpora), traced_bytes)
    index = DocumentIndex()

    def consume(source: int, located: LocatedBatch) -> None:
        measured = auditor.measure(located.batch, context.stop)
        with located.turn():
            auditor.add(measured, source, partial(index.key_of, located, source))
            index.advance(located)

    def report_all(_: Pass) -> None:
        so_far = [each.report() for each in passes]
        totals = [each.estimated_bytes for each in so_far]
        total = None if None in totals else sum(filter(None, totals))
        context.report(sum(each.text_bytes for each in so_far), total)

    splitter = vocabulary.splitter
    passes = [
        Pass(corpus, splitter, context, limits, threads, ordered=True, on_progress=report_all)
        for corpus in corpora
    ]
    reports, scripts = [], [Counter[str]()]
    for source, each in enumerate(passes):
        with each:
            reports.append(each.run(partial(consume, source)).read)
        scripts.append(Counter(auditor.scripts()))  # of all the sources so far
    if not any(report.text_bytes for report in reports):
        raise no_text(corpora[0])
    by_source, scales = auditor.uses(), _scales(reports, text.shares)
    script_bytes: dict[str, float] = defaultdict(float)
    for scale, (before, after) in zip(scales, pairwise(scripts), strict=True):
        for name, size in (after - before).items():
            script_bytes[name] += scale * size
    return Usage(
        reports=reports,
        uses_by_source=by_source,
        scales=scales,
        uses=[sum(map(mul, scales, uses)) for uses in zip(*by_source, strict=True)],
        documents=auditor.documents(),
        held=auditor.held([scales[source] for source in index.sources]),
        script_bytes=script_bytes,
        index=index,
        auditor=auditor,
    )


def _scales(reports: Sequence[ReadReport], shares: Sequence[float]) -> list[float]:
    """For each source, the factor that scales its size to its share. The total size is kept."""
    if not shares:
        return [1] * len(reports)
    sizes = [report.text_bytes for report in reports]
    pairs = list(zip(shares, sizes, strict=True))
    bytes_a_share = sum(sizes) / sum(share for share, size in pairs if size)
    return [share * bytes_a_share / size if size else 1 for share, size in pairs]
