"""Reads sources as a job would, and keeps all that came of it."""

from dataclasses import dataclass

from toktui.engine.base.context import Context
from toktui.engine.sources import NO_LIMITS, Corpus, Reader, ReadOptions, ReadReport, resolve
from toktui.rustbpe import _core

SPLITTER = _core.Splitter(_core.PATTERNS["nanochat"])


@dataclass
class Read:
    documents: list
    places: list
    report: ReadReport
    notices: str
    warnings: str


class Collector:
    def __init__(self, locate=False):
        self._batches, self._locate = [], locate

    def __call__(self, located):
        texts = located.batch.texts()
        places = [located.locate(index) if self._locate else "" for index in range(len(texts))]
        with located.turn():
            self._batches.append((located.batch.continues, texts, places))

    @property
    def documents(self):
        documents = []
        for continues, texts, _ in self._batches:
            if continues:
                documents[-1] += texts[0]
            documents += texts[continues:]
        return documents

    @property
    def places(self):
        return [place for continues, _, places in self._batches for place in places[continues:]]


def corpus_of(*sources, **options):
    return resolve([str(source) for source in sources], ReadOptions(**options), Context())


def read(
    *sources,
    limits=NO_LIMITS,
    batch_bytes=4 << 20,
    splitter=SPLITTER,
    locate=False,
    max_row_bytes=2 << 30,
    allow_empty=False,
    **options,
):
    context, collector = Context(), Collector(locate)
    corpus = sources[0]
    if not isinstance(corpus, Corpus):
        corpus = resolve([str(source) for source in sources], ReadOptions(**options), context)
    sizes = {"batch_bytes": batch_bytes, "max_row_bytes": max_row_bytes}
    reader = Reader(
        corpus, splitter, context, limits, 3, ordered=True, allow_empty=allow_empty, **sizes
    )
    report = reader.run(collector)
    notices = "\n".join(notice.text for notice in context.notices)
    warnings = "\n".join(notice.text for notice in context.notices if notice.level == "warning")
    return Read(collector.documents, collector.places, report, notices, warnings)
