import re

import pytest

from support.training import HANGUL, documents, job, learned, train, write
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.recipe.keywords import make_recipe, make_resources, with_options
from toktui.engine.runs.run_file import load_run
from toktui.engine.workflows.remix import RemixRequest
from toktui.engine.workflows.train import TrainRequest
from toktui.engine.workflows.tuning.tune import TuneRequest
from toktui.rustbpe import _core

FORBID = ["ta", "regex:^ ?e+$", "가나"]
SPLITTER = _core.Splitter(_core.PATTERNS["nanochat"])


def is_forbidden(word):
    return "ta" in word or "가나" in word or re.fullmatch(" ?e+", word)


def sources(folder, *, cleaned=False):
    """Cleaned, each remaining word is a document, so that no two join where one was taken out."""
    for name, texts in (("en", documents(60)), ("ko", documents(20, letters=HANGUL))):
        words = (word for text in texts for word in SPLITTER.split(text) if not is_forbidden(word))
        yield write(folder / f"{name}-{cleaned}.jsonl", words if cleaned else texts)


@pytest.mark.parametrize("options", [{}, {"mix": "30,70"}])
def test_it_equals_training_without_those_words(tmp_path, options):
    trained = train(*sources(tmp_path), vocab_size=700, forbid=FORBID, **options)
    clean = train(*sources(tmp_path, cleaned=True), vocab_size=700, **options)
    assert learned(trained) == learned(clean)
    left_out = sum(source.forbidden_bytes for source in load_run(trained.run.path).sources)
    assert left_out == trained.run.text_bytes - clean.run.text_bytes > 0
    encoder = trained.vocabulary.encoder
    assert encoder.decode(encoder.encode("a tata 가나")).decode() == "a tata 가나"


def test_counts_in_a_file_and_in_memory_give_the_same_merges(tmp_path, cli):
    files = list(sources(tmp_path))
    expected = learned(train(*files, vocab_size=700, forbid=FORBID))
    cli("count", *files, "--out", "all.counts")
    assert learned(train(tmp_path / "all.counts", vocab_size=700, forbid=FORBID)) == expected
    kept = train(*files, vocab_size=700, outputs={"keep_counts": True})
    forbidding = with_options(kept.run.recipe, forbid=FORBID)
    assert learned(RemixRequest(kept.kept, forbidding, save=False).job().result()) == expected
    assert (
        learned(RemixRequest(kept.kept, kept.run.recipe, save=False).job().result())
        == learned(kept)
        != expected
    )


def test_superwords_do_not_bring_a_word_back(tmp_path):
    trained = train(*sources(tmp_path), vocab_size=900, superword_from=500, forbid="ta")
    assert not [token for token in learned(trained) if b"ta" in token]


def test_tuning_leaves_the_words_out(tmp_path):
    source = write(tmp_path / "web.jsonl", documents(200))

    def tune(**options):
        recipe = make_recipe(source, vocab_size=500, **options)
        return TuneRequest(recipe, make_resources(threads=1)).job().result()

    assert tune(forbid="t").samples[-1].bytes_per_token < tune().samples[-1].bytes_per_token


def test_a_file_is_read_once_however_it_was_saved(tmp_path):
    listed = tmp_path / "junk.txt"
    listed.write_bytes("\ufeffta  \r\n\r\nregex:^ ?e+$\r\n@a.b\r\n 가나".encode())
    trained = train(*sources(tmp_path), vocab_size=500, forbid=f"@{listed}")
    listed.write_text("other", encoding="utf-8")
    recipe = load_run(trained.run.path).recipe
    assert recipe.forbid == ("ta", "regex:^ ?e+$", r"regex:@a\.b", " 가나")
    assert learned(TrainRequest(recipe, save=False).job().result()) == learned(trained)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("", "cannot be empty"),
        ("regex:", "empty regex"),
        ("regex:(", "cannot use '\\('"),
        ("@nobody", "Cannot read nobody.*regex:@nobody"),
    ],
)
def test_a_bad_entry_is_named(entry, message):
    with pytest.raises(UsageError, match=message):
        make_recipe("web.txt", forbid=entry)


def test_two_words_can_be_forbidden_in_superwords(tmp_path):
    text = tmp_path / "phrases.txt"
    text.write_text(
        "two words and more text besides\n" * 50 + "other things are here too\n" * 20,
        encoding="utf-8",
    )
    options = {"vocab_size": 310, "superword_from": 280}
    assert any(b"two words" in token for token in train(text, **options).vocabulary.ranks)
    trained = train(text, forbid="two words", **options)
    assert not any(b"two words" in token for token in trained.vocabulary.ranks)
    assert not any("can match no word" in warning for warning in trained.run.warnings)


def test_forbidding_nothing_or_everything_is_pointed_out(tmp_path):
    training = job(*sources(tmp_path), vocab_size=300, forbid=["two words", "'s"])
    (warning,) = training.result().run.warnings
    assert "'two words' can match no word" in warning
    with pytest.raises(ToktuiError, match="leaves no word"):
        train(*sources(tmp_path), vocab_size=300, forbid="regex:x*")
