"""`encode --count`: how many ids an encoding would write."""

from dataclasses import dataclass, field

from toktui.engine.base.tables import Table, Tabular, numbers
from toktui.engine.encoding.encoder import TokenCounter
from toktui.engine.encoding.options import Delimiter
from toktui.engine.encoding.pass_job import EncodingPassJob


@dataclass(frozen=True, kw_only=True)
class TokenCount(Tabular):
    tokens: int
    """With the delimiters."""
    documents: int
    text_bytes: int
    delimiter: Delimiter | None
    dropped: int
    seconds: float = field(compare=False)

    def tables(self) -> list[Table]:
        figures = {"Tokens": self.tokens, "Documents": self.documents, "Bytes": self.text_bytes}
        return [Table.of("Token count", [numbers(name, [n]) for name, n in figures.items()])]


class TokenCountJob(EncodingPassJob[TokenCount]):
    title = "Counting tokens"

    def _work(self) -> TokenCount:
        prepared = self._prepare()
        counter = TokenCounter(prepared.layout.width)
        read = self._encode(prepared, counter)
        return TokenCount(
            tokens=counter.tokens,
            documents=read.documents,
            text_bytes=read.text_bytes,
            delimiter=prepared.encoding.delimiter,
            dropped=self._outcome.dropped,
            seconds=self.seconds,
        )
