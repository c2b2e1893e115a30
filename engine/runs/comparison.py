"""Compares two saved trainings or prunings (runs) by their options and by their tokens."""

from dataclasses import dataclass

from toktui.engine.recipe.keywords import OPTIONS
from toktui.engine.recipe.options import Option
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True)
class OwnToken:
    """A token that the other run lacks."""

    id: int
    data: bytes


def differing_options(first: Run, second: Run) -> list[Option]:
    """The options that both recipes have, and in which they differ."""
    shared = (n for n in OPTIONS if hasattr(first.recipe, n) and hasattr(second.recipe, n))
    return [OPTIONS[n] for n in shared if getattr(first.recipe, n) != getattr(second.recipe, n)]


def own_tokens(vocabulary: Vocabulary, other: Vocabulary) -> list[OwnToken]:
    """The tokens that `other` lacks, specials included. Sorting by id puts the commonest first."""
    ordinary = (
        OwnToken(rank, data) for data, rank in vocabulary.ranks.items() if data not in other.ranks
    )
    named = (
        OwnToken(rank, text.encode())
        for text, rank in vocabulary.named.items()
        if text not in other.named
    )
    return sorted((*ordinary, *named), key=lambda token: token.id)
