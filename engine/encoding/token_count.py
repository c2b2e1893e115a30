"""`encode --count`: how many ids an encoding would write."""

from dataclasses import dataclass, field, replace

from toktui.engine.base.context import Context
from toktui.engine.base.tables import ReportTable, Tabular, numbers
from toktui.engine.encoding.chat_summary import ChatSummary
from toktui.engine.encoding.options import Delimiter
from toktui.engine.encoding.plan import EncodeRequest, make_plan
from toktui.engine.encoding.reading import CorpusEncoder, EncodeDetail, Tally, open_encoder
from toktui.engine.sources import Corpus


@dataclass(frozen=True, kw_only=True)
class TokenCount(Tabular):
    tokens: int
    """The number of ids, including the delimiters between documents."""
    documents: int
    text_bytes: int
    delimiter: Delimiter | None
    dropped: int
    chat: ChatSummary | None = None
    held_out: "TokenCount | None" = None
    """The count of the held-out text. No total above includes it."""
    seconds: float = field(compare=False)

    def tables(self) -> list[ReportTable]:
        figures = {"Tokens": self.tokens, "Documents": self.documents, "Bytes": self.text_bytes}
        table = ReportTable.of("Token count", [numbers(name, [n]) for name, n in figures.items()])
        held_out = self.held_out.tables() if self.held_out else []
        return [table, *(replace(each, title="Held out") for each in held_out)]


def count_tokens(request: EncodeRequest, context: Context) -> TokenCount:
    context.describe(EncodeDetail())
    plan = make_plan(request, context)

    def count(encoder: CorpusEncoder, corpus: Corpus) -> TokenCount:
        tally = Tally()
        encoder.run(corpus, tally)
        return TokenCount(
            tokens=tally.tokens,
            documents=tally.documents,
            chat=tally.chat_summary,
            text_bytes=tally.read.text_bytes,
            delimiter=plan.encoding.delimiter,
            dropped=tally.dropped,
            seconds=context.seconds,
        )

    with open_encoder(plan, context) as encoder:
        corpus = encoder.corpus
        held_out = count(encoder, corpus.held_out) if corpus.held_out else None
        return replace(count(encoder, corpus), held_out=held_out)
