"""Extending a tokenizer: its ids stay, and the new ones come after them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.loaded import Loaded
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.engine.training.base_split import with_recipes_split
from toktui.rustbpe import _core

WeightedCounters = Sequence[tuple[_core.Counter, int]]


class Floor(NamedTuple):
    """The thresholds that a pair or a character must meet to become a token."""

    min_occurrences: int = 1
    """The fewest times that it must occur in the text, whatever the sources' weights."""
    min_frequency: int = 1
    """The least count that it must have when each source's count is multiplied by its weight."""
    ascii_tokens: bool = True
    """Whether a new token may be all ASCII."""


def as_base(loaded: Loaded, recipe: Recipe) -> Vocabulary:
    """The tokenizer to extend. Raises if the recipe would change how it encodes."""
    base, name = loaded.vocabulary, recipe.extend
    base.require_bpe("extended")
    if base.model.matching != "merges":
        cause = f"needs a tokenizer that merges, and {name} takes the longest match."
        raise invalid("extend", cause, "Train a new one on all of the text.")
    split = with_recipes_split(base, recipe).stages
    from toktui.engine.runs.bases import as_parent  # the formats are slow to import

    return replace(as_parent(loaded, first_new_id=base.size), stages=split)


def allows_ascii_tokens(recipe: Recipe, counts: WeightedCounters) -> bool:
    """Whether a new token may be all ASCII.

    By default it may not in an extension whose text is mostly outside ASCII. That would change how
    English is encoded, for a model that has never seen the new tokens.
    """
    if recipe.ascii_tokens is not None:
        return recipe.ascii_tokens
    if recipe.extend is None:
        return True
    lead = 0.0
    for counter, weight in counts:
        in_ascii, others, marks, syllables = counter.letters()
        # A Korean, Chinese or Japanese character counts as three letters, one in `others`.
        lead += weight * (in_ascii - others - marks - 2 * syllables)
    return lead >= 0


def made_special(vocabulary: Vocabulary, texts: Sequence[str]) -> Vocabulary:
    """Turn those of the texts that are ordinary added tokens into specials, at the same ids."""
    chosen = [token for token in vocabulary.stages.always_matched if token.text in texts]
    if not chosen:
        return vocabulary
    # `added` lists a special only if it has a flag set.
    listed = vocabulary.stages.added
    added = (each for each in listed if each not in chosen or any(each.flags.values()))
    specials = {**vocabulary.specials, **{token.text: token.id for token in chosen}}
    return vocabulary.with_stages(specials=specials, added=tuple(added))


def with_total_size(recipe: Recipe, base: Vocabulary) -> Recipe:
    """The recipe with `--add` turned into a total. Raises if that leaves no room for a merge."""
    specials = len(recipe.specials_beside(base.named))
    if recipe.add and base.size + recipe.add > _core.MAX_VOCAB_SIZE:
        most = _core.MAX_VOCAB_SIZE - base.size
        raise invalid("add", f"{recipe.add:,} is too large.", f"Give at most {most:,}.")
    if 0 < recipe.add <= specials:
        cause = f"{recipe.add:,} leaves no room beside the new special tokens."
        raise invalid("add", cause, f"Give more than {specials:,}.")
    if not recipe.add and recipe.vocab_size <= base.size + specials:
        cause = f"{recipe.vocab_size:,} leaves no room: {recipe.extend} has {base.size:,} ids."
        remedy = f"Give the new total, such as {base.size + 8000}, or say --add 8000."
        raise invalid("vocab_size", cause, remedy)
    if recipe.add and recipe.superword_from >= base.size + recipe.add - specials:
        cause = f"leaves no room for superwords among {base.size + recipe.add:,} ids."
        raise invalid("superword_from", cause, "Lower it, or raise --add.")
    if 0 < recipe.superword_from < base.size:
        cause = f"lies inside {recipe.extend}, which has {base.size:,} ids."
        raise invalid("superword_from", cause, f"Give at least {base.size}.")
    return replace(recipe, vocab_size=base.size + recipe.add, add=0) if recipe.add else recipe


def new_units(
    base: Vocabulary,
    counts: WeightedCounters,
    room: int,
    floor: Floor,
    threads: int,
    stop: _core.Stop,
) -> list[tuple[bytes, int]]:
    """The bytes or characters to add before merging, each with its count, the commonest first.

    A byte or character needs a token before a merge can include it. Those that the base cannot
    encode at all are always added. A character that the base falls back to bytes for is added only
    if that saves more tokens than another merge would.
    """
    if base.model.alphabet == "bytes" and all(byte in base.ranks for byte in BYTE_TOKENS):
        return []
    missing: Counter[bytes] = Counter()
    occurrences: Counter[bytes] = Counter()
    for counter, weight in counts:
        for unit, count in counter.usage(base.encoder, base.model.alphabet == "chars", stop)[
            1
        ].items():
            missing[unit] += count * weight
            occurrences[unit] += count
    by_count = sorted(missing, key=lambda unit: (-missing[unit], unit))
    if not floor.ascii_tokens and base.model.has_unknown_token:  # these have an id to keep
        by_count = [unit for unit in by_count if not unit.isascii()]
    needed = [unit for unit in by_count if not _falls_back(unit, base)][:room]
    savings = {
        unit: missing[unit] * (len(unit) - 1)
        for unit in by_count
        if _falls_back(unit, base) and len(unit) > 1
        if missing[unit] >= floor.min_frequency and occurrences[unit] >= floor.min_occurrences
    }
    room -= len(needed)
    useful = sorted(savings, key=lambda unit: -savings[unit])[:room]
    if useful:
        trial = with_units(base, [*needed, *useful])
        rivals = _merge_frequencies(trial, counts, room, floor, threads, stop)
        # The first character displaces the last merge, the second the one before it, and so on.
        useful = [u for u, rival in zip(useful, rivals[::-1], strict=False) if savings[u] >= rival]
    return [(unit, missing[unit]) for unit in sorted([*needed, *useful], key=lambda u: -missing[u])]


def with_units(base: Vocabulary, units: Sequence[bytes]) -> Vocabulary:
    return base.with_tokens((*base.tokens, *[None] * (base.size - len(base.tokens)), *units))


def _falls_back(unit: bytes, base: Vocabulary) -> bool:
    byte_ids = base.model.fallback.byte_ids
    return bool(byte_ids) and all(byte_ids[byte] is not None for byte in unit)


def _merge_frequencies(
    start: Vocabulary,
    counts: WeightedCounters,
    room: int,
    floor: Floor,
    threads: int,
    stop: _core.Stop,
) -> list[int]:
    """How many tokens each of the next `room` merges would save, or 0 once the pairs run out."""
    trainer = _core.Trainer()
    trainer.train(
        counts,
        room,
        stop,
        **floor._asdict(),
        base=start.encoder,
        first_id=start.size,
        threads=threads,
    )
    frequencies = [frequency for _, _, frequency in trainer.merges()]
    return frequencies + [0] * (room - len(frequencies))
