import shlex
from collections import Counter

import numpy
import pytest
from rich.cells import cell_len

import toktui
from support.training import documents, train, write

JUNK = " ZxqJokerQz"


@pytest.fixture
def corpus(tmp_path):
    texts = list(documents(100))
    texts[6] += f"\x1b[2J{JUNK}" * 200
    path = write(tmp_path / "web.jsonl", texts)
    train(path, vocab_size=600, outputs={"name": "mine"})
    return path


def test_the_report_names_the_document_and_its_command_removes_the_token(cli, corpus, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = cli("audit").stdout
    *report, command = shown.splitlines()
    assert "of mine is wasted" in report[0]
    assert "web.jsonl, line 7" in shown
    assert "\x1b" not in shown
    assert max(map(cell_len, report)) <= 80
    assert "at most 3 times" in cli(*shlex.split(command)[1:], "--name", "cured").stdout
    assert len(toktui.load("cured").encode(JUNK)) > len(toktui.load("mine").encode(JUNK)) == 1


def test_uses_are_those_in_the_output_of_encode(cli, corpus, tmp_path):
    cli("encode", "mine", corpus, "--out", "ids.npy")
    uses = Counter(numpy.load(tmp_path / "ids.npy").tolist())
    tokens = cli("audit", "mine", "--data", "-", "--json", stdin=corpus.read_bytes()).result[
        "tokens"
    ]
    assert {token["id"]: token["uses"] for token in tokens} == {
        t["id"]: uses[t["id"]] for t in tokens
    }
    assert tokens[0]["uses"] == 200


def test_a_trace_and_the_reports(cli, corpus):
    traced = cli("audit", "--token", JUNK.strip()).stdout
    assert "200 uses in 1 document, concentrated" in traced
    assert "The words that make ·ZxqJokerQz" in traced
    assert "| ·ZxqJokerQz |" in cli("audit", "--format", "markdown").stdout
    assert cli("audit", "--format", "csv").stdout.startswith("id,text,uses,documents,flags,")
    cli("audit", "--format", "csv", "--json", code=2)


def test_python_audits_a_tokenizer_in_memory(corpus):
    tokenizer = toktui.train([corpus], vocab_size=600, save=False, progress=False)
    found = toktui.audit(tokenizer, data=[corpus], token=JUNK, threads=1, progress=False)
    assert (found.tokens[0].text, found.tokens[0].words) == (JUNK, ((JUNK, 200),))
    assert JUNK.strip() in found.forbid
