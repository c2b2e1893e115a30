"""Lines up the tokens that several tokenizers give one text, to show where they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from toktui.engine.tokenizer.inspection import TextToken, tokenize
from toktui.engine.tokenizer.library import replace_surrogates
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True)
class Stretch:
    """A piece of the text between two consecutive token boundaries that all tokenizers share."""

    cuts: tuple[Sequence[TextToken], ...]
    """The tokens of this piece, with one sequence for each tokenizer."""

    @property
    def differs(self) -> bool:
        return len({tuple(token.data for token in cut) for cut in self.cuts}) > 1


def align(vocabularies: Sequence[Vocabulary], text: str) -> list[Stretch]:
    text = replace_surrogates(text)
    cuts = [tokenize(vocabulary, text) for vocabulary in vocabularies]
    if not any(cuts):
        return []
    edges = [_edges(*each, text) for each in zip(vocabularies, cuts, strict=True)]
    shared = sorted(set(edges[0]).intersection(*edges) - {0, len(text.encode())})
    bounds = [[0] * len(cuts), *([own[at] for own in edges] for at in shared), [*map(len, cuts)]]
    return [
        Stretch(tuple(cut[start:end] for cut, start, end in zip(cuts, starts, ends, strict=True)))
        for starts, ends in pairwise(bounds)
    ]


def _edges(vocabulary: Vocabulary, tokens: Sequence[TextToken], text: str) -> dict[int, int]:
    """Maps each byte offset of the text at which a token ends to the number of tokens so far."""
    if b"".join(token.data for token in tokens) == text.encode():
        ends = accumulate(len(token.data) for token in tokens)
        return {end: count for count, end in enumerate(ends, start=1)}
    if any(token.id is None for token in tokens):
        return {}
    # A normaliser or a prefix space has changed the text, so only the encoder knows the places.
    _, spans = vocabulary.encoder.encode_with_offsets(text)
    byte_offsets = [0, *accumulate(len(char.encode()) for char in text)]
    return {
        byte_offsets[end]: count
        for count, ((_, end), (next_start, _)) in enumerate(pairwise(spans), start=1)
        if end <= next_start
    }
