"""Objects of the core, made from plain values."""

from dataclasses import fields

from toktui.engine.tokenizer.models import Bpe
from toktui.engine.tokenizer.stages import Stages
from toktui.rustbpe import _core


def encoder_of(tokens, splitter, *, listed=None, **options):
    stages = {each.name: options.pop(each.name) for each in fields(Stages) if each.name in options}
    model = Bpe(_core.TokenTable(tokens, listed=listed), **options)
    return _core.Encoder(model, Stages(**stages), splitter)


def counter_with(word_counts, splitter):
    """A counter of these words, which are given to it as a block of `Counter.to_records`."""
    records = (b"\0" + _leb128(len(word)) + word + _leb128(n) for word, n in word_counts.items())
    counter = _core.Counter(splitter)
    counter.add_records(b"".join(records), _core.Stop())
    return counter


def _leb128(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _leb128(number >> 7)
