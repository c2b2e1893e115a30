"""Forcing a token moves the added tokens, and changes nothing else about them."""

from dataclasses import replace

import toktui
from support.training import documents
from toktui.engine.tokenizer.forcing import force_tokens


def test_an_added_token_keeps_its_flags():
    trained = toktui.train(texts=documents(8), vocab_size=400, added_token=["<t>"], save=False)
    [token] = trained.vocabulary.stages.added
    stripping = trained.vocabulary.with_stages(added=(replace(token, rstrip=True),))
    forced = force_tokens(stripping, ["Zorblax"], 400)
    assert len(forced.encoder.encode("Zorblax")) == 1
    assert forced.encoder.encode("<t>  ") == [forced.named["<t>"]]
