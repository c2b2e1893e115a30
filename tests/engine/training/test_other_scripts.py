"""Extending a tokenizer for another script: `--join-marks` and `--no-ascii-tokens`."""

import json
import lzma
import os
import random
from pathlib import Path

import pytest

from support.exports import TEXTS, export, tokenizers_ids
from support.models import byte_fallback_tokenizer, export_model, write_model, write_tokenizer
from support.published import in_the_folder, packaged
from support.training import HANGUL, documents, job, learned, train, write
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.recipe.keywords import command_line
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.run_file import load_run
from toktui.rustbpe import _core

HINDI = documents(40, letters="कािरेनसतमीहु")
MANUAL = (*documents(60, letters=HANGUL), *documents(15, seed=3), *["API를 ==== \t\t  77"] * 50)
WITHOUT_MARKS = [text for text in (*documents(5), *TEXTS) if text.isascii()] + ["été 가나 中文。"]


def small_base(tmp_path, **options):
    return train(write(tmp_path / "base.txt", documents(20)), vocab_size=500, **options)


@pytest.mark.parametrize("pattern", ["nanochat", "gpt2", "gpt4", "llama3", "qwen2"])
def test_joined_marks_stay_in_words_on_the_vector_path(tmp_path, pattern):
    base = small_base(tmp_path, pattern=pattern).vocabulary
    source = write(tmp_path / "hindi.txt", HINDI)
    cut = train(source, extend="latest", add=300)
    assert {"join_marks": True} in cut.run.remedies.values()
    joined = train(source, extend=cut.run.recipe.extend, add=300, join_marks=True)
    vocabulary = joined.vocabulary
    assert not joined.run.warnings
    assert vocabulary.splitter.hand_written
    assert len(vocabulary.encoder.encode(HINDI[0])) < 0.8 * len(
        cut.vocabulary.encoder.encode(HINDI[0])
    )
    for text in WITHOUT_MARKS:
        assert vocabulary.splitter.split(text) == base.splitter.split(text)
    path = export(vocabulary, "hf", tmp_path, verify=False).path / "tokenizer.json"
    assert tokenizers_ids(path, HINDI) == list(map(vocabulary.encoder.encode, HINDI))


def test_qwen2_with_joined_marks_is_qwen35():
    assert _core.joining_marks(_core.PATTERNS["qwen2"]) == _core.PATTERNS["qwen35"]
    assert _core.joining_marks(r"\\p{L}|[\]\p{L}]|\p{L}") == r"\\p{L}|[\]\p{L}\p{M}]|[\p{L}\p{M}]"


@pytest.mark.parametrize("model", [in_the_folder("falcon")])
def test_marks_are_joined_in_a_chain_of_splits(tmp_path, model):
    trained = train(write(tmp_path / "a.txt", HINDI), extend=model, add=300, join_marks=True)
    path = export(trained.vocabulary, "hf", tmp_path, verify=False).path / "tokenizer.json"
    assert trained.vocabulary.splitter.split("किसे, 12") == ["किसे", ",", " ", "12"]
    assert tokenizers_ids(path, HINDI) == list(map(trained.vocabulary.encoder.encode, HINDI))


def test_a_split_that_cannot_join_marks_is_refused(tmp_path):
    small_base(tmp_path, pattern=r"regex:[a-z]+|[\s\S]")
    with pytest.raises(UsageError, match="cannot change the split"):
        train("no such file", extend="latest", add=9, join_marks=True)


def test_a_model_whose_class_would_undo_the_split_is_refused(tmp_path):
    model = write_model(tmp_path / "model", model_type="qwen2")
    trained = train(write(tmp_path / "a.txt", HINDI), extend=model, add=99, join_marks=True)
    with pytest.raises(ToktuiError, match="keeps the model's own split"):
        export_model(trained.run.path, tmp_path / "out")


@pytest.mark.ntrex
@pytest.mark.packages
@pytest.mark.parametrize("language", ["hin", "tam"])
def test_llama3_with_joined_marks_comes_near_english(tmp_path, language):
    def lines(code):
        file = Path(os.environ["TOKTUI_TEST_NTREX"], f"{code}.txt.xz")
        return lzma.decompress(file.read_bytes()).decode().splitlines()

    source = write(tmp_path / "a.jsonl", lines(language)[:1750])
    base = packaged("llama_models/llama3/tokenizer.model")
    encoder = train(source, extend=base, add=8000, join_marks=True).vocabulary.encoder
    ours, english = (
        sum(map(len, encoder.encode_batch(lines(c)[1750:]))) for c in (language, "eng")
    )
    assert ours < 1.5 * english


@pytest.mark.parametrize("has_fallback", [False, True])
def test_ascii_text_keeps_its_ids_where_most_letters_are_not_ascii(tmp_path, has_fallback):
    write_tokenizer(tmp_path / "base", *[byte_fallback_tokenizer] * has_fallback)
    base, source = load_tokenizer(tmp_path / "base").vocabulary, write(tmp_path / "a.txt", MANUAL)
    training = job(source, extend=tmp_path / "base", add=400, token="kvkvb를")
    trained = training.result()
    assert len(learned(trained)) == 400
    assert not any(map(bytes.isascii, learned(trained)))
    assert any("ASCII text keeps its ids" in each.text for each in training.context.notices)
    rng = random.Random(0)
    noise = "".join(rng.choices([*map(chr, range(128)), "====", "kvkvb", "  "], k=5000))
    for text in (noise, *documents(15, seed=3)[0].split("é")):
        assert trained.vocabulary.encoder.encode(text) == base.encoder.encode(text)
    allowed = train(source, extend=tmp_path / "base", add=400, ascii_tokens=True)
    assert any(map(bytes.isascii, learned(allowed)))


@pytest.mark.parametrize(("word", "has_ascii_tokens"), [("설정값", False), ("ключ", True)])
def test_a_syllable_counts_as_three_letters(tmp_path, word, has_ascii_tokens):
    """Real Korean manuals have twice as many ASCII letters as Hangul syllables."""
    source = write(tmp_path / "a.txt", [f"{word} QZXJWV"] * 9)
    trained = train(source, extend=small_base(tmp_path).run.name, add=20)
    assert any(map(bytes.isascii, learned(trained))) == has_ascii_tokens


def test_the_default_follows_the_mixture_and_can_be_overruled(tmp_path):
    def has_ascii_tokens(**options):
        return any(map(bytes.isascii, learned(train(*sources, extend=base, add=300, **options))))

    base = small_base(tmp_path).run.name
    sources = [write(tmp_path / f"{n}.txt", t) for n, t in enumerate([MANUAL, documents(seed=3)])]
    assert has_ascii_tokens(mix="5,95")
    assert not has_ascii_tokens(mix="95,5")
    assert not has_ascii_tokens(mix="5,95", ascii_tokens=False)


def test_the_flags_reach_the_recipe_and_its_command(cli, tmp_path):
    base, source = small_base(tmp_path).run.name, write(tmp_path / "a.txt", MANUAL)
    for flag, value in (("--ascii-tokens", True), ("--no-ascii-tokens", False)):
        out = tmp_path / str(value)
        cli("train", source, "--extend", base, "--add", "9", flag, "--out", out, "--headless")
        assert load_run(out).recipe.ascii_tokens is value
        assert f" {flag} " in command_line(load_run(out).recipe)


def test_an_extension_that_the_last_release_stored_keeps_its_ascii_tokens(tmp_path):
    small_base(tmp_path)
    run = train(write(tmp_path / "a.txt", MANUAL), extend="latest", add=9).run
    record = json.loads((run.path / "run.json").read_bytes())
    del record["recipe"]["ascii_tokens"]
    (run.path / "run.json").write_text(json.dumps(record | {"format_version": 2}), encoding="utf-8")
    assert load_run(run.path).recipe.ascii_tokens is True
