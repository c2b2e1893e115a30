"""Reads sources as a job would, and keeps all that came of it."""

from dataclasses import dataclass

from toktui.engine.base.context import Context
from toktui.engine.base.jobs import Job
from toktui.engine.sources import NO_LIMITS, Corpus, Reader, ReadOptions, ReadReport, resolve
from toktui.rustbpe import _core

SPLITTER = _core.Splitter(_core.PATTERNS["nanochat"])


class Call(Job):
    """A job that calls a function with its context."""

    def __init__(self, function):
        super().__init__()
        self._function = function

    def _work(self):
        return self._function(self.context)


@dataclass
class Read:
    documents: list
    places: list
    report: ReadReport
    notices: str


class Collector:
    def __init__(self, locate=False):
        self._pieces, self._locate = [], locate

    def __call__(self, located):
        texts = located.batch.texts()
        places = [located.locate(index) if self._locate else "" for index in range(len(texts))]
        with located.turn():
            self._pieces.append((located.batch.continues, texts, places))

    @property
    def documents(self):
        documents = []
        for continues, texts, _ in self._pieces:
            if continues:
                documents[-1] += texts[0]
            documents += texts[continues:]
        return documents

    @property
    def places(self):
        return [place for continues, _, places in self._pieces for place in places[continues:]]


def corpus_of(*sources, **options):
    return resolve([str(source) for source in sources], ReadOptions(**options), Context())


def read(
    *sources, limits=NO_LIMITS, batch_bytes=4 << 20, splitter=SPLITTER, locate=False, **options
):
    job, collector = Context(), Collector(locate)
    corpus = sources[0]
    if not isinstance(corpus, Corpus):
        corpus = resolve([str(source) for source in sources], ReadOptions(**options), job)
    reader = Reader(corpus, splitter, job, limits, 3, ordered=True, batch_bytes=batch_bytes)
    report = reader.run(collector)
    notices = "\n".join(notice.text for notice in job.notices)
    return Read(collector.documents, collector.places, report, notices)
