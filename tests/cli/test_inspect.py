import re

import pytest

from support.exports import export, trained
from support.training import documents, train, write
from toktui.engine.tokenizer.patterns import resolve_pattern

NASTY = "\x1b]0;title\x07 [red]x[/] :smile: \u202e"


@pytest.fixture
def corpus(tmp_path):
    return write(tmp_path / "text.txt", [*documents(20), NASTY * 200])


def test_it_shows_the_recipe_the_specials_and_notable_tokens(cli, corpus):
    run = train(corpus, vocab_size=500, special=["[b]\x1b"]).run
    shown = cli("inspect").stdout
    assert "256 bytes, 234 merges, 10 specials" in shown
    assert "--vocab-size 500" in shown
    assert "490 <|bos|>" in shown
    assert "499 [b]\\x1b" in shown
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", shown.replace("\r\n", "\n"))
    result = cli("inspect", "--json").result
    assert result["recipe"]["vocab_size"] == 500
    assert result["notable"]["First merges"][0]["frequency"] == run.frequencies[0]


def test_a_text_is_shown_over_its_ids_and_never_obeyed(cli, corpus):
    train(corpus, vocab_size=265)
    lines = cli("inspect", "--text", "a é\x1b\n[").stdout.splitlines()
    assert [line.split() for line in lines[:4]] == [
        ["a", "·", "\\xc3", "\\xa9", "\\x1b", "↵"],
        ["97", "32", "195", "169", "27", "10"],
        ["["],
        ["91"],
    ]


def test_characters_without_a_token_are_marked(cli, corpus):
    train(corpus, vocab_size=200, preset="tinystories")
    finished = cli("inspect", "--text", "eЖ", "--json")
    assert finished.result["tokens"] == ["e", "Ж"]
    assert [token_id is None for token_id in finished.result["ids"]] == [False, True]
    assert "cannot encode 1 character" in finished.warnings[0]


@pytest.mark.baselines
def test_a_baseline_can_be_inspected(cli):
    assert cli("inspect", "gpt2", "--text", "Hello world", "--json").result["ids"] == [15496, 995]
    assert "0 tokens" in cli("inspect", "gpt2", "--text", "").stdout


def test_the_regex_in_use_is_shown(cli, tmp_path):
    vocabulary = trained(resolve_pattern("nanochat", "1")).with_stages(normalization="nfc")
    shown = cli("inspect", export(vocabulary, "json", tmp_path).path).stdout
    assert "nanochat with --digits 1" in shown
    assert vocabulary.pattern in shown
    assert "NFC" in shown
