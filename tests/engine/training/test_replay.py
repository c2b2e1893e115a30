"""The replay of a sentence, against the tokenizer cut to each size."""

import pytest

from support.hub import sentences
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.tokenizer.cutting import cut_to_size
from toktui.engine.tokenizer.inspection import tokenize
from toktui.engine.training.progress import GrowingTokens
from toktui.engine.training.replay import Replay, choose_sentence
from toktui.engine.workflows.train import TrainRequest

TEXTS = [*sentences("replay", 200, 30), *["원의 넓이는 12345 aaaaaaa 입니다"] * 20]
SENTENCE = f"{TEXTS[0][:50]} {TEXTS[-1]}"


@pytest.mark.parametrize("options", [{}, {"superword_from": 450}])
def test_every_step_is_what_the_tokenizer_of_that_size_gives(options):
    recipe = make_recipe(vocab_size=600, no_specials=True, **options)
    job = TrainRequest(recipe, texts=TEXTS, save=False).job()
    vocabulary = job.run().vocabulary
    replay = Replay.of_finished(vocabulary, 256, SENTENCE)
    assert len(replay.steps) > 20
    for merges in range(0, vocabulary.size - 255, 7):
        tokens = tokenize(cut_to_size(vocabulary, 256 + merges), SENTENCE)
        if merges + 256 >= options.get("superword_from", 0):  # earlier, the split differs
            assert replay.steps[replay.index_at(merges)].tokens == tuple(t.data for t in tokens)

    growing = job.context.progress.detail(GrowingTokens)
    live = Replay.of_start(growing.start, SENTENCE)
    for merges in (10, 10, 200, vocabulary.size - 256):
        live.follow(growing, merges)
    assert live.steps == replay.steps


@pytest.mark.parametrize(
    ("documents", "chosen"),
    [
        (
            ["# =====\nx = 1\nIt rained. The river rose over the road. ok"],
            "The river rose over the road.",
        ),
        (["Copyright notice.\n" + "그녀는 시장에 걸어간다.\n" * 9], "그녀는 시장에 걸어간다."),
        (["12 34", "", "\n"], ""),
    ],
)
def test_a_typical_sentence_is_chosen(documents, chosen):
    assert choose_sentence(documents) == chosen
