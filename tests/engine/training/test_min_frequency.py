"""No token comes from text that occurs once, unless that is asked for."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from support import naive
from support.core import counter_with, encoder_of
from support.sweeps import sweep
from support.training import documents, job, learned, train, write
from toktui.engine.base.errors import UsageError
from toktui.engine.recipe.keywords import command_words, make_recipe, with_options
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.run_file import load_run
from toktui.engine.workflows.remix import RemixRequest
from toktui.engine.workflows.train import TrainRequest
from toktui.rustbpe import _core

SECRET = "key = plumXqzvKwpRt"
SPLITTER = _core.Splitter(_core.PATTERNS["nanochat"])


@pytest.fixture
def sources(tmp_path):
    small = [*documents(3, seed=1), SECRET]
    return write(tmp_path / "large.jsonl", documents(40)), write(tmp_path / "small.jsonl", small)


def leaks(trained):
    return [token for token in learned(trained) if set(token) & set(b"XKR")]


@pytest.mark.parametrize("mix", [None, "1,99", "50,50"])
@pytest.mark.parametrize("options", [{}, {"superword_from": 400}, {"alphabet": "chars"}])
def test_what_occurs_once_is_no_token(sources, mix, options):
    assert not leaks(train(*sources, mix=mix, **options))
    assert leaks(train(*sources, mix=mix, min_frequency=1, **options))


def test_nor_in_an_extension_or_a_remix(sources):
    kept = train(*sources, vocab_size=400, outputs={"name": "base", "keep_counts": True}).kept
    assert not leaks(train(*sources, mix="1,99", extend="base"))
    remixed = with_options(kept.recipe, mix="1,99", vocab_size=65536)
    assert not leaks(RemixRequest(kept, remixed, save=False).job().result())


@pytest.mark.parametrize("mix", [None, "1,99"])
@pytest.mark.parametrize("again", ["small.jsonl", "s*.jsonl", "."])
def test_a_file_in_two_sources_is_refused_unless_one_occurrence_is_enough(sources, again, mix):
    small = Path(sources[1])
    both = small, f"{small.parent}/../{small.parent.name}/{again}"
    with pytest.raises(UsageError, match=r"small\.jsonl is in two of the sources"):
        train(*both, mix=mix)
    assert leaks(train(*both, mix=mix, min_frequency=1))


def test_a_pair_that_occurs_twice_merges_however_small_its_share(tmp_path, sources):
    twice = write(tmp_path / "twice.jsonl", [*documents(40), "QZ", "QZ"])
    assert b"QZ" in learned(train(twice, sources[1], mix="1,99"))


def counter_of(words, splitter=SPLITTER):
    return counter_with(words, splitter)


@pytest.mark.parametrize("least", sweep([1, 2, 3, 7], quick=2))
def test_a_mixture_meets_the_specification(least):
    rng = random.Random(least)
    for _ in range(60):
        mixture = [
            (
                Counter(bytes(rng.choices(b"aabcde-", k=rng.randint(1, 9))) for _ in range(30)),
                rng.choice([1, 2, 5, 1000]),
            )
            for _ in range(3)
        ]
        trainer, merges = _core.Trainer(), rng.randrange(80)
        counts = [(counter_of(words), weight) for words, weight in mixture]
        trainer.train(counts, merges, _core.Stop(), min_occurrences=least, threads=2)
        assert trainer.merges() == naive.train_mixture(mixture, merges, min_frequency=least)


@pytest.mark.parametrize("least", [2, 3])
def test_so_does_a_mixture_of_phrases(least):
    rng, phrases = random.Random(least), _core.Splitter(_core.phrase_pattern(Recipe().regex))
    base = encoder_of(naive.tokens([]), SPLITTER)

    def phrase():
        return "".join(rng.choices([" a", " of", " the", " sea", " ab"], k=rng.randint(1, 5)))

    for _ in range(15):
        mixture = [(Counter(phrase().encode() for _ in range(12)), w) for w in (1, 3, 3, 500)]
        trainer, merges = _core.Trainer(), rng.randrange(60)
        counts = [(counter_of(words, phrases), weight) for words, weight in mixture]
        trainer.train(counts, merges, _core.Stop(), min_occurrences=least, base=base)
        assert trainer.merges() == naive.train_mixture(mixture, merges, min_frequency=least)


@pytest.mark.parametrize("least", [None, 9])
def test_too_little_text_is_said_plainly_and_a_frequency_of_1_is_never_offered(sources, least):
    training = job(*sources, min_frequency=least)
    size = training.result().vocabulary.size
    (warning,) = (notice for notice in training.notices if "too small" in notice.text)
    assert "more text" in warning.text
    assert "smaller --vocab-size" in warning.text
    assert ("--min-frequency" in warning.text) == bool(least)
    assert warning.remedy == ({"min_frequency": 2} if least else {"vocab_size": size, "add": 0})


@pytest.mark.parametrize(
    ("preset", "least"), [(None, 2), ("tkn", 2), ("nanochat", 1), ("tinystories", 1)]
)
def test_presets_keep_their_tools_minimum(preset, least):
    assert make_recipe("a.txt", preset=preset).min_frequency == least


@pytest.mark.parametrize(
    ("least", "flags"), [(1, ["--min-frequency", "1"]), (2, ["--scaled-frequency"])]
)
def test_a_recipe_stored_before_keeps_its_meaning(sources, least, flags):
    folder = train(*sources, mix="1,99", min_frequency=least).run.path
    assert not load_run(folder).recipe.scaled_frequency
    record = json.loads((folder / "run.json").read_bytes()) | {"format_version": 2}
    del record["recipe"]["scaled_frequency"]
    (folder / "run.json").write_text(json.dumps(record), encoding="utf-8")
    earlier = load_run(folder).recipe
    assert set(flags) <= set(command_words(earlier))
    assert with_options(earlier) == earlier
    assert leaks(TrainRequest(earlier, save=False).job().result())
