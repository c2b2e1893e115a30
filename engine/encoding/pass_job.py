"""What writing ids and counting them share: the tokenizer, the sources, and the pass itself."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from toktui.engine.base.errors import UsageError
from toktui.engine.base.jobs import Job, Result
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import plural
from toktui.engine.encoding.encoder import (
    MARK_EVERY_DOCUMENT,
    BatchEncoder,
    Encoding,
    Outcome,
    Sink,
    is_separated,
)
from toktui.engine.encoding.layout import Layout
from toktui.engine.encoding.options import EncodeOptions
from toktui.engine.passes.reading import Pass, Position
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.sources import (
    NO_LIMITS,
    Corpus,
    Limits,
    ReadOptions,
    ReadReport,
    no_text,
    resolve,
    usable_threads,
)
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class EncodeProgress(Progress):
    """`done` and `total` are bytes of text."""

    documents: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class Prepared:
    tokenizer: Loaded
    corpus: Corpus
    layout: Layout
    encoding: Encoding


class EncodingPassJob(Job[Result]):
    def __init__(
        self,
        tokenizer: str | Loaded | Vocabulary,
        sources: Sequence[str] | Corpus,
        out: Path | None = None,
        options: EncodeOptions | None = None,
        *,
        reading: ReadOptions | None = None,
        limits: Limits = NO_LIMITS,
        pattern: str | None = None,
        threads: int = 0,
        ray: str | None = None,
        offline: bool = False,
    ) -> None:
        """`out` matters here for its suffix, which decides the default delimiter."""
        super().__init__(offline=offline)
        self._tokenizer, self._pattern = tokenizer, pattern
        self._sources, self._reading, self._limits = sources, reading or ReadOptions(), limits
        self._out, self._options = out, options or EncodeOptions()
        self._index = self._options.index_for(out)
        self._threads, self._ray = usable_threads(threads), ray
        self._outcome = Outcome()
        self._running: tuple[Pass, Sink] | None = None
        if ray:
            from toktui.engine.passes.cluster import check_request

            check_request(ray, limits)

    def snapshot(self) -> EncodeProgress:
        progress = EncodeProgress(phase=self.phase, phase_seconds=self.phase_seconds)
        if not self._running:
            return progress
        text, sink = self._running
        (done, total), documents = text.progress(), text.report().documents
        return replace(progress, done=done, total=total, documents=documents, tokens=sink.tokens)

    def _prepare(self) -> Prepared:
        self.context.enter("loading")
        loaded, options, indexed = self._load(), self._options, self._index is not None
        vocabulary = loaded.vocabulary
        layout = options.layout(self._out, vocabulary)
        delimiter = options.named_delimiter(vocabulary, indexed=indexed)
        corpus = self._find_corpus()
        if options.delimiter is None:
            separator = corpus.options.text_separator
            may_stay = separator in vocabulary.specials and vocabulary.runs_in_core
            separated = may_stay and is_separated(corpus, self.context)
            delimiter = options.default_delimiter(
                vocabulary, separator, indexed=indexed, separated=separated
            )
        encoding = Encoding(
            vocabulary=vocabulary,
            delimiter=delimiter,
            width=layout.width,
            skip_unknown=corpus.options.on_error == "skip",
            limits=self._limits,
            indexed=indexed,
        )
        return Prepared(loaded, corpus, layout, encoding)

    def _load(self) -> Loaded:
        tokenizer = self._tokenizer
        if isinstance(tokenizer, str):
            return load_tokenizer(tokenizer, pattern=self._pattern, context=self.context)
        return tokenizer if isinstance(tokenizer, Loaded) else Loaded(tokenizer, label="")

    def _find_corpus(self) -> Corpus:
        corpus = self._sources
        if not isinstance(corpus, Corpus):
            corpus = resolve(
                corpus, self._reading, self.context, hold_out=False, limits=self._limits
            )
        if corpus.counts:
            cause = f"{corpus.counts[0].name} holds word counts, which cannot be encoded."
            raise UsageError(cause, "Give the text that was counted.", "sources")
        return corpus

    def _encode(
        self,
        prepared: Prepared,
        sink: Sink,
        start: Position | None = None,
        after_part: Callable[[Position], object] = id,
    ) -> ReadReport:
        corpus, encoding = prepared.corpus, prepared.encoding
        text = encoding.pass_over(corpus, self.context, self._threads)
        with text, ExitStack() as connection:
            remote = None
            if self._ray:
                from toktui.engine.encoding.ray_encode import encode_on_ray
                from toktui.engine.passes.cluster import connect, for_workers

                for_workers(corpus)  # refuses a pipe before Ray starts
                cluster = connection.enter_context(connect(self._ray, self.context, self._threads))
                remote = partial(encode_on_ray, cluster, encoding, sink, self._outcome)
            consume = BatchEncoder(encoding, self.context).into(sink, self._outcome, corpus)
            self._running = text, sink
            self.context.enter("encoding")
            read = text.run(consume, start, remote=remote, after_part=after_part).read
        if not read.text_bytes:
            raise no_text(corpus)
        self._tell(read, encoding)
        return read

    def _tell(self, read: ReadReport, encoding: Encoding) -> None:
        context, outcome = self.context, self._outcome
        if outcome.unmarked:
            context.warn(f"{outcome.unmarked} {MARK_EVERY_DOCUMENT}")
        if outcome.dropped:
            context.warn(
                f"Dropped {plural(outcome.dropped, 'character')} that the tokenizer lacks."
            )
        if read.cropped_documents:
            cropped = plural(read.cropped_documents, "document")
            context.note(f"Cropped {plural(read.cropped_chars, 'character')} from {cropped}.")
        if encoding.delimiter is None and self._options.delimiter is None and read.documents > 1:
            role, marks = ("eos", "only the index") if encoding.indexed else ("bos", "nothing")
            context.warn(
                f"The tokenizer has no {role} token, so {marks} marks where documents end."
                + (" --delimiter names another." if encoding.vocabulary.specials else "")
            )
