"""Whole characters, no ASCII tokens and forbidden words, against the naive trainer."""

import random
import re
from collections import Counter

import pytest

from support import naive
from support.core import counter_with, encoder_of
from toktui.rustbpe import _core

SPLITTER = _core.Splitter(_core.PATTERNS["nanochat"], "nfc")


def counter_of(words):
    return counter_with(words, SPLITTER)


def train(counter, merges, **options):
    trainer = _core.Trainer()
    trainer.train([(counter, 1)], merges, _core.Stop(), **options)
    return trainer.merges()


def random_words(rng):
    letters = rng.sample(" abéè中丁가😀😁", rng.randint(1, 6))
    words = ("".join(rng.choices(letters, k=rng.randint(1, 6))) for _ in range(30))
    return {word.encode(): rng.randint(1, 5) for word in words}


def test_whole_characters_equal_the_naive_trainers():
    rng, differences = random.Random(1), 0
    for _ in range(60):
        words, cap = random_words(rng), rng.choice([0, 0, 3, 7])
        merges = train(counter_of(words), 40, whole_characters=True, max_token_bytes=cap)
        options = {"whole_characters": True, "max_token_bytes": cap, "min_frequency": 1}
        assert merges == naive.train(words, 40, **options)
        differences += merges != train(counter_of(words), 40, max_token_bytes=cap)
    assert differences > 30


def test_merges_without_ascii_tokens_equal_the_naive_trainers():
    rng, differences = random.Random(3), 0
    for _ in range(150):
        words, options = random_words(rng), {"whole_characters": rng.random() < 0.3}
        merges = train(counter_of(words), 40, ascii_tokens=False, **options)
        assert merges == naive.train(words, 40, ascii_tokens=False, min_frequency=1, **options)
        differences += merges != train(counter_of(words), 40, **options)
    assert differences > 30


def test_a_space_never_joins_half_a_character():
    words = {" 中".encode(): 5, " 丁".encode(): 4}
    tokens = naive.tokens(train(counter_of(words), 9, whole_characters=True))[256:]
    assert tokens == [b"\xe4\xb8", *(text.encode() for text in ("中", " 中", "丁", " 丁"))]


def test_a_bases_partial_tokens_may_join_into_whole_characters():
    tokens = [*naive.tokens([]), b" \xe4", b"\xb8\xad"]
    words = {" 中".encode(): 1, " 丁".encode(): 4}
    options = {"base": encoder_of(tokens, SPLITTER), "first_id": 258, "whole_characters": True}
    assert train(counter_of(words), 9, **options) == [(256, 257, 1)]


def test_forbidden_words_are_left_out_of_a_copy():
    rng = random.Random(2)
    for _ in range(30):
        words = random_words(rng)
        counter = counter_of(words)
        kept, *left_out = counter.without(["e\u0301a", "中丁"], ["^b(?!a)", "(?i)È$"], _core.Stop())
        gone = {word for word in words if re.search("éa|中丁|^b(?!a)|è$", word.decode())}
        assert dict(kept.words()) == {word: words[word] for word in words.keys() - gone}
        counts = Counter({word: words[word] for word in gone})
        assert left_out == [len(gone), counts.total(), sum(map(len, counts.elements()))]
        assert dict(counter.words()) == words


def test_a_bad_forbidden_regex_is_a_value_error():
    with pytest.raises(ValueError, match="invalid regex"):
        counter_of({}).without([], ["("], _core.Stop())


def test_many_regexes_leave_out_what_each_would():
    rng = random.Random(2)
    atoms = ["a", "b+", "é", "[ab]", "(?i:A)", "^", "$", r"\b", "(?!a)", "(?<=b)", r"(.)\1", "a++"]
    words = {"".join(rng.choices("ab é", k=rng.randint(1, 6))).encode(): 1 for _ in range(300)}
    for _ in range(60):
        regexes = ["".join(rng.sample(atoms, 3)) for _ in range(rng.randint(1, 5))]
        kept = counter_of(words).without([], regexes, _core.Stop())[0]
        expected = [w for w in words if not any(re.search(each, w.decode()) for each in regexes)]
        assert [word for word, _ in kept.words()] == sorted(expected), regexes
