"""Which texts `compare` scores: never one that a tokenizer was trained on."""

from pathlib import Path

import pytest

import toktui
from support.comparing import LATIN, documents, train
from toktui import ToktuiError


def test_no_tokenizer_is_scored_on_text_that_another_has_seen():
    train("narrow", holdout="20%")
    train("wide", holdout="50%")
    alone, [shared] = toktui.compare("narrow"), toktui.compare().texts
    assert (shared.name, shared.bytes) == ("latin-val", alone.texts[0].bytes)
    assert "no other to rank it against" in alone.verdict[0]
    [given] = toktui.compare(["wide", "narrow"], data="latin.jsonl").texts
    assert (given.bytes, given.dropped) == (shared.bytes, 200 - shared.documents)

    train("greedy")
    for options in ({}, {"data": "latin.jsonl"}, {"data": "latin.jsonl", "sample_mb": 0.001}):
        with pytest.raises(ToktuiError, match=r"No unseen text is left.*greedy.*--data"):
            toktui.compare(**options)
    with pytest.raises(ToktuiError, match=r"no held-out text.*--holdout"):
        toktui.compare("greedy")
    with pytest.warns(UserWarning, match="Leaving out latin.jsonl"):
        [text] = toktui.compare(data=["latin.jsonl", "greek.jsonl"], mix="3,1").texts
    assert (text.name, text.weight) == ("greek.jsonl", 1)


def test_a_plain_file_of_which_a_part_was_seen_is_not_scored():
    seen, new = ("\n".join(documents(LATIN, 300, seed)) for seed in (5, 6))
    Path("seen.txt").write_text(seen, encoding="utf-8")
    train("a", "seen.txt")
    for text in f"{seen}\n{new}", f"{new}\n{seen}":
        Path("both.txt").write_text(text, encoding="utf-8")
        with pytest.raises(ToktuiError, match=r"both\.txt was seen, whole or in part"):
            toktui.compare(data="both.txt")


def test_a_run_without_a_record_is_not_scored_on_its_training_text(home):
    train("old")
    (home / "runs" / "old" / "seen.bin").unlink()
    with pytest.raises(ToktuiError, match="No unseen text is left"):
        toktui.compare("old", data="latin.jsonl")


def test_each_file_is_a_text_in_compare_and_in_eval():
    train("a")
    Path("new/empty.txt").touch()
    names = ["new/greek.jsonl", "new/latin.jsonl"]
    board = toktui.compare("a", data=["new", "greek.jsonl"], each_file=True, mix="4,1")
    weights = {text.name: text.weight for text in board.texts}
    assert weights == dict.fromkeys(names, 0.4) | {"greek.jsonl": 0.2}
    rows = toktui.evaluate("a", against=[], data="new", each_file=True).rows
    assert [row.name for row in rows if row.kind == "data"] == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mix": "1,2"}, "there are none"),
        ({"each_file": True}, "there are none"),
        ({"data": "new", "mix": "1,2"}, "2 weights for 1 text"),
        ({"data": "new", "mix": "0"}, "above 0"),
        ({"data": "new", "parallel": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    train("a")
    with pytest.raises(ToktuiError, match=message):
        toktui.compare(**options)
