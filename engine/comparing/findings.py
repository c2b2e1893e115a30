"""Describes how a tokenizer treats marks, digits and line breaks, in short sentences.

A sentence is given only if the compared texts show that behaviour.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from toktui.engine.base.units import listed, plural
from toktui.engine.tokenizer.reach import count_unreachable
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_NOTABLE_SHARE = 0.001
"""What affects a smaller share of a text, such as a stray quotation, is too rare to report."""
_MOST_MARKED_LETTERS = 20
_PUNCTUATION_THEN_BREAK = re.compile(rb"[!-/:-@\[-`{-~][\r\n]")
_UNFINISHED_CHARACTER = re.compile(
    rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z"
)
_DIGITS = re.compile(rb"[0-9]+")
_GROUPINGS = {
    (2, 2, 2, 1): "in pairs from the left",
    (1, 2, 2, 2): "in pairs from the right",
    (3, 3, 1): "in threes from the left",
    (1, 3, 3): "in threes from the right",
}


@dataclass(frozen=True)
class TokenUses:
    """How the compared texts use one tokenizer's tokens, which the sentences are based on."""

    vocabulary: Vocabulary
    uses: Sequence[int]
    """How often each id occurs in the texts."""
    chars: int
    """The number of characters in the texts."""
    marked: Mapping[str, Sequence[str]]
    """The result of `marked_letters`, by text or language."""

    @cached_property
    def used(self) -> list[tuple[bytes, int]]:
        """Each ordinary token that occurs in the texts, and how often it does."""
        pairs = zip(self.vocabulary.tokens, self.uses, strict=False)
        return [(token, uses) for token, uses in pairs if token and uses]


def find_all(evidence: TokenUses) -> tuple[str, ...]:
    finders = (_cut_marks, _divided_characters, _joined_breaks, _digit_groups, _unreachable)
    return tuple(filter(None, (finder(evidence) for finder in finders)))


def marked_letters(text: str) -> list[str]:
    """Some of the text's letters, each with its combining mark. Empty if such letters are rare."""
    marks = "".join(char for char in set(text) if unicodedata.category(char).startswith("M"))
    found = re.findall(rf"[^\W\d_][{marks}]", text) if marks else []
    is_notable = len(found) >= _NOTABLE_SHARE * len(text)
    return list(dict.fromkeys(found))[:_MOST_MARKED_LETTERS] if is_notable else []


def _cut_marks(evidence: TokenUses) -> str | None:
    names = [
        name
        for name, pairs in evidence.marked.items()
        if any(len(_split(evidence.vocabulary, pair)) > 1 for pair in pairs)
    ]
    return f"It cuts words at combining marks, in {listed(names)}." if names else None


def _divided_characters(evidence: TokenUses) -> str | None:
    """A sentence on how many characters take several tokens, or None if few do.

    They are counted by the tokens that end inside a character and hold its first byte.
    """
    divided = sum(uses for token, uses in evidence.used if _UNFINISHED_CHARACTER.search(token))
    share = divided / evidence.chars
    if share < _NOTABLE_SHARE:
        return None
    return f"{share:.1%} of the text's characters take several tokens."


def _joined_breaks(evidence: TokenUses) -> str | None:
    uses = [uses for token, uses in evidence.used if _PUNCTUATION_THEN_BREAK.search(token)]
    if not uses:
        return None
    share = sum(uses) / sum(evidence.uses)
    joining = plural(len(uses), "token joins", "tokens join")
    amount = f"{share:.1%}" if share >= _NOTABLE_SHARE else f"under {_NOTABLE_SHARE:.1%}"
    return f"{joining} punctuation to a line break: {amount} of the text's tokens."


def _digit_groups(evidence: TokenUses) -> str | None:
    runs = [len(run) for token, _ in evidence.used for run in _DIGITS.findall(token)]
    if not runs:
        return None
    words = _split(evidence.vocabulary, "1234567")
    groups = tuple(filter(None, (len(word.strip()) for word in words)))
    if grouping := _GROUPINGS.get(groups):
        return f"It groups digits {grouping}."
    if max(runs) == 1:
        return "It gives each digit a token of its own."
    return f"It groups digits irregularly, up to {max(runs)} in a token."


def _unreachable(evidence: TokenUses) -> str | None:
    count = count_unreachable(evidence.vocabulary)
    return f"It has {plural(count, 'token')} that no text reaches." if count else None


def _split(vocabulary: Vocabulary, text: str) -> list[str]:
    with suppress(_core.TextError):  # a user's own pattern need not match everything
        return vocabulary.model.split(vocabulary.stages, text)
    return [text]
