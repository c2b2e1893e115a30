"""The app names the text that training held out, and encodes it apart."""

from pathlib import Path

import numpy
import pyarrow as pa
import pyarrow.parquet as pq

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
