"""What `compare` says of each tokenizer besides its score."""

from base64 import b64encode
from pathlib import Path

import toktui
from support.comparing import HINDI, LATIN, by_name, documents, train, write


def test_findings_are_given_only_where_they_are_true():
    hindi, lines = documents(HINDI, 100, 1), documents(LATIN, 100, 1, " 12345;\n")
    source = write("mixed.jsonl", hindi + lines)
    train("cutting", source, pattern="gpt4")
    train("joining", source, pattern="qwen35")
    train("latin", pattern="gpt2")

    def findings(texts):
        board = toktui.compare(data=write("text.jsonl", texts))
        return {name: " ".join(entry.findings) for name, entry in by_name(board).items()}

    assert not any(findings(documents(LATIN, 20, 2)).values())
    found = findings(hindi := documents(HINDI, 20, 2))
    assert "combining marks" in found["cutting"]
    assert not found["joining"]
    letters = sum(char != " " for text in hindi for char in text) / len("".join(hindi))
    assert f"{letters:.1%} of the text's characters take several" in found["latin"]
    found = findings(documents(LATIN, 20, 2, " 12345;\n"))
    assert "1 token joins punctuation to a line break" in found["cutting"]
    assert "in threes from the left" in found["cutting"]
    assert "each digit a token of its own" in found["joining"]
    assert "line break" not in found["latin"]


def test_a_token_that_the_split_never_lets_form_is_a_finding():
    tokens = [*(bytes([byte]) for byte in range(256)), b"ae", b"a!"]
    ranks = b"".join(b"%s %d\n" % (b64encode(token), at) for at, token in enumerate(tokens))
    Path("ranks.tiktoken").write_bytes(ranks)
    [entry] = toktui.compare("ranks.tiktoken", pattern="gpt2", data="new/latin.jsonl").ranking
    assert entry.findings == ("It has 1 token that no text reaches.",)


def test_where_each_runs_and_what_cannot_encode_the_text():
    train("usual")
    train("digits", digits="1")
    train("letters", alphabet="chars", vocab_size=100)
    board = toktui.compare(data="new")
    entries = by_name(board)
    assert entries["usual"].runs_in == ("tiktoken", "hf")
    assert entries["digits"].runs_in == ("tiktoken", "hf", "llama.cpp")
    assert (entries["usual"].differs_by, entries["digits"].differs_by) == ({}, {"digits": "1"})
    assert board.ranking[-1] is entries["letters"]
    assert (entries["letters"].tokens, entries["letters"].behind_percent) == ({"new": None}, None)
