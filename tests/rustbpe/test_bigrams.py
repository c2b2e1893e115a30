from array import array
from collections import Counter
from random import Random

import pytest

from support import kneser_ney
from toktui.rustbpe import _core


@pytest.mark.parametrize("seed", range(24))
def test_the_bits_are_those_of_the_plain_reference(seed):
    """Small cases need the fallback discounts, and large ones estimate their own."""
    random = Random(seed)
    size, count = random.choice([2, 30, 300]), random.choice([1, 6, 200])
    weights = [1 / rank**1.3 for rank in range(1, size + 1)]
    documents = [random.choices(range(size), weights, k=random.randrange(40)) for _ in range(count)]
    is_scored = [random.random() < 0.3 for _ in documents]
    model = _core.Bigrams(size)
    ids = array("I", (token for each in documents for token in each))
    model.add(ids.tobytes(), list(map(len, documents)), is_scored)

    fitted = [each for each, flag in zip(documents, is_scored, strict=True) if not flag]
    scored = [each for each, flag in zip(documents, is_scored, strict=True) if flag]
    assert model.bits() == pytest.approx(kneser_ney.bits(fitted, scored, size), rel=1e-12)
    assert Counter(dict(enumerate(model.uses()))) == Counter(ids)
    probability = kneser_ney.fit(fitted, size)
    for context in (kneser_ney.START, 0, size - 1):
        assert sum(probability(context, token) for token in range(size)) == pytest.approx(1)


def test_ids_that_do_not_fit_are_refused():
    with pytest.raises(KeyError):
        _core.Bigrams(3).add(array("I", [3]).tobytes(), [1], [False])
    with pytest.raises(ValueError, match="do not match"):
        _core.Bigrams(3).add(array("I", [1]).tobytes(), [2], [False])
