from random import Random

from toktui.engine.tokenizer.alignment import align
from toktui.engine.tokenizer.inspection import tokenize
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import _core

BYTES = Vocabulary.plain(BYTE_TOKENS, _core.PATTERNS["gpt2"])
AB, BC = (BYTES.with_merges([tuple(pair)]) for pair in (b"ab", b"bc"))
NORMALISING = AB.with_stages(normalization="nfkc")


def spelled(stretches):
    return [[[token.data.decode() for token in cut] for cut in each.cuts] for each in stretches]


def test_stretches_end_where_all_have_an_edge():
    stretches = align([AB, BC], "abcd")
    assert spelled(stretches) == [[["ab", "c"], ["a", "bc"]], [["d"], ["d"]]]
    assert [each.differs for each in stretches] == [True, False]


def test_a_normaliser_does_not_shift_what_follows():
    assert spelled(align([AB, NORMALISING], "ａ ab")[-1:]) == [[["ab"], ["ab"]]]


def test_every_token_is_in_one_stretch():
    vocabularies, random = [AB, BC, NORMALISING], Random(0)
    for length in [*range(15)] * 5:
        text = "".join(random.choices("abc \nａﬁé\u0301", k=length))
        stretches = align(vocabularies, text)
        for index, vocabulary in enumerate(vocabularies):
            tokens = tuple(token for each in stretches for token in each.cuts[index])
            assert tokens == tokenize(vocabulary, text)
