"""Makes a tokenizer smaller by dropping its last merges, on which no earlier merge depends."""

from toktui.engine.base.errors import UsageError
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core


def cut_to_size(vocabulary: Vocabulary, size: int) -> Vocabulary:
    """Drop the last merges, and move down the special tokens that follow them."""
    if size == vocabulary.size:
        return vocabulary
    vocabulary.require_bpe("cut to a size")
    if vocabulary.model.table.has_list and not _inherited(vocabulary):
        cause = "This tokenizer's merges do not follow its ids, so it has no last merges to drop."
        raise UsageError(cause, "Use `toktui prune` to make it smaller.", "vocab_size")
    least, trailing = smallest_size(vocabulary), trailing_specials(vocabulary)
    if size < least == vocabulary.size:
        cause = f"All {least:,} ids of this tokenizer must stay, so it has no last merges to drop."
        raise UsageError(cause, "Use `toktui prune` to make it smaller.", "vocab_size")
    if not least <= size < vocabulary.size:
        raise UsageError(
            f"A tokenizer of {vocabulary.size:,} ids cannot be cut to {size:,}.",
            f"Give --vocab-size between {least:,} and {vocabulary.size:,}.",
            "vocab_size",
        )
    end = min(size - len(trailing), len(vocabulary.tokens))
    moved = {text: size - len(trailing) + offset for offset, text in enumerate(trailing)}
    table = vocabulary.model.table
    if vocabulary.stages.added or table.has_list:
        new_ids = {vocabulary.named[text]: rank for text, rank in moved.items()}
        kept = range(max(end, _inherited(vocabulary)))
        return vocabulary.renumbered(dict(zip(kept, kept, strict=True)) | new_ids)
    # No ordinary id moves, so the slower `renumbered` is not needed.
    tokens = list(table.tokens[:end])
    while tokens[-1] is None:
        tokens.pop()
    halves = {rank: pair for rank, pair in table.halves.items() if rank < end}
    smaller = vocabulary.with_model(table=_core.TokenTable(tokens, halves))
    return smaller.with_stages(specials={**vocabulary.specials, **moved})


def cut_and_renumber(vocabulary: Vocabulary, size: int) -> Vocabulary:
    """Cut a tokenizer whose merges are not in the order of its ids, keeping the earliest tokens.

    Ordinary ids move, so the result is good for measuring, and does not fit the model's weights.
    """
    tokens, ranks = vocabulary.tokens, vocabulary.ranks
    byte_ids = (rank for rank in vocabulary.model.fallback.byte_ids if rank is not None)
    kept = {*vocabulary.named.values(), *byte_ids}
    kept.update(rank for token, rank in ranks.items() if _is_letter(token, vocabulary))
    if size < len(kept):
        cause = f"Its alphabet and its special tokens alone take {len(kept):,} ids."
        raise UsageError(cause, "Use `toktui prune` to make it smaller.", "vocab_size")
    # SentencePiece numbers its tokens as it learns them, and its list of merges is made afterwards.
    merges = () if vocabulary.stages.metaspace else vocabulary.model.table.listed or ()
    merged = ((tokens[left] or b"") + (tokens[right] or b"") for left, right in merges)
    learned = dict.fromkeys([*(ranks[t] for t in merged if t in ranks), *sorted(ranks.values())])
    kept.update([rank for rank in learned if rank not in kept][: size - len(kept)])
    return vocabulary.renumbered({rank: new for new, rank in enumerate(sorted(kept))})


def smallest_size(vocabulary: Vocabulary) -> int:
    """The smallest size that keeps the alphabet, added tokens, and ids inherited from a base."""
    trailing = trailing_specials(vocabulary)
    fixed = [rank for text, rank in vocabulary.named.items() if text not in trailing]
    fixed += filter(None, vocabulary.model.fallback.byte_ids)
    letters = (rank for token, rank in vocabulary.ranks.items() if _is_letter(token, vocabulary))
    return max(max((*fixed, *letters), default=0) + 1, _inherited(vocabulary)) + len(trailing)


def trailing_specials(vocabulary: Vocabulary) -> list[str]:
    """The specials and other added tokens that follow the last merge, in order."""
    first = max(len(vocabulary.tokens), _inherited(vocabulary))
    trailing = (text for text, rank in vocabulary.named.items() if rank >= first)
    return sorted(trailing, key=vocabulary.named.__getitem__)


def _inherited(vocabulary: Vocabulary) -> int:
    """How many of the first ids come from a tokenizer that was extended or pruned."""
    lineage = vocabulary.lineage
    return max(lineage.first_new_id, len(lineage.kept)) if lineage else 0


def _is_letter(token: bytes, vocabulary: Vocabulary) -> bool:
    return (
        len(token if vocabulary.model.alphabet == "bytes" else token.decode(errors="replace")) == 1
    )
