"""How two runs differ: in their recipes, and in their tokens."""

from dataclasses import dataclass

from toktui.engine.recipe.keywords import OPTIONS
from toktui.engine.recipe.options import Option, changed_options
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True)
class OwnToken:
    """A token that the other run lacks."""

    id: int
    data: bytes


def differing_options(first: Run, second: Run) -> list[Option]:
    return [OPTIONS[name] for name in changed_options(first.recipe, second.recipe)]


def own_tokens(vocabulary: Vocabulary, other: Vocabulary) -> list[OwnToken]:
    """Those that `other` lacks, by id, which puts the commonest first. Specials count too."""
    ordinary = (
        OwnToken(rank, data) for data, rank in vocabulary.ranks.items() if data not in other.ranks
    )
    named = (
        OwnToken(rank, text.encode())
        for text, rank in vocabulary.named.items()
        if text not in other.named
    )
    return sorted((*ordinary, *named), key=lambda token: token.id)
