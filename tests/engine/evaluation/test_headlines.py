"""The sentence in which `eval` compares a tokenizer with another, or with its base."""

import re
from pathlib import Path

import pytest

import toktui
from support.comparing import train, write_corpora


@pytest.fixture(autouse=True)
def corpora(in_a_folder):
    write_corpora()


def test_evals_headline_leads_with_the_held_out_text():
    train("mine", holdout="30%")
    train("theirs", "greek.jsonl")
    evaluation = toktui.evaluate("mine", against=["theirs"], data="new/greek.jsonl")
    [held_out] = [row for row in evaluation.rows if row.kind == "held-out"]
    saving = 100 - 100 * held_out.tokens["mine"] / held_out.tokens["theirs"]
    assert re.fullmatch(
        rf"mine: {saving:.0f}% fewer tokens than theirs on your held-out text\. "
        r"\d+% more tokens than theirs on new/greek.jsonl\. .* on the five built-in samples\.",
        evaluation.headlines()[0],
    )


@pytest.mark.parametrize("is_base_gone", [False, True])
def test_an_extensions_headline_is_against_its_base(home, is_base_gone):
    base = train("base")
    toktui.train("greek.jsonl", extend="base", add=100, holdout="30%", name="wider")
    if is_base_gone:
        (home / "runs" / "base").rename(home / "elsewhere")
    evaluation = toktui.evaluate("wider", against=[])
    [row] = [row for row in evaluation.rows if row.kind == "held-out"]
    saving = 100 - 100 * row.tokens["wider"] / len(base.encode(row.text))
    assert evaluation.headlines()[0].startswith(
        f"wider: {saving:.0f}% fewer tokens than its base, base, on your held-out text. "
        "In the samples, English "
    )
    assert "and code is unchanged." in evaluation.headlines()[0]


def test_an_extensions_headline_names_the_korean_sample_if_that_changes():
    train("base")
    Path("korean.txt").write_text("그는 한국에서 학교에 다니고 있다. " * 50, encoding="utf-8")
    toktui.train("korean.txt", extend="base", add=20, name="wider")
    [headline] = toktui.evaluate("wider", against=[]).headlines()
    assert re.search(r"In the samples, Korean takes [\d.]+% fewer tokens, English is un", headline)


@pytest.mark.baselines
def test_the_base_is_a_default_baseline_unless_it_has_a_column_already():
    train("base")
    toktui.train("greek.jsonl", extend="base", add=100, name="wider")
    [base, *_] = toktui.evaluate("wider").baselines
    assert (base.name, base.training_text) == ("base", "known")
    assert "base" not in [each.name for each in toktui.evaluate(["wider", "base"]).baselines]
    assert "base" not in toktui.evaluate("wider", against=["gpt2", "gpt4"]).tokenizers


def test_no_holdout_is_advised_for_text_that_cannot_be_read_again():
    texts = [f"Document {number} is about low, lower and lowest." for number in range(100)]
    toktui.train(texts=texts, vocab_size=280, name="mine")
    sentences = toktui.evaluate("mine", against=[]).headline["mine"]
    assert "There is no unseen text of yours here: give some with --data." in sentences
