import os
from dataclasses import replace

import pytest

from support.hub import sentences
from toktui.engine.recipe.keywords import OPTIONS, make_recipe, with_options
from toktui.engine.runs.run_file import load_run
from toktui.engine.workflows import kept_counts, remix
from toktui.engine.workflows.remix import RemixRequest, can_remix
from toktui.engine.workflows.train import TrainRequest
from toktui.tui.session import Session

CHANGES = {
    "forbid": ["e"],
    "min_frequency": 300,
    "max_token_bytes": 3,
    "whole_characters": True,
    "vocab_size": 450,
    "token": ["zzzz"],
    "special": ["<x>"],
    "no_specials": True,
    "reserve": 5,
    "bos": "<b>",
    "eos": "<e>",
    "pad": "<p>",
    "chat_template": "chatml",
    "added_token": ["<think>"],
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "text").mkdir()
    (tmp_path / "text/a.txt").write_text(
        " 다시 ".join(sentences("remix", 200, 40)), encoding="utf-8"
    )
    return tmp_path / "text"


def first_training(*sources, **options):
    recipe = make_recipe(sources, **{"vocab_size": 400} | options)
    return recipe, TrainRequest(recipe, keep_counts=True).job().run()


@pytest.mark.parametrize("name", CHANGES)
def test_a_remix_equals_training_from_the_text(folder, name):
    recipe, first = first_training(folder)
    changed = with_options(recipe, **{name: CHANGES[name]})
    job = Session(kept=first.kept).training_job(changed)
    assert job.title == "Remixing"
    again, direct = job.run().vocabulary, TrainRequest(changed, save=False).job().run().vocabulary
    assert again == direct != first.vocabulary
    assert (again.roles, again.chat_template) == (direct.roles, direct.chat_template)


def test_every_reusable_option_is_tested_and_exists():
    others = ("add", "ascii_tokens", "scaled_frequency")
    assert remix._OF_MERGING | remix._OF_THE_IDS == {*CHANGES, *others} <= set(OPTIONS)


def test_an_extension_grows_from_the_counts(folder):
    base = first_training(folder, vocab_size=300)[1].run.name
    recipe, first = first_training(folder, extend=base, add=20, vocab_size=None)
    more = replace(recipe, add=40)
    again = RemixRequest(first.kept, more, save=False).job().run()
    assert again.vocabulary == TrainRequest(more, save=False).job().run().vocabulary
    assert again.run.recipe.add == 40


@pytest.mark.parametrize("change", [{"pattern": "gpt2"}, {"normalize": "nfc"}, {"doc_cap": 50}])
def test_other_words_need_the_text(folder, change):
    recipe, first = first_training(folder)
    assert not can_remix(first.kept, with_options(recipe, **change))


def test_sources_that_were_read_as_one_cannot_be_mixed(folder):
    recipe, first = first_training(folder, "sample", max_docs=9)
    assert can_remix(first.kept, with_options(recipe, forbid="e"))
    assert not can_remix(first.kept, with_options(recipe, mix="1,1"))


@pytest.mark.parametrize("name", ["a.txt", "b.txt"])
def test_a_changed_or_added_file_is_read(folder, name):
    for path in (folder, folder / "a.txt"):
        os.utime(path, (1, 1))
    recipe, first = first_training(folder)
    (folder / name).write_text("other text", encoding="utf-8")
    assert Session(kept=first.kept).training_job(recipe).title == "Training"


def test_counts_that_do_not_fit_are_let_go(folder, monkeypatch):
    monkeypatch.setattr(kept_counts, "merging_memory", lambda *_, **__: 1 << 60)
    trained = first_training(folder)[1]
    assert trained.kept is None
    assert trained.vocabulary.size == 400


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("किताबें पढ़ना बच्चों को अच्छा लगता है। " * 50, {"vocab_size": 275}),
        ("too little text", {"vocab_size": 9000}),
        ("one two\nthree four\n" * 2, {"vocab_size": 270, "text_separator": "\\n"}),
    ],
    ids=["marks", "size", "separator"],
)
def test_a_stored_remedy_removes_its_warning(tmp_path, text, options):
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    recipe, first = first_training(tmp_path / "a.txt", **options)
    [(warning, remedy)] = load_run(first.run.path).remedies.items()
    assert RemixRequest(first.kept, recipe, save=False).job().run().run.warnings == (warning,)
    assert not TrainRequest(with_options(recipe, **remedy), save=False).job().run().run.warnings


def test_the_remedy_for_a_far_scaled_source_lowers_its_share(folder, tmp_path):
    (tmp_path / "tiny.txt").write_text("zqxj wvvk\n" * 2, encoding="utf-8")
    recipe, first = first_training(folder, tmp_path / "tiny.txt", mix="90,10")
    [remedy] = first.run.remedies.values()
    mended = RemixRequest(first.kept, with_options(recipe, **remedy), save=False).job().run()
    assert not mended.run.warnings
    assert b"zqxj" in first.vocabulary.ranks.keys() - mended.vocabulary.ranks.keys()
