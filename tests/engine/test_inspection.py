from random import Random

import pytest

from toktui.engine.hub import baselines
from toktui.engine.tokenizer.inspection import Inspector, TextToken, is_partial, tokenize
from toktui.engine.tokenizer.models import Bpe
from toktui.engine.tokenizer.stages import Stages
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import _core

PATTERN = _core.PATTERNS["nanochat"]
TH, THE, SPACE_THE, UPPER_TH, HALF_CHAR, TWO_LINES, END = range(256, 263)


@pytest.fixture
def vocabulary():
    pairs = [b"th", (TH, ord("e")), (ord(" "), THE), b"Th", b"\xed\x95", b"\n\n"]
    plain = Vocabulary.plain(BYTE_TOKENS, PATTERN)
    return plain.with_merges(map(tuple, pairs)).with_specials(["<|the end|>"])


@pytest.fixture
def inspector(vocabulary):
    return Inspector(vocabulary, {TH: 90, THE: 70})


def test_a_text_is_cut_into_its_tokens(vocabulary):
    assert tokenize(vocabulary, "the the한") == (
        TextToken(THE, b"the"),
        TextToken(SPACE_THE, b" the"),
        TextToken(HALF_CHAR, b"\xed\x95"),
        TextToken(0x9C, b"\x9c"),
    )
    assert END not in [piece.id for piece in tokenize(vocabulary, "<|the end|>")]


def test_characters_outside_the_alphabet_have_no_id():
    letters = Vocabulary(
        Stages(pattern=PATTERN), Bpe(_core.TokenTable((b"a", b"b", b"ab")), alphabet="chars")
    )
    assert tokenize(letters, "abЖa") == (
        TextToken(2, b"ab"),
        TextToken(None, "Ж".encode()),
        TextToken(0, b"a"),
    )


def test_pieces_add_up_to_the_text(vocabulary):
    letters = Vocabulary(
        Stages(pattern=PATTERN), Bpe(_core.TokenTable((b"t", b"h", b" ")), alphabet="chars")
    )
    gappy = Vocabulary.plain(BYTE_TOKENS, "[a-z]+")
    random = Random(0)
    for _ in range(200):
        text = "".join(random.choices("the \n\x1b한😀\ud800", k=random.randrange(30)))
        expected = text.replace("\ud800", "\ufffd").encode()
        for each in (vocabulary, letters, gappy):
            assert b"".join(piece.data for piece in tokenize(each, text)) == expected


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("the", [THE, SPACE_THE, END]),
        ("Th", [UPPER_TH, TH, THE, SPACE_THE, END]),
        ("258", [SPACE_THE]),
        ("7", [7, ord("7")]),
        ("\\n", [ord("\n"), TWO_LINES]),
        ("\\x95", [0x95, HALF_CHAR]),
        ("99999", []),
        ("zz\ud800[", []),
        ("", list(range(263))),
    ],
)
def test_search_puts_the_closest_first(inspector, query, ids):
    assert inspector.search(query) == ids


def test_a_merge_tree_carries_frequencies(inspector):
    space, the = inspector.tree(SPACE_THE).halves
    assert (space.token.data, space.halves) == (b" ", ())
    assert the.token.frequency == 70
    assert [(h.token.data, h.token.frequency) for h in the.halves] == [(b"th", 90), (b"e", None)]
    assert inspector.tree(SPACE_THE, depth=1).halves[1].halves == ()
    assert [token.id for token in inspector.built_on(TH)] == [THE]


def test_notable_tokens_are_learned_ones(inspector):
    groups = {group.title: [t.id for t in group.tokens] for group in inspector.notable(count=2)}
    assert groups == {
        "First merges": [TH, THE],
        "Last merges": [TWO_LINES, HALF_CHAR],
        "Longest words": [SPACE_THE, THE],
        "Longest": [SPACE_THE, THE],
        "Whitespace": [TWO_LINES],
        "Partial characters": [HALF_CHAR],
    }


def test_the_replacement_character_is_a_whole_one():
    assert not is_partial("\ufffd".encode())
    assert is_partial(b"a\xef\xbf")


@pytest.mark.baselines
def test_every_tree_of_a_real_vocabulary_spells_its_token():
    def leaves(tree):
        return [leaf for half in tree.halves for leaf in leaves(half)] or [tree.token.data]

    inspector = Inspector(baselines.load("gpt4"))
    for token_id in Random(0).sample(inspector.learned_ids, 300):
        spelled = leaves(inspector.tree(token_id, depth=200))
        assert spelled == [bytes([byte]) for byte in inspector.token(token_id).data]


def test_one_missing_byte_or_unmatched_character_leaves_the_rest_alone():
    lacking = Vocabulary.plain((b"a", b"b", b"ab"), PATTERN)
    unmatched = Vocabulary.plain((b"a", b"b", b"ab", b"\xd0", b"\x96"), "[ab]+")
    for vocabulary in (lacking, unmatched):
        tokens = tokenize(vocabulary, "abЖaЖ")
        assert [token.id for token in tokens] == [2, None, 0, None]
        assert b"".join(token.data for token in tokens).decode() == "abЖaЖ"
