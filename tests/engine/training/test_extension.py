"""Extension and superwords: both go on merging from a vocabulary that exists."""

import pytest
import tiktoken

from support.training import HANGUL, documents, learned, train, write
from toktui.engine.base.errors import UsageError
from toktui.engine.formats import native
from toktui.engine.hub import baselines
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import _core


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "a.txt", documents())


def in_tiktoken(vocabulary):
    return tiktoken.Encoding(
        "test", pat_str=vocabulary.pattern, mergeable_ranks=vocabulary.ranks, special_tokens={}
    )


def assert_reachable(trained):
    """Merging alone must lead to each token, without tiktoken's shortcut for whole words."""
    ranks = trained.vocabulary.ranks
    for token in learned(trained):
        parts = [bytes([byte]) for byte in token]
        while joins := [
            (ranks[pair], index)
            for index, pair in enumerate(map(bytes.__add__, parts, parts[1:]))
            if pair in ranks
        ]:
            index = min(joins)[1]
            parts[index : index + 2] = [parts[index] + parts[index + 1]]
        assert parts == [token]


def test_n_merges_and_m_more_equal_n_plus_m(source):
    first = train(source, vocab_size=700)
    more = train(source, vocab_size=1500, extend="latest", special="<new>")
    assert learned(first) + learned(more) == learned(train(source, vocab_size=1499))
    assert more.vocabulary.specials == {**first.vocabulary.specials, "<new>": 1499}
    assert more.run.first_merge_id == more.vocabulary.lineage.first_new_id == 700
    assert more.run.recipe.extend == first.run.name


@pytest.mark.baselines
@pytest.mark.parametrize("name", ["gpt2", "gpt4"])
def test_a_published_tokenizer_keeps_every_id(tmp_path, name):
    texts, base = documents(letters=HANGUL), baselines.load(name)
    trained = train(write(tmp_path / "a.txt", texts), extend=name, vocab_size=base.size + 500)
    vocabulary = trained.vocabulary
    assert vocabulary.tokens[: len(base.tokens)] == base.tokens
    assert (vocabulary.specials, vocabulary.pattern) == (base.specials, base.pattern)
    assert len(learned(trained)) == 500
    assert_reachable(trained)
    ids = vocabulary.encoder.encode(texts[0])
    assert ids == in_tiktoken(vocabulary).encode(texts[0])
    assert len(ids) < 0.6 * len(base.encoder.encode(texts[0]))


def test_a_base_token_that_no_merge_reached_is_not_made_twice(tmp_path):
    base = Vocabulary.plain((*BYTE_TOKENS, b"abc"), _core.PATTERNS["gpt2"])
    (tmp_path / "base.json").write_bytes(native.dumps(base))
    source = write(tmp_path / "a.txt", ["abcx", "abcx", "abcy"])
    trained = train(source, extend=tmp_path / "base.json", vocab_size=260)
    assert len(learned(trained)) == 3
    assert b"abc" not in learned(trained)
    assert_reachable(trained)


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"vocab_size": 400}, "vocab_size"),
        ({"pattern": "gpt2"}, "pattern"),
        ({"superword_from": 300}, "superword_from"),
    ],
)
def test_what_the_base_rules_out_is_refused_before_reading(source, options, field):
    train(source, vocab_size=400)
    with pytest.raises(UsageError) as raised:
        train("no such file", extend="latest", **options)
    assert raised.value.field == field


@pytest.mark.parametrize("pattern", ["nanochat", "gpt2", "o200k", "multilingual"])
def test_superwords_follow_the_ordinary_merges_and_load_in_tiktoken(source, pattern):
    plain = train(source, vocab_size=4000, pattern=pattern)
    trained = train(source, vocab_size=4000, pattern=pattern, superword_from=2500)
    assert trained.vocabulary.tokens[:2500] == plain.vocabulary.tokens[:2500]
    assert any(b" " in token.strip() for token in learned(trained)[2500 - 256 :])
    assert_reachable(trained)
    text = "".join(documents(220)[200:]) + "of the 12 cats\t\u00a0 \r\n😀"
    ids = trained.vocabulary.encoder.encode(text)
    assert ids == in_tiktoken(trained.vocabulary).encode(text)
    assert trained.vocabulary.encoder.decode(ids).decode() == text
    assert len(ids) < len(plain.vocabulary.encoder.encode(text))
