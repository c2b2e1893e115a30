"""Shares that toktui works out: `--temperature` and `--balance`."""

import warnings
from pathlib import Path

import pytest

import toktui
from support.training import HANGUL, LATIN, documents, train, write
from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.keywords import changed_options, with_options
from toktui.engine.runs.run_file import load_run
from toktui.engine.runs.screening import screen_texts
from toktui.engine.workflows.remix import RemixRequest

LETTERS = {"eng": LATIN, "kor": HANGUL, "ell": "αεοιτνσρπκμλυηδγ"}
SOURCES = ("eng.jsonl", "kor.jsonl", "ell.jsonl")


def lines(language, start, stop):
    """The languages share their structure, so that these lines stand in for translations."""
    texts = documents(400, letters=LETTERS[language])[start:stop]
    return [" ".join(text.split()) for text in texts]


@pytest.fixture(autouse=True)
def languages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, size in zip(LETTERS, (300, 60, 60), strict=True):
        write(Path(f"{language}.jsonl"), lines(language, 0, size))
        write(Path(f"dev/{language}.txt"), ["\n".join(lines(language, 300, 350)) + "\n"])


def balanced(*sources, **options):
    return train(*(sources or SOURCES), **{"vocab_size": 1500, "balance": "dev"} | options)


def shares(trained):
    return [source.share for source in trained.run.sources]


def spread(vocabulary):
    """The dearest language over the cheapest, on lines that nothing has read."""
    encode = vocabulary.encoder.encode
    tokens = [sum(len(encode(line)) for line in lines(each, 350, 400)) for each in LETTERS]
    return max(tokens) / min(tokens)


@pytest.mark.parametrize("temperature", [1, 2, 0.5, 100])
def test_temperature_follows_its_formula(temperature):
    trained = train(*SOURCES, vocab_size=600, temperature=temperature)
    parts = [source.text_bytes ** (1 / temperature) for source in trained.run.sources]
    assert shares(trained) == pytest.approx([part / sum(parts) for part in parts], rel=1e-3)
    assert trained.vocabulary == train(*SOURCES, vocab_size=600, mix=shares(trained)).vocabulary
    assert changed_options(trained.run.recipe)["temperature"] == temperature


def test_temperature_divides_a_limit_by_the_whole_sizes():
    whole = train(*SOURCES, vocab_size=600, temperature=2)
    sample = train(*SOURCES, vocab_size=600, temperature=2, sample_mb=0.1)
    read = [source.text_bytes / 1e5 for source in sample.run.sources]
    assert read == pytest.approx(shares(whole), rel=0.01)


def test_balancing_evens_the_costs_on_other_lines():
    plain, trained = train(*SOURCES, vocab_size=1500), balanced()
    assert spread(trained.vocabulary) < 1.08 < 1.2 < spread(plain.vocabulary)
    report = load_run(trained.run.path).balance
    for tokens, vocabulary in (
        (report.before, plain.vocabulary),
        (report.after, trained.vocabulary),
    ):
        encode = vocabulary.encoder.encode
        assert tokens == {k: sum(len(encode(line)) for line in lines(k, 300, 350)) for k in LETTERS}


@pytest.mark.parametrize("options", [{}, {"sample_mb": 0.2}, {"temperature": 3}])
def test_the_run_repeats_without_a_search_on_any_threads(options):
    first = balanced(threads=1, **options)
    assert balanced(threads=4, **options).vocabulary == first.vocabulary
    assert "--balance" not in first.run.command_words()
    again = train(*SOURCES, **changed_options(first.run.recipe))
    assert (again.vocabulary, again.run.balance) == (first.vocabulary, None)


def test_the_text_of_the_search_is_seen_also_by_a_repeat():
    first = balanced().run
    again = train(*SOURCES, **changed_options(first.recipe)).run
    texts = [*lines("kor", 310, 311), Path("dev/kor.txt").read_text(encoding="utf-8")]
    for run in (load_run(first.path), again):
        found = screen_texts([*texts, *lines("kor", 360, 361)], {"run": run.seen})
        assert found.seen["run"] == [True, True, False]
    Path("dev").rename("gone")
    lost = train(*SOURCES, **changed_options(first.recipe))
    assert (lost.vocabulary, lost.run.seen.is_complete) == (first.vocabulary, False)


def test_the_sample_of_the_search_is_seen_also_by_a_repeat():
    first = balanced(sample_mb=0.06).run
    again = train(*SOURCES, **changed_options(first.recipe)).run
    unsearched = train(*SOURCES, **changed_options(first.recipe) | {"searched_on": ()}).run
    texts = [text for language in LETTERS for text in lines(language, 0, 60)]
    records = {"first": first.seen, "again": again.seen, "unsearched": unsearched.seen}
    seen = screen_texts(texts, records).seen
    assert seen["again"] == seen["first"] != seen["unsearched"]


def test_the_sample_of_the_search_is_seen_also_by_a_remix():
    first = balanced(sample_mb=0.06, outputs={"keep_counts": True})
    again = RemixRequest(first.kept, with_options(first.run.recipe, vocab_size=900)).job().run()
    texts = [text for language in LETTERS for text in lines(language, 0, 60)]
    seen = screen_texts(texts, {"first": first.run.seen, "again": again.run.seen}).seen
    assert seen["again"] == seen["first"]


def test_the_sample_of_the_search_is_seen_also_by_tuning():
    run = balanced(sample_mb=0.06).run
    options = changed_options(run.recipe)
    unsearched = train(*SOURCES, **options | {"searched_on": ()}).run
    texts = [text for language in LETTERS for text in lines(language, 0, 60)]
    seen = screen_texts(texts, {"run": run.seen, "unsearched": unsearched.seen}).seen
    rows = zip(texts, seen["run"], seen["unsearched"], strict=True)
    only_searched = [text for text, searched, counted in rows if searched and not counted]
    write(Path("held.jsonl"), only_searched + lines("eng", 350, 380))
    options["validation"] = "held.jsonl"
    tunings = [toktui.tune(SOURCES, **options | more) for more in ({}, {"searched_on": ()})]
    assert tunings[0].dropped > tunings[1].dropped


def test_a_search_leaves_the_kept_counts_as_they_were():
    plain = train(*SOURCES, vocab_size=1500, outputs={"keep_counts": True})
    recipe = with_options(plain.run.recipe, balance="dev")
    assert RemixRequest(plain.kept, recipe).job().run().vocabulary == balanced().vocabulary
    again = RemixRequest(plain.kept, plain.run.recipe).job().run()
    assert again.vocabulary == plain.vocabulary
    assert not screen_texts(lines("kor", 310, 311), {"run": again.run.seen}).seen_by


def test_other_sources_keep_their_shares_and_are_named():
    write(Path("code.jsonl"), documents(50, seed=5, letters="xyz_()"))
    trained = balanced("code.jsonl", "eng.jsonl", "kor.jsonl", mix="25,70,5")
    assert shares(trained)[0] == pytest.approx(0.25, abs=1e-3)
    assert shares(trained)[2] > 0.2
    said = " ".join(trained.run.warnings)
    assert "no language for code.jsonl" in said
    assert "not balanced: ell." in said


def test_counts_files_give_the_same_result(cli):
    for language in LETTERS:
        cli("count", f"{language}.jsonl", "--out", f"{language}.counts")
    assert balanced(*(f"{each}.counts" for each in LETTERS)).vocabulary == balanced().vocabulary


@pytest.mark.parametrize("min_frequency", [1, 2])
def test_a_language_with_too_little_text_is_named_and_learns_no_one_offs(min_frequency):
    write(Path("kor.jsonl"), [*lines("kor", 0, 2), "쀍뷁쉛"])
    write(Path("ell.jsonl"), lines("ell", 0, 300))
    trained = balanced(min_frequency=min_frequency)
    assert trained.run.balance.short_of_text == ("kor",)
    assert any("too little text in kor" in each for each in trained.run.warnings)
    assert len(trained.vocabulary.encoder.encode("쀍뷁쉛")) >= 6
    assert trained.run.balance.after["kor"] < trained.run.balance.before["kor"]


def test_parallel_text_that_is_trained_on_is_pointed_out():
    trained = balanced("eng.jsonl", "dev/kor.txt", "ell.jsonl")
    assert any("include text of dev (kor)" in each for each in trained.run.warnings)


def test_tune_recommends_the_shares_that_it_found():
    with warnings.catch_warnings(action="ignore"):
        tuning = toktui.tune(SOURCES, vocab_size=1500, balance="dev")
        assert "--temperature 2" in toktui.tune(SOURCES, vocab_size=600, temperature=2).command
    assert "--mix" in tuning.command
    assert tuning.recipe.mix[1] > tuning.recipe.mix[0]


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        (SOURCES, {"temperature": 2, "mix": "1,1,1"}, "both give the shares"),
        (SOURCES, {"temperature": -1}, "cannot be -1"),
        (SOURCES, {"temperature": "nan"}, "cannot be nan"),
        (SOURCES[:1], {"temperature": 2}, "two or more sources"),
        (SOURCES, {"balance": "nowhere"}, "does not exist"),
        (("eng.jsonl", "dev"), {"balance": "dev"}, "these have only eng"),
        (SOURCES, {"balance": "dev", "alphabet": "chars"}, "bytes only"),
    ],
)
def test_what_cannot_work_is_refused(sources, options, message):
    with pytest.raises(ToktuiError, match=message):
        train(*sources, **options)
