"""The sentences and the tables that sum up a comparison."""

import csv
import io
import json
import re
from dataclasses import replace

import pytest

from support.comparing import train, write_parallel
from toktui.engine.comparing import Entry, Leaderboard
from toktui.engine.comparing.results import ComparedText


def entry(name, size, rate, bigram):
    return Entry(
        tokenizer=name, run=None, vocab_size=size, tokens={"text": round(1000 * rate)},
        tokens_per_byte=rate, behind_interval=(0, 0), bigram_bpb=bigram, languages={}, runs_in=(),
        findings=(), differs_by={}, lossy=(), training_text="known",
    )  # fmt: skip


@pytest.mark.parametrize(("size", "disagrees"), [(1000, True), (1003, True), (2000, False)])
def test_bigram_bits_speak_up_only_at_one_size(size, disagrees):
    text = ComparedText(name="text", weight=1, bytes=1000, documents=5, dropped=0)
    board = Leaderboard(
        ranking=(entry("a", 1000, 0.2, 2.3), entry("b", size, 0.25, 2.2)), texts=(text,)
    )
    assert board.verdict[0] == "a is best, with 20% fewer tokens than b."
    assert any("favour b over a" in sentence for sentence in board.verdict) == disagrees


def test_the_verdict_has_three_sentences_at_most():
    texts = tuple(
        ComparedText(name=name, weight=0.5, bytes=1000, documents=5, dropped=0) for name in "xy"
    )
    first = replace(entry("a", 1000, 0.2, 2.3), tokens={"x": 200, "y": 200})
    second = replace(entry("b", 1000, 0.25, 2.2), tokens={"x": 400, "y": 100}, runs_in=("hf",))
    assert Leaderboard(ranking=(first, second), texts=texts).verdict == [
        "a is best, with 20% fewer tokens than b.",
        "It is weakest on y, where b needs 50% fewer tokens.",
        "The runner-up, b, also runs in hf, and bigram bits disagree: at 1,000 ids they favour b "
        "over a.",
    ]
    lossy = Leaderboard(ranking=(replace(first, lossy=("x",)), second), texts=texts)
    assert lossy.verdict[0].endswith("than b, though a does not decode to the same text.")


@pytest.mark.parametrize(("tamil", "is_fairer"), [(800, False), (500, True)])
def test_a_tokenizer_is_not_called_fairer_because_its_languages_are_dearer(tamil, is_fairer):
    text = ComparedText(name="text", weight=1, bytes=1000, documents=5, dropped=0)
    first = replace(entry("a", 1000, 0.2, 2), languages={"eng": 100, "hin": 200, "tam": 800})
    second = replace(entry("b", 1000, 0.3, 3), languages={"eng": 100, "hin": 500, "tam": tamil})
    assert second.gini < first.gini
    verdict = Leaderboard(ranking=(first, second), texts=(text,)).verdict
    assert ("The runner-up, b, is fairer to languages." in verdict) == is_fairer


def test_ten_tokenizers_fit_one_screen_and_the_reports_have_everything(cli, monkeypatch):
    write_parallel(10)
    for at in range(10):
        source = "greek.jsonl" if at % 2 else "latin.jsonl"
        train(f"a-long-name-of-a-run-{at}", source, vocab_size=300 + 30 * (at // 2))
    monkeypatch.setenv("COLUMNS", "80")
    words = ("compare", "--data", "new", "--each-file", "--parallel", "parallel")
    lines = cli(*words).stdout.splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert len({line.split()[0] for line in lines[3:13]}) == 10
    assert re.search("Gini +Runs in +Differs by", lines[2])

    ranking = json.loads(cli(*words, "--json").stdout.splitlines()[-1])["ranking"]
    rows = list(csv.DictReader(io.StringIO(cli(*words, "--format", "csv").stdout)))
    assert [row["tokenizer"] for row in rows] == [each["tokenizer"] for each in ranking]
    assert int(rows[3]["languages:ell"]) == ranking[3]["languages"]["ell"]
    assert "## Cost by language" in cli(*words, "--format", "markdown").stdout
