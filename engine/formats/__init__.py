"""The table of formats, which both front ends read. Each format is one module."""

from toktui.engine.base.errors import UsageError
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
    smoltoken,
    tekken,
    tkn,
    unreadable,
)
from toktui.engine.formats.base import Format
from toktui.engine.formats.loader import Loader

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
"""What can be written, in the order in which it is offered."""

LOADERS: tuple[Loader, ...] = (
    native.LOADER,
    hf.LOADER,
    pickled.LOADER,
    bpe_json.LOADER,
    gpt2.LOADER,
    tekken.LOADER,
    ranks.LOADER,
    unreadable.SENTENCEPIECE,
    unreadable.GGUF,
    unreadable.WORDPIECE_LIST,
)
"""What can be read. Of several tokenizers in one folder, the first in this order counts."""


def find_format(name: str) -> Format:
    if name not in FORMATS:
        raise UsageError(f"There is no format {name!r}.", f"Choose {', '.join(FORMATS)}.", "format")
    return FORMATS[name]
