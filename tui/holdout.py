"""Chooses a `--holdout` for sources picked in the app, so that the tokenizer can be scored."""

from toktui.engine.base.context import Context
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.sources import read_texts, resolve

_SHARES = (0.01, 0.05, 0.1)
_FEWEST_HELD_OUT = 5
_DOCUMENTS_READ = 2000
_BYTES_READ = 4_000_000


def suggest_holdout(recipe: Recipe, context: Context) -> float:
    """The smallest of 1%, 5% and 10% that holds out about twenty documents, or else 10%.

    It is 0 if the sources have held-out text of their own, or include word counts or a pipe, or if
    even 10% would be under five documents.
    """
    corpus = resolve(recipe.sources, recipe.reading, context, download=False)
    if corpus.held_out or corpus.counts or not corpus.rereadable:
        return 0
    texts = read_texts(corpus, context, max_docs=_DOCUMENTS_READ, max_bytes=_BYTES_READ)
    bytes_read = sum(len(text.encode()) for text in texts)
    documents = len(texts)
    if documents > 1 and bytes_read > _BYTES_READ // 2:  # there may be more of these long ones
        documents = max(documents, documents * (corpus.size or 0) // bytes_read)
    share = next((each for each in _SHARES if each * documents >= 20), _SHARES[-1])
    return share if share * documents >= _FEWEST_HELD_OUT else 0
