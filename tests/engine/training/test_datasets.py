"""Training on named datasets, which a hub on loopback serves."""

import json

from support.training import train
from toktui.engine.hub.datasets import default_source
from toktui.engine.runs.loading import load_vocabulary


def test_a_dataset_is_fetched_implies_its_preset_and_becomes_the_default(loopback_hub):
    loopback_hub.add_shards("fineweb-edu", 3)
    named = train("fineweb-edu", vocab_size=300, max_docs=50).run
    assert "downloading" in named.seconds
    assert (named.recipe.preset, named.recipe.doc_cap, named.documents) == ("nanochat", 10_000, 50)
    default = train(default_source(), vocab_size=300, doc_cap=0).run
    assert "downloading" not in default.seconds
    assert (default.recipe.sources, default.recipe.preset) == (("fineweb-edu",), "nanochat")
    assert default.recipe.doc_cap == 0


def test_tkn_from_tinystories_names_its_files_after_the_size_asked_for(loopback_hub, tmp_path):
    loopback_hub.add_stories(50)
    trained = train("tinystories", preset="tkn", outputs={"exports": [f"tkn={tmp_path}"]})
    vocab = json.loads((tmp_path / "bpe_vocab_2048.json").read_text(encoding="utf-8"))
    assert (vocab["<unk>"], len(vocab)) == (0, trained.run.vocab_size)
    assert (tmp_path / "tkn_bpe_preload_2048.json").exists()


def test_superwords_from_a_dataset_or_a_pipe_are_those_of_the_file(cli, loopback_hub, tmp_path):
    stories = loopback_hub.add_stories(300)
    (tmp_path / "stories.txt").write_bytes(stories)
    recipe = ["--preset", "none", "--pattern", "qwen2", "-v", 1500, "--superword-from", 500]
    learned = []
    for name, source in {"file": "stories.txt", "dataset": "tinystories", "pipe": "-"}.items():
        piped = stories if source == "-" else b""
        cli("train", source, "--headless", *recipe, "--out", name, stdin=piped)
        learned.append(load_vocabulary(tmp_path / name).tokens)
    assert learned[0] == learned[1] == learned[2]
    assert any(b" " in token.strip() for token in learned[0][500:])
