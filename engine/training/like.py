"""`--like`: trains a new vocabulary that keeps everything else of another tokenizer, the base.

It keeps the base's normalizer, split, added tokens with their roles, and chat template.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count

from toktui.engine.base.context import Notice
from toktui.engine.formats import spelling
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.tokenizer.stages import WHOLE_TEXT, AddedToken
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, ModelConfig, Vocabulary
from toktui.engine.training.base_split import with_recipes_split
from toktui.rustbpe import _core

_USUAL_ASCII = tuple(bytes([byte]) for byte in (*b"\t\n\r", *range(ord(" "), ord("~") + 1)))


def untrained(base: Vocabulary, recipe: Recipe) -> Vocabulary:
    """The base without its merges. Its added tokens come first, in their order, then an alphabet.

    An alphabet of characters is completed from the counts, as an extension's is.
    """
    base.require_bpe("given to --like")
    base = with_recipes_split(base, recipe)
    fallback = base.model.fallback
    needed = {base.ranks.get(_as_token(text, base)) for text in base.config.token_texts}
    others = {fallback.unknown_id, *fallback.byte_ids, *needed} - {*base.named.values()}
    kept = [*sorted({*base.named.values()}), *sorted(i for i in others if i is not None)]
    new_ids = {old: new for new, old in enumerate(kept)}
    tokens = [base.model.table.get(old) for old in kept]
    is_ordinary = {token for token in tokens if base.ranks.get(token or b"") in new_ids}
    tokens += (letter for letter in _alphabet(base) if letter not in is_ordinary)
    while tokens and tokens[-1] is None:
        tokens.pop()
    return replace(
        base.with_model(table=_core.TokenTable(tokens), fallback=fallback.renumbered(new_ids)),
        stages=base.stages.renumbered(new_ids),
        config=_new_config(base, new_ids),
        lineage=None,
    )


def _as_token(text: str, base: Vocabulary) -> bytes:
    """The bytes of the ordinary token that a `tokenizer.json` spells as `text`."""
    if base.stages.metaspace:
        return spelling.unmark_spaces(text)
    try:
        return spelling.to_bytes(text)
    except UnicodeEncodeError:
        return b""


def _alphabet(base: Vocabulary) -> tuple[bytes, ...]:
    """The tokens to start from: all bytes or, with byte fallback, the usual ASCII characters.

    An ASCII character needs its own token because a fallback byte cannot be merged.
    """
    if base.model.alphabet == "bytes":
        return BYTE_TOKENS
    letters = _USUAL_ASCII if base.model.fallback.byte_ids else ()
    return tuple(letter for letter in letters if letter.decode() not in base.named)


def _new_config(base: Vocabulary, new_ids: Mapping[int, int]) -> ModelConfig:
    """The base's settings for transformers, with ids such as `pad_token_id` renumbered.

    The settings also name a tokenizer class. If the base's class would ignore the normaliser or
    split that the new tokens are learned with, it is replaced by one that applies them.

    Ids outside these settings need no change, because export looks them up by their text.
    """
    from toktui.engine.formats.hf import classes  # the formats are slow to import

    config = base.config
    settings = classes.for_stages(config.settings, base.stages)
    for key, old in config.settings.items():
        if key.endswith("_token_id") and isinstance(old, int):
            settings[key] = new_ids.get(old)
    return replace(config, settings=settings)


def check(start: Vocabulary, recipe: Recipe) -> None:
    """Raise if the recipe's options cannot work with `start`, the result of `untrained`."""
    specials = len(recipe.specials_beside(start.named))
    if recipe.vocab_size < (least := start.size + specials + 1):
        cause = (
            f"{recipe.vocab_size:,} has no room for the alphabet and the {len(start.named):,} "
            f"added tokens of {recipe.like}."
        )
        raise invalid("vocab_size", cause, f"Give at least {least:,}.")
    if 0 < recipe.superword_from < start.size:
        cause = f"lies among the {start.size:,} ids of the alphabet and the added tokens."
        raise invalid("superword_from", cause, f"Give at least {start.size}.")
    for name in ("forbid", "word_cap"):
        if getattr(recipe, name) and has_no_words(start, recipe):
            cause = f"applies to words, and {recipe.like} does not split text."
            raise invalid(name, cause, "Add --pattern qwen35 to learn tokens within words.")


def for_counting(start: Vocabulary, recipe: Recipe) -> Vocabulary:
    """The tokenizer that splits text into words for counting.

    It is `start` itself, unless that is in SentencePiece's style. If such a tokenizer does not
    split text, the words are whole documents, or the matches of `--pattern`. Its words could
    contain `<s>` or `<0x0A>`, and a second token with that spelling could not be exported. So those
    texts are made added tokens, which counting leaves out.
    """
    if not start.stages.metaspace:
        return start
    if start.stages.steps == ():
        start = start.with_stages(
            steps=None, pattern=recipe.regex if recipe.pattern else WHOLE_TEXT
        )
    flagged = {token.text: token for token in start.stages.added}
    byte_names = spelling.BYTE_NAMES if start.model.fallback.byte_ids else ()
    new = [*recipe.specials_beside(start.named), *byte_names]
    ids = dict(zip(new, count(start.size))) | start.named
    added = (flagged.get(text, AddedToken(text, rank)) for text, rank in ids.items())
    return start.with_stages(specials={}, added=tuple(added))


def notices(start: Vocabulary, recipe: Recipe) -> Iterator[Notice]:
    if has_no_words(start, recipe):
        text = (
            f"{recipe.like} does not split text, so tokens may span words, as they do with "
            "train_new_from_iterator. --pattern qwen35 learns them within words instead, which "
            "needs far less memory."
        )
        yield Notice("note", text)


def has_no_words(start: Vocabulary, recipe: Recipe) -> bool:
    """Whether whole documents are counted in place of words."""
    return start.stages.steps == () and recipe.pattern is None
