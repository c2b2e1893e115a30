"""`encode --count`: how many ids an encoding would write."""

from dataclasses import dataclass, field, replace

from toktui.engine.base.tables import Table, Tabular, numbers
from toktui.engine.encoding.encoder import Outcome, TokenCounter
from toktui.engine.encoding.options import Delimiter
from toktui.engine.encoding.pass_job import EncodingPassJob, Prepared
from toktui.engine.sources import Corpus


@dataclass(frozen=True, kw_only=True)
class TokenCount(Tabular):
    tokens: int
    """With the delimiters."""
    documents: int
    text_bytes: int
    delimiter: Delimiter | None
    dropped: int
    held_out: "TokenCount | None" = None
    """The same for the held-out text. No total above includes it."""
    seconds: float = field(compare=False)

    def tables(self) -> list[Table]:
        figures = {"Tokens": self.tokens, "Documents": self.documents, "Bytes": self.text_bytes}
        table = Table.of("Token count", [numbers(name, [n]) for name, n in figures.items()])
        held_out = self.held_out.tables() if self.held_out else []
        return [table, *(replace(each, title="Held out") for each in held_out)]


class TokenCountJob(EncodingPassJob[TokenCount]):
    title = "Counting tokens"

    def _work(self) -> TokenCount:
        with self._ready(self._prepare()) as prepared:
            corpus = prepared.corpus
            held_out = self._count(prepared, corpus.held_out) if corpus.held_out else None
            return replace(self._count(prepared, corpus), held_out=held_out)

    def _count(self, prepared: Prepared, corpus: Corpus) -> TokenCount:
        counter, outcome = TokenCounter(prepared.layout.width), Outcome()
        read = self._encode(prepared, corpus, counter, outcome)
        return TokenCount(
            tokens=counter.tokens,
            documents=read.documents,
            text_bytes=read.text_bytes,
            delimiter=prepared.encoding.delimiter,
            dropped=outcome.dropped,
            seconds=self.seconds,
        )
