"""What writing ids and counting them share: the tokenizer, the sources, and the pass itself."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from toktui.engine.base.errors import UsageError
from toktui.engine.base.jobs import Job, Result
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import plural
from toktui.engine.encoding.encoder import (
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
    spooled,
    usable_threads,
)
from toktui.engine.tokenizer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from toktui.engine.passes.cluster import Cluster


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
    cluster: "Cluster | None" = None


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
        """`out` matters here for its suffix, which decides the default delimiter.

        A `Corpus` brings its own held-out text, in place of the one that `options` would choose.
        """
        super().__init__(offline=offline)
        self._tokenizer, self._pattern = tokenizer, pattern
        self._sources, self._reading, self._limits = sources, reading or ReadOptions(), limits
        self._out, self._options = out, options or EncodeOptions()
        self._index = self._options.index_for(out)
        self._threads, self._ray = usable_threads(threads), ray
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
            texts = filter(None, [corpus, corpus.held_out])  # both must be marked alike
            separated = may_stay and all(is_separated(each, self.context) for each in texts)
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
                corpus,
                self._reading,
                self.context,
                validation=self._options.validation,
                holdout=self._options.holdout,
                hold_out=False,
                limits=self._limits,
            )
        if corpus.counts:
            cause = f"{corpus.counts[0].name} holds word counts, which cannot be encoded."
            raise UsageError(cause, "Give the text that was counted.", "sources")
        return corpus

    @contextmanager
    def _ready(self, prepared: Prepared) -> Iterator[Prepared]:
        """Add what both passes need: a connection to Ray, and a copy of a pipe that both read."""
        corpus, cluster = prepared.corpus, None
        with ExitStack() as resources:
            if self._ray:
                from toktui.engine.passes.cluster import connect, for_workers

                for each in filter(None, [corpus, corpus.held_out]):
                    for_workers(each)  # refuses a pipe before Ray starts
                cluster = resources.enter_context(connect(self._ray, self.context, self._threads))
            if corpus.holdout:
                corpus = resources.enter_context(spooled(corpus, self.context))
            yield replace(prepared, corpus=corpus, cluster=cluster)

    def _encode(
        self,
        prepared: Prepared,
        corpus: Corpus,
        sink: Sink,
        outcome: Outcome,
        start: Position | None = None,
        after_part: Callable[[Position], object] = id,
    ) -> ReadReport:
        """One pass over `corpus`, which is `prepared.corpus` or its held-out text."""
        encoding, is_held_out = prepared.encoding, corpus is not prepared.corpus
        # The two sides of a --holdout are in the same files, whose faults are told only once.
        context = self.context.muted() if corpus.is_holdout else self.context
        remote = None
        if prepared.cluster:
            from toktui.engine.encoding.ray_encode import encode_on_ray

            remote = partial(encode_on_ray, prepared.cluster, encoding, sink, outcome)
        with encoding.pass_over(corpus, context, self._threads) as text:
            consume = BatchEncoder(encoding, self.context).into(sink, outcome, corpus)
            self._running = text, sink
            self.context.enter("encoding held-out text" if is_held_out else "encoding")
            read = text.run(consume, start, remote=remote, after_part=after_part).read
        if not (read.text_bytes or is_held_out):
            raise no_text(corpus)
        if not read.text_bytes:
            self.context.warn(f"There are no held-out ids. {no_text(corpus).cause}")
        self._tell(read, outcome)
        if not is_held_out:
            self._warn_if_unmarked(read, encoding)
        return read

    def _tell(self, read: ReadReport, outcome: Outcome) -> None:
        context = self.context
        if outcome.dropped:
            context.warn(
                f"Dropped {plural(outcome.dropped, 'character')} that the tokenizer lacks."
            )
        if read.cropped_documents:
            cropped = plural(read.cropped_documents, "document")
            context.note(f"Cropped {plural(read.cropped_chars, 'character')} from {cropped}.")

    def _warn_if_unmarked(self, read: ReadReport, encoding: Encoding) -> None:
        if encoding.delimiter is None and self._options.delimiter is None and read.documents > 1:
            role, marks = ("eos", "only the index") if encoding.indexed else ("bos", "nothing")
            self.context.warn(
                f"The tokenizer has no {role} token, so {marks} marks where documents end."
                + (" --delimiter names another." if encoding.vocabulary.specials else "")
            )
