"""Cuts a tokenizer to a smaller size, to give what training at that size would have made.

A superword is a token that spans several words. A tokenizer with superwords splits text into
phrases rather than words.
"""

from toktui.engine.runs.loaded import Loaded
from toktui.engine.tokenizer.cutting import cut_to_size
from toktui.engine.tokenizer.forcing import force_tokens
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core


def cut_tokenizer(loaded: Loaded, size: int) -> Vocabulary:
    """Cut the tokenizer to `size`, keeping the tokens that its run forced with `--token`.

    If the cut removes every token that spans several words, the result gets back the ordinary
    split into words.
    """
    vocabulary = cut_to_size(loaded.vocabulary, size)
    recipe = loaded.run.training_recipe if loaded.run else None
    if recipe and len(vocabulary.tokens) <= recipe.superword_from:  # no superword is left
        patterns = _core.PATTERNS.values()
        spanned = (
            each
            for each in (recipe.regex, *patterns)
            if _core.phrase_pattern(each) == vocabulary.pattern
        )
        vocabulary = vocabulary.with_stages(pattern=next(spanned, vocabulary.pattern))
    if recipe and recipe.token:
        vocabulary = force_tokens(vocabulary, recipe.token, size)
    return vocabulary
