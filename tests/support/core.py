"""The core's encoder, made from tokens and any fields of a model and its stages."""

from dataclasses import fields

from toktui.engine.tokenizer.models import Bpe
from toktui.engine.tokenizer.stages import Stages
from toktui.rustbpe import _core


def encoder_of(tokens, splitter, *, listed=None, **options):
    stages = {each.name: options.pop(each.name) for each in fields(Stages) if each.name in options}
    model = Bpe(_core.TokenTable(tokens, listed=listed), **options)
    return _core.Encoder(model, Stages(**stages), splitter)
