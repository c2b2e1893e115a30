"""The counts of tokens, and the health of a vocabulary."""

import math
from random import Random

import pytest

from support.evaluation import SAMPLES, evaluate, evaluation_job, run, shards
from toktui.engine.evaluation import Row
from toktui.engine.evaluation.measuring import Meter, count_words, renyi_efficiency
from toktui.engine.evaluation.reports import to_markdown
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import _core


def test_nanochats_formulas():
    row = Row(
        name="", kind="file", text="", bytes=600, tokens={"a": 150, "b": 200, "c": 150, "d": None}
    )
    assert (row.ratio["a"], row.saving("a", "b"), row.best("a", "b")) == (4.0, 25.0, ("a",))
    assert row.saving("b", "a") == pytest.approx(-33.333, abs=1e-3)
    assert row.best() == ("a", "c")
    assert (row.ratio["d"], row.saving("d", "a"), row.best("d")) == (None, None, ())


@pytest.mark.baselines
def test_every_count_is_tiktokens(tmp_path):
    import tiktoken

    vocabulary = run("mine", shards(tmp_path / "web")).vocabulary
    ours = tiktoken.Encoding(
        "mine", pat_str=vocabulary.pattern, mergeable_ranks=vocabulary.ranks, special_tokens={}
    )
    oracles = {
        "latest": ours,
        "gpt2": tiktoken.get_encoding("gpt2"),
        "gpt4": tiktoken.get_encoding("cl100k_base"),
    }
    evaluation = evaluation_job().result()
    assert [row.name for row in evaluation.rows] == [*SAMPLES, "web-train", "web-val"]
    for row in evaluation.rows + evaluation.languages:
        assert row.bytes == len(row.text.encode())
        assert row.tokens == {n: len(each.encode_ordinary(row.text)) for n, each in oracles.items()}
    held_out = evaluation.rows[-1].text
    for name, oracle in oracles.items():
        assert evaluation.health[name].used == len(set(oracle.encode_ordinary(held_out)))
    english, korean = evaluation.languages[0], evaluation.languages[-1]
    assert korean.cost["gpt2"] == korean.tokens["gpt2"] / english.tokens["gpt2"]


@pytest.mark.parametrize("preset", ["tinystories", "tkn"])
def test_a_character_tokenizer_has_no_count_for_what_it_cannot_encode(tmp_path, preset):
    run("chars", shards(tmp_path / "web"), preset=preset)
    run("bytes", "web")
    evaluation, _ = evaluate("chars", against=["bytes"])
    korean, held_out = evaluation.rows[1], evaluation.rows[-1]
    assert korean.tokens["chars"] is None
    assert "no token for 동 (U+B3D9)" in korean.problems["chars"]
    assert korean.best() == ("bytes",)
    assert 0 < held_out.tokens["chars"] < held_out.bytes
    assert evaluation.health["chars"].language_gini is None
    assert "chars cannot encode news" in to_markdown(evaluation)


def test_a_pattern_that_leaves_gaps_gets_no_count():
    count = Meter(Vocabulary.plain(BYTE_TOKENS, "[a-z]+"), _core.Stop()).count(["ab 12"])
    assert count.tokens is None
    assert count.problem


def test_a_superword_that_needs_a_word_before_it_is_reachable():
    phrases = Vocabulary.plain(BYTE_TOKENS, _core.phrase_pattern(_core.PATTERNS["gpt4"]))
    vocabulary = phrases.with_merges([tuple(b", "), (256, ord("a")), tuple(b"a1")])
    assert 257 in vocabulary.encoder.encode("so, a")
    assert Meter(vocabulary, _core.Stop()).health().unreachable == 1  # no phrase has a digit


def test_health_of_a_vocabulary_small_enough_to_count():
    pairs = [b"ab", b"\xed\x95", (256, 256), b"a "]  # the pattern never lets "a " stand together
    plain = Vocabulary.plain(BYTE_TOKENS, _core.PATTERNS["gpt2"])
    meter = Meter(plain.with_merges(map(tuple, pairs)).with_specials(["<|x|>"]), _core.Stop())
    assert meter.count(["abab ab"], for_health=True).tokens == 3
    meter.count(["not counted"])
    health = meter.health()
    assert (health.tokens, health.used, health.partial, health.unreachable) == (260, 3, 1, 1)
    assert (health.tokens_per_word, health.longest[0].data) == (1.5, b"abab")
    assert health.renyi_efficiency == pytest.approx(1)


def test_renyi_efficiency():
    entropy = math.log2(0.75**2.5 + 0.25**2.5) / -1.5
    assert renyi_efficiency([3, 1], 2) == pytest.approx(entropy)
    assert renyi_efficiency([3, 1], 256) == pytest.approx(entropy / 8)


def test_words_are_counted_as_split_counts_them():
    random = Random(0)
    for _ in range(300):
        text = "".join(random.choices("ab \n", k=random.randrange(30)))
        assert count_words(text, step=random.randint(1, 6)) == len(text.split())
