"""Reads and encodes a whole corpus, on this machine or on Ray.

The ids go to a sink: a function that receives them batch by batch, such as a writer of files.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from toktui.engine.base.context import Context
from toktui.engine.base.units import plural
from toktui.engine.encoding.chat_summary import ChatSummary, ChatTally
from toktui.engine.encoding.encoder import BatchEncoder, IdBatch, Sink
from toktui.engine.encoding.plan import EncodePlan
from toktui.engine.passes.ray_option import cluster_if_asked
from toktui.engine.passes.reading import Pass, Position
from toktui.engine.sources import Corpus, ReadReport, no_text, spooled
from toktui.engine.sources.kinds.rows import MESSAGE_COLUMNS

if TYPE_CHECKING:
    from toktui.engine.passes.cluster import Cluster


@dataclass(frozen=True)
class EncodeDetail:
    """The progress of encoding, for front ends."""

    documents: int = 0
    tokens: int = 0


@dataclass
class Tally:
    """How far the encoding of the training text, or of the held-out text, has come."""

    position: Position = field(default_factory=Position)
    tokens: int = 0
    dropped: int = 0
    """How many characters were left out because the tokenizer has no token for them."""
    chat: ChatTally | None = None

    @property
    def documents(self) -> int:
        """The number of documents, or of conversations, that were written."""
        return self.chat.conversations if self.chat else self.read.documents

    @property
    def chat_summary(self) -> ChatSummary | None:
        return self.chat.summary(self.read.malformed) if self.chat else None

    @property
    def read(self) -> ReadReport:
        return self.position.summary.read


@dataclass(frozen=True)
class CorpusEncoder:
    """Encodes the texts of one plan: `run` is called for `corpus`, and for the held-out text."""

    plan: EncodePlan
    cluster: "Cluster | None"
    context: Context

    @property
    def corpus(self) -> Corpus:
        return self.plan.corpus

    def run(
        self,
        corpus: Corpus,
        tally: Tally,
        sink: Sink | None = None,
        after_part: Callable[[], object] = lambda: None,
    ) -> None:
        """Encode `corpus` from where `tally` stands to its end, and keep `tally` up to date."""
        encoding, context = self.plan.encoding, self.context
        if encoding.chat and tally.chat is None:
            tally.chat = ChatTally()

        def take(batch: IdBatch) -> Callable[[], object] | None:
            tally.tokens += batch.tokens
            tally.dropped += batch.dropped
            if tally.chat and batch.chat:
                tally.chat.add(batch.chat)
            return sink(batch) if sink else None

        def report(text: Pass) -> None:
            read = text.report()
            context.report(read.text_bytes, read.estimated_bytes, earlier=text.resumed_bytes)
            context.describe(EncodeDetail(read.documents, tally.tokens))

        def end_part(position: Position) -> None:
            tally.position = position
            after_part()

        remote = None
        if self.cluster:
            from toktui.engine.encoding.ray_encode import encode_on_ray

            remote = partial(encode_on_ray, self.cluster, encoding, take, wants_ids=bool(sink))
        consume = BatchEncoder(encoding, context.stop).into(take, corpus)
        context.enter("encoding" if corpus is self.corpus else "encoding held-out text")
        with Pass(
            corpus,
            encoding.vocabulary.splitter,
            # With --holdout both texts come from the same files, so warn of their faults only once.
            context.muted() if corpus.is_holdout else context,
            encoding.limits,
            self.plan.request.resources.threads,
            ordered=True,
            on_progress=report,
        ) as text:
            text.run(consume, tally.position, remote=remote, after_part=end_part)
        self._remark_on(corpus, tally)

    def _remark_on(self, corpus: Corpus, tally: Tally) -> None:
        """Refuse training text that is empty, and say what the ids leave out."""
        context, read, encoding = self.context, tally.read, self.plan.encoding
        is_training = corpus is self.corpus
        if not read.text_bytes:
            if is_training:
                raise no_text(corpus)
            context.warn(f"There are no held-out ids. {no_text(corpus).cause}")
        if tally.chat:
            tally.chat.remark(context, is_training=is_training)
            return
        if is_training and _holds_conversations(corpus, tally):
            context.note(
                "These are conversations, and were encoded as plain text, with no roles, template "
                "or loss mask. For fine-tuning, pass --chat."
            )
        if tally.dropped:
            context.warn(f"Dropped {plural(tally.dropped, 'character')} that the tokenizer lacks.")
        if read.cropped_documents:
            cropped = plural(read.cropped_documents, "document")
            context.note(f"Cropped {plural(read.cropped_chars, 'character')} from {cropped}.")
        lacks_default = encoding.delimiter is None and self.plan.request.options.delimiter is None
        if is_training and lacks_default and read.documents > 1:
            role, marks = ("eos", "only the index") if encoding.indexed else ("bos", "nothing")
            context.warn(
                f"The tokenizer has no {role} token, so {marks} marks where documents end."
                + (" --delimiter names another." if encoding.vocabulary.specials else "")
            )


def _holds_conversations(corpus: Corpus, tally: Tally) -> bool:
    """Whether the text came from a column of chat messages, named by the user or guessed."""
    findings = tally.position.summary.findings
    guessed = (each.detail.strip("'") for each in findings if each.topic == "other_column")
    names = (*corpus.options.text_column, *guessed)
    return any(name.strip().casefold() in MESSAGE_COLUMNS for name in names)


@contextmanager
def open_encoder(plan: EncodePlan, context: Context) -> Iterator[CorpusEncoder]:
    """Open the encoder for a plan, connected to Ray if `--ray` asks for that.

    With `--holdout` the corpus is read twice, so a pipe is first copied to a file.
    """
    corpus = plan.corpus
    corpora = [each for each in (corpus, corpus.held_out) if each]
    with (
        cluster_if_asked(plan.request.resources, corpora, context) as cluster,
        spooled(corpus, context) if corpus.holdout else nullcontext(corpus) as readable,
    ):
        try:
            yield CorpusEncoder(replace(plan, corpus=readable), cluster, context)
        finally:
            if plan.encoding.chat:
                from toktui.engine.chat import sandbox

                sandbox.close_idle()
