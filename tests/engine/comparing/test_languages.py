"""What each language of a parallel text costs."""

from pathlib import Path

import pytest

import toktui
from support.comparing import LATIN, by_name, documents, train, write_parallel
from toktui import ToktuiError


def test_languages_are_the_same_in_compare_and_in_eval():
    texts, tokenizer = write_parallel(10), train("a")
    tokens = {name: sum(len(tokenizer.encode(x)) for x in each) for name, each in texts.items()}
    [entry] = toktui.compare("a", data="new", parallel="parallel").ranking
    assert entry.languages == tokens
    assert (entry.worst_language, entry.worst_cost) == ("ell", tokens["ell"] / tokens["eng"])
    evaluation = toktui.evaluate("a", against=[], parallel="parallel")
    assert {row.name: row.tokens["a"] for row in evaluation.languages} == tokens
    assert evaluation.health["a"].language_gini == entry.gini > 0


def test_parallel_lines_that_were_trained_on_are_dropped_from_every_language():
    texts = write_parallel(600)
    Path("half.txt").write_bytes("".join(f"{x}\r\n" for x in texts["eng"][:300]).encode())
    train("half", "half.txt")
    tokenizer = train("other")
    entry = by_name(toktui.compare(data="new", parallel="parallel"))["other"]
    rest = [sum(len(tokenizer.encode(x)) for x in texts["ell"][at:]) for at in (300, 450)]
    assert rest[0] >= entry.languages["ell"] > rest[1]
    train("whole", "parallel")
    with pytest.raises(ToktuiError, match="trained on the parallel text"):
        toktui.compare(data="new", parallel="parallel")
    rows = toktui.evaluate("whole", against=[], parallel="parallel").languages
    assert [row.seen_by for row in rows] == [("whole",)] * 2


def test_a_tokenizer_that_turns_a_language_into_unk_does_not_win_by_it():
    tokenizers = pytest.importorskip("tokenizers")
    write_parallel(10)
    words = ["[UNK]", *sorted(set(" ".join(documents(LATIN, 200, 1)).split()))]
    model = tokenizers.models.WordPiece(
        {word: at for at, word in enumerate(words)}, unk_token="[UNK]"
    )
    wordpiece = tokenizers.Tokenizer(model)
    wordpiece.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    wordpiece.save("wordpiece.json")
    train("a")
    board = toktui.compare(["wordpiece.json", "a"], data="new", each_file=True, parallel="parallel")
    last = board.ranking[-1]
    assert last.tokens == {"new/greek.jsonl": None, "new/latin.jsonl": 60 * 30}
    assert (last.languages, last.gini) == ({"ell": None, "eng": 10 * 30}, None)
    evaluation = toktui.evaluate("wordpiece.json", against=[], parallel="parallel")
    assert evaluation.health["wordpiece.json"].language_gini is None
