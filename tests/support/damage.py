"""Seeded damage to tokenizers' files."""

import random
from contextlib import suppress

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.checks import AWKWARD_TEXTS
from toktui.engine.runs.loading import load_vocabulary
from toktui.rustbpe import _core


def damaged_copies(content, count, seed=0):
    """Copies with bytes changed, dropped, repeated or made huge, often near one of the ends."""
    rng = random.Random(seed)
    for _ in range(count):
        copy = bytearray(content)
        at = rng.choice((rng.randrange(len(copy)), rng.randrange(200), -rng.randrange(9, 400)))
        copy[at : at + rng.choice((1, 1, 1, 4))] = rng.choice(
            (rng.randbytes(1), bytes([copy[at] ^ 1]), b"", b"\xff" * 4, bytes(copy[at : at + 9]))
        )
        yield bytes(copy)


def is_refused(path):
    """Whether loading gives a clear error that names the file. If not, encoding must work."""
    try:
        vocabulary = load_vocabulary(path)
    except ToktuiError as error:
        assert path.name in error.cause
        return True
    for text in AWKWARD_TEXTS:
        with suppress(_core.TextError):  # a byte may have lost its token
            vocabulary.encoder.decode(vocabulary.encoder.encode(text))
    return False
