"""The app names the text that training held out, and encodes it apart."""

from pathlib import Path

import numpy
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.app import open_app
from support.training import documents
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.workflows.train import TrainRequest


async def test_a_folders_last_shard_is_named_and_encoded_apart():
    Path("ds").mkdir()
    for number, texts in enumerate([documents(), ["held out"]]):
        pq.write_table(pa.table({"text": texts}), f"ds/shard_0000{number}.parquet")
    request = TrainRequest(make_recipe(["ds"], vocab_size=400), name="mine")
    async with open_app(request) as user:
        await user.see("Held out 1 file")
        assert "shard_00001.parquet" in user.text
        await user.press("6")
        await user.see("tiktoken")
        await user.settle()
        await user.press("e")
        await user.see("Encode the data")
        await user.press("enter")
        await user.see("tokens.val.npy")
    decode = user.app.training.result().vocabulary.encoder.decode
    assert decode(numpy.load("mine-tokenizer/tokens.val.npy").tolist()) == b"<|bos|>held out"
    assert b"held out" not in decode(numpy.load("mine-tokenizer/tokens.npy").tolist())


@pytest.mark.parametrize(
    ("count", "advice"),
    [
        (1, "Your text is one document, so none can be held out: divide it with “Separator”"),
        (7, "Your text is 7 documents, too few to hold any out: give other text with “Add a text”"),
        (40, "train with “Hold out”"),
    ],
)
async def test_the_card_advises_a_holdout_only_where_one_can_work(count, advice):
    texts = (f"Document {number} is about low, lower and lowest." for number in range(count))
    Path("book.txt").write_text("<|endoftext|>".join(texts), encoding="utf-8")
    async with open_app(TrainRequest(make_recipe(["book.txt"], vocab_size=280)), (160, 40)) as user:
        await user.until(lambda: advice in " ".join(str(user.page.card.content).split()))


async def test_a_trainings_notes_are_on_its_card_and_cover_nothing(corpus):
    request = TrainRequest(make_recipe([corpus], vocab_size=400), exports=["json=mine.json"])
    async with open_app(request) as user:
        await user.see("Exported mine.json.")
        assert not user.app.screen.query("Toast")
