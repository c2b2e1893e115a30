"""The table of formats that can be written. `detection` has those that can be read."""

from toktui.engine.formats import (
    bpe_json,
    gguf,
    gpt2,
    hf,
    id_map,
    model,
    nanochat,
    native,
    new_tokens,
    npy,
    pickled,
    ranks,
    sentencepiece,
    smoltoken,
    tkn,
)
from toktui.engine.formats.base import Format

FORMATS: dict[str, Format] = {
    each.name: each
    for each in (
        nanochat.FORMAT,
        hf.FORMAT,
        ranks.FORMAT,
        pickled.FORMAT,
        native.FORMAT,
        npy.FORMAT,
        gguf.FORMAT,
        sentencepiece.FORMAT,
        gpt2.FORMAT,
        smoltoken.FORMAT,
        bpe_json.FORMAT,
        tkn.FORMAT,
        tkn.LIST_FORMAT,
        new_tokens.FORMAT,
        id_map.FORMAT,
        model.FORMAT,
    )
}
"""The formats that can be written, in the order in which they are offered."""
