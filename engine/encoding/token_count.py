"""`encode --count`: how many ids an encoding would write."""

from dataclasses import dataclass, field

from toktui.engine.encoding.encoder import TokenCounter
from toktui.engine.encoding.options import Delimiter
from toktui.engine.encoding.pass_job import EncodingPassJob


@dataclass(frozen=True, kw_only=True)
class TokenCount:
    tokens: int
    """With the delimiters."""
    documents: int
    text_bytes: int
    delimiter: Delimiter | None
    dropped: int
    seconds: float = field(compare=False)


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
