"""Panels that show one text as the tokens of each of several tokenizers."""

from collections.abc import Mapping, Sequence

from textual.containers import Container

from toktui.engine.base.units import plural
from toktui.engine.evaluation import Evaluation, Row
from toktui.engine.tokenizer.inspection import TextToken, tokenize
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.tui.text import line, muted
from toktui.tui.widgets.token_flow import TokenFlow

DRAWN_TOKENS = 4000
EXCERPT_CHARS = 3000


def cut_by_each(
    vocabularies: Mapping[str, Vocabulary], text: str
) -> dict[str, Sequence[TextToken]]:
    return {name: tokenize(vocabulary, text) for name, vocabulary in vocabularies.items()}


def cuts_of(row: Row, evaluation: Evaluation) -> dict[str, Sequence[TextToken]]:
    names = evaluation.labels
    vocabularies = {names[column.name]: column.vocabulary for column in evaluation.columns}
    return cut_by_each(vocabularies, row.text[:EXCERPT_CHARS])


class Cuts(Container):
    """A panel of tokens for each tokenizer: stacked, unless the stylesheet says otherwise."""

    async def wait_for(self, names: Sequence[str]) -> None:
        """Show a panel for each of the tokenizers that are still loading."""
        if not self.children:
            await self.mount_all(TokenFlow(empty="Loading…") for _ in names)
            for flow, name in zip(self.query(TokenFlow), names, strict=True):
                flow.border_title = line(name)

    async def show(self, cuts: Mapping[str, Sequence[TextToken]], *, show_ids: bool) -> None:
        if len(self.children) != len(cuts):
            await self.remove_children()
            await self.mount_all(TokenFlow() for _ in cuts)
        counts = [len(pieces) for pieces in cuts.values()]
        fewest, most = min(counts, default=0), max(counts, default=0)
        for flow, (name, pieces) in zip(self.query(TokenFlow), cuts.items(), strict=False):
            star = " ★" if len(pieces) == fewest < most else ""
            count = line(plural(len(pieces), "token"), "bold $foreground")
            flow.border_title = line(f"{name} · ") + count + line(star, "$accent")
            flow.border_subtitle = muted(_caption(pieces))
            flow.say(muted("Nothing to cut."))
            flow.show(pieces[:DRAWN_TOKENS], show_ids=show_ids)


def _caption(pieces: Sequence[TextToken]) -> str:
    if not pieces:
        return ""
    ratio = f"{sum(len(piece.data) for piece in pieces) / len(pieces):.2f} bytes per token"
    return f"the first {DRAWN_TOKENS:,} · {ratio}" if len(pieces) > DRAWN_TOKENS else ratio
