"""Tokenizers given as a vocabulary of spellings and a list of merges.

Their readers join only the listed pairs, in the list's order. tiktoken joins any two neighbours
that spell a token, lowest id first. Yet two neighbours can spell a token in only one way, the way
that encoding the token's own bytes ends. So the rules agree on every text exactly when the list
has those pairs in the order of their ids; any other pair in it is never met. Such a list is
dropped on reading, which leaves a tokenizer that every format can hold.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from toktui.engine.formats import spelling
from toktui.engine.formats.parsing import checked, explaining_faults
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

Pair = Sequence[str]


def spell(vocabulary: Vocabulary) -> tuple[dict[str, int], list[Pair]]:
    """The id of each ordinary token and the list of merges, spelled as the files spell them."""
    texts = spelling.spell_tokens(vocabulary)
    listed = vocabulary.model.table.listed
    pairs = vocabulary.merges.values() if listed is None else listed
    merges: list[Pair] = [(texts[left], texts[right]) for left, right in pairs]
    return {text: rank for rank, text in texts.items()}, merges


def in_order(*tables: Mapping[str, int]) -> dict[str, int]:
    entries = chain.from_iterable(table.items() for table in tables)
    return dict(sorted(entries, key=lambda entry: entry[1]))


def spelling_clash(vocabulary: Vocabulary) -> str | None:
    """Describe an added token that has an ordinary token's spelling but another id, if any."""
    added = list(_added_as_tokens(vocabulary, vocabulary.named))
    # Return early in the usual case. Every training calls this, and `ranks` is slow to build.
    if {token for _, token in added}.isdisjoint(vocabulary.tokens):
        return None
    for text, token in added:
        if vocabulary.ranks.get(token, vocabulary.named[text]) != vocabulary.named[text]:
            return f"it has one id for each spelling, and {text!r} is also an ordinary token"
    return None


def special_may_be_a_word(vocabulary: Vocabulary) -> bool:
    """Whether the split may give a word that is spelled exactly as a special token is."""
    tokens = _added_as_tokens(vocabulary, vocabulary.specials)
    return any(_may_be_a_word(token, vocabulary) for _, token in tokens)


def _added_as_tokens(vocabulary: Vocabulary, texts: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Each text, and the bytes that it would stand for among the ordinary tokens."""
    for text in texts:
        if not vocabulary.stages.metaspace:
            with suppress(UnicodeEncodeError):
                yield text, spelling.to_bytes(text)
        elif " " not in text:
            yield text, spelling.unmark_spaces(text)


def unreachable_token(vocabulary: Vocabulary) -> bytes | None:
    """A token that no merge makes, but that would be used for a word equal to it."""
    for rank in vocabulary.encoder.unreachable():
        token = vocabulary.token_bytes(rank)
        if rank not in vocabulary.model.table.halves and _may_be_a_word(token, vocabulary):
            return token
    return None


def _may_be_a_word(token: bytes, vocabulary: Vocabulary) -> bool:
    # A chain of splits is too hard to predict, so assume that the token can be a word.
    if vocabulary.stages.steps is not None:
        return True
    try:
        return len(vocabulary.splitter.split(token.decode())) == 1
    except ValueError:  # part of a character, or text that the pattern does not match
        return False


def read(vocab: object, merges: object, path: Path) -> _core.SpelledTokens:
    """Parse a vocabulary and its merges in the core.

    `vocab` maps spellings to ids, and each merge is `"left right"` or `[left, right]`.

    Either may be given as the bytes of its JSON, which is several times faster.
    """
    parts = (x if isinstance(x, bytes) else json.dumps(x).encode() for x in (vocab, merges))
    with explaining_faults(path):
        return _core.SpelledTokens(*parts)


def build(frame: Vocabulary, spelled: _core.SpelledTokens, path: Path) -> Vocabulary:
    """Add a file's tokens and merges to `frame`, a tokenizer that has everything but those."""
    is_marked, model = bool(frame.stages.metaspace), frame.model
    with explaining_faults(path):
        table = spelled.ordinary(frame.specials, frame.named, is_marked, model.fallback.byte_ids)
    if not is_marked:
        by_ids = checked(frame.with_model(table=table.without_list(), whole_words=True), path)
        if by_ids.encoder.merges_as(table):
            is_same = model.whole_words or unreachable_token(by_ids) is None
            return by_ids if is_same else by_ids.with_model(whole_words=False)
    return checked(frame.with_model(table=table), path)
