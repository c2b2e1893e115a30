"""Example texts and tokenizers for the Start and Inspect screens, until the user has their own."""

from functools import cache

from toktui.engine.base.context import Context
from toktui.engine.evaluation import samples
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.engine.workflows.train import TrainRequest, train

PROPER_NAMES = {"gpt2": "GPT-2", "gpt4": "GPT-4"}

SHORT_EXAMPLE = """\
A model sees tokens, not letters.
Unbelievably, 1234567 is several.
    return 3.14159 * r**2  # 원의 넓이"""
EXAMPLE = """\
A model never sees letters. It sees tokens: words, fragments or bytes.
def area(radius):
        return 3.14159 * radius**2
The same greeting costs more in some languages: hello, привет, 안녕하세요."""

_TOY_SIZE = 1024


def stand_ins(_context: Context) -> dict[str, Vocabulary]:
    """Two tokenizers that need no download: plain bytes, and a toy trained on the samples."""
    toy = _toy()
    return {"Bytes": Vocabulary.plain(BYTE_TOKENS, toy.pattern), "A toy tokenizer": toy}


@cache
def _toy() -> Vocabulary:
    texts = [*samples.samples().values(), *samples.passages().values()]
    request = TrainRequest(make_recipe(vocab_size=_TOY_SIZE), texts=texts, save=False)
    return train(request, Context()).vocabulary
