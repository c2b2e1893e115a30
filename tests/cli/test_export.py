import re

import pytest

from support.exports import DOCUMENTS
from toktui.engine.runs.loading import load_vocabulary


@pytest.fixture
def corpus(cli, tmp_path):
    """Leaves a run named small."""
    path = tmp_path / "corpus.txt"
    path.write_text("<|endoftext|>".join(DOCUMENTS[0].split("\n\n")), encoding="utf-8")
    cli("train", path, "--headless", "-v", 500, "--name", "small")
    return path


def texts_compared(result):
    return int(re.search(r"on (\d+) texts", result["verification"])[1])


def test_export_says_what_it_wrote_and_verified(cli, corpus, tmp_path):
    shown = cli("export", "--format", "hf").stdout
    assert re.search(r"Verified +tokenizers \S+ gives the same ids", shown)
    assert "AutoTokenizer.from_pretrained('hf-tokenizer')" in shown
    assert load_vocabulary(tmp_path / "hf-tokenizer") == load_vocabulary("small")
    assert "--force" in cli("export", "--format", "hf", code=1).stderr
    assert "Not verified" in cli("export", "--format", "hf", "--force", "--no-verify").stdout
    assert "toktui encode" in cli("export", "--format", "npy").stdout


def test_the_runs_own_text_is_compared_while_it_is_there(cli, corpus):
    with_it = cli("export", "small", "--format", "pickle", "--json").result
    corpus.unlink()
    without = cli("export", "small", "--format", "tiktoken", "--json")
    assert texts_compared(with_it) > texts_compared(without.result) + 100
    assert "sources are not at hand" in without.stderr


def test_nanochat_goes_to_its_own_folder_and_can_be_cut(cli, corpus, nanochat_base):
    result = cli("export", "--format", "nanochat", "--vocab-size", 400, "--json").result
    assert (result["path"], result["vocab_size"]) == (str(nanochat_base / "tokenizer"), 400)
    assert load_vocabulary(result["path"]).specials["<|bos|>"] == 391


def test_mistakes_write_nothing(cli, corpus, tmp_path, home):
    assert "tiktoken" in cli("export", "--format", "onnx", code=2).stderr
    assert "--format" in cli("export", code=2).stderr
    assert "between 265 and 500" in cli("export", "--format", "hf", "-v", 501, code=2).stderr
    assert "--pattern gpt2" in cli("export", "--format", "gpt2", code=1).stderr
    own = home / "runs" / "small" / "toktui.json"
    cut_over_it = cli("export", "--format", "json", "-v", 300, "--out", own, "--force", code=1)
    assert "the run's own" in cut_over_it.stderr
    assert list(tmp_path.iterdir()) == [corpus]


def test_tkns_files_carry_the_size_asked_for(cli, tmp_path):
    (tmp_path / "tiny.txt").write_text("the cat, the hat.\nthe cats at that\n", encoding="utf-8")
    cli(
        "train",
        "tiny.txt",
        "--headless",
        "--preset",
        "tkn",
        "--export",
        "tkn=t",
        "--export",
        "json",
    )
    names = {path.name for path in (tmp_path / "t").iterdir()}
    assert names == {"bpe_vocab_2048.json", "tkn_bpe_preload_2048.json"}
