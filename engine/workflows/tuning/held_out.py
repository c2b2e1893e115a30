"""The text that tuning scores on, which it sets aside itself if the sources come with none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.budget import longest_row
from toktui.engine.counting.inputs import Input
from toktui.engine.passes.reading import Pass
from toktui.engine.runs.screening import recognisable
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Corpus, Limits, LocatedBatch, SourceFile
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training.scoring import PROBE_BYTES, Probe
from toktui.rustbpe import _core

_PLACES = 16
_SMALL_CORPUS_BYTES = 100_000_000
_SMALLEST_PROBE_BYTES = 100_000


@dataclass(frozen=True)
class Division:
    """A source, divided into text to train on and text to score on."""

    training: Input
    probe: Probe
    kept: float = 1.0
    """The fraction of the source that is left to train on."""
    skip_bytes: int = 0
    """How much counting must skip, if the probe was taken from the source's beginning."""


class HeldOutScores:
    """The scores of the growing samples on one source's held-out text.

    A larger sample may meet documents that are also held out. They are then dropped from the
    earlier scores too, so that all sizes are compared on the same unseen text. If none would
    be left, all are kept, and `probe` says that it is not held out.
    """

    def __init__(self, probe: Probe) -> None:
        self._whole = self.probe = probe
        self._kept = list(range(len(probe.batch)))
        self._lengths: list[Sequence[int]] = []  # for each sample, the tokens of each document

    @property
    def dropped(self) -> int:
        return len(self._whole.batch) - len(self._kept)

    def add(self, vocabulary: Vocabulary, seen: Seen, stop: _core.Stop) -> None:
        """Score the next sample's tokenizer, whose training has read `seen`."""
        is_seen = seen.documents.find(self._whole.batch)
        self._kept = [document for document in self._kept if not is_seen[document]]
        self.probe = self._whole.only(self._kept)
        if self.dropped and not self.probe.batch.text_bytes:
            self._kept = list(range(len(is_seen)))
            self.probe = replace(self._whole, held_out=False)
        self._lengths.append(self._whole.lengths(vocabulary, stop))

    def bytes_per_token(self) -> list[float]:
        """The score of each sample so far, on the documents that none of them has seen."""
        tokens = (sum(map(lengths.__getitem__, self._kept)) for lengths in self._lengths)
        return [self.probe.batch.text_bytes / max(count, 1) for count in tokens]


def set_aside(source: Input, splitter: _core.Splitter, context: Context) -> Division:
    """Divide a source into text to train on and text to score on.

    A source's own held-out text is used if it has any. Otherwise text is taken from many places in
    it, since neighbouring documents are alike.
    """
    beginning = partial(read_beginning, splitter=splitter, context=context)
    corpus, stored = source.corpus, source.corpus.size or 0
    if corpus.held_out:
        return Division(source, Probe.of(source.name, corpus.held_out, context))
    slices = 20 if stored < _SMALL_CORPUS_BYTES else 100
    parts = corpus.parts(_PLACES * slices)
    aside = parts[slices // 2 :: slices]
    batches = [beginning(each, 2 * PROBE_BYTES // _PLACES) for each in aside]
    batch = _core.Batch.concat([batch for found in batches for batch in found])
    if stored // 200 < batch.text_bytes or batch.text_bytes >= _SMALLEST_PROBE_BYTES:
        rest = [part for index, part in enumerate(parts) if index % slices != slices // 2]
        training = replace(source, corpus=replace(corpus, files=_joined(rest)))
        if beginning(training.corpus, 1000):
            return Division(training, Probe(source.name, batch), kept=1 - 1 / slices)
    # One compressed file or one row group cannot be sliced.
    batch = _core.Batch.concat(beginning(corpus, min(stored // 10, PROBE_BYTES)))
    if not batch.text_bytes:
        cause = f"There is too little text in {source.name} to set any aside."
        raise ToktuiError(cause, "Give it more, or pass --validation.")
    return Division(source, Probe(source.name, batch), skip_bytes=batch.text_bytes)


def read_beginning(
    corpus: Corpus, size: int, splitter: _core.Splitter, context: Context
) -> list[_core.Batch]:
    """Read a corpus's first `size` bytes as a list of one batch, or of none if it has no text."""
    max_row_bytes = longest_row(context.memory.limit)
    pieces: list[str] = []

    def keep(located: LocatedBatch) -> None:
        pieces.extend(located.batch.texts())

    limits = Limits(sample_mb=max(size, 1) / 1e6)
    with Pass(
        corpus, splitter, context.muted(), limits, threads=1, max_row_bytes=max_row_bytes
    ) as text:
        is_cut = text.run(keep).read.limited
    batch = _core.Batch.from_strings(recognisable(pieces, is_cut))
    return [batch] if batch.text_bytes else []


def _joined(parts: list[Corpus]) -> tuple[SourceFile, ...]:
    """The files of all the parts, with adjoining spans of one file joined."""
    files: list[SourceFile] = []
    for file in (file for part in parts for file in part.files):
        if files and files[-1].path == file.path and files[-1].stop == file.start:
            files[-1] = replace(files[-1], stop=file.stop)
        else:
            files.append(file)
    return tuple(files)
