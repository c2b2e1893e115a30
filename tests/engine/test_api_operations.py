"""Python does what the commands do, with the same results."""

import itertools
import pickle
import time
import unicodedata
import warnings

import numpy
import pyarrow as pa
import pytest

import toktui
from support.training import HANGUL, documents, write
from toktui.engine.api import following
from toktui.engine.base.errors import UsageError

TEXTS = [*documents(120), *documents(30, letters=HANGUL)]
OPTIONS = {"vocab_size": 600, "pattern": "qwen2", "normalize": "nfc", "save": False}


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "corpus.jsonl", TEXTS)


@pytest.fixture
def tok(corpus):
    return toktui.train(corpus, **OPTIONS)


SHAPES = {
    "generator": lambda: (text for text in TEXTS),
    "batches": lambda: (TEXTS[at : at + 7] for at in range(0, len(TEXTS), 7)),
    "table": lambda: pa.table({"id": range(len(TEXTS)), "text": TEXTS}),
    "array": lambda: pa.chunked_array([TEXTS[:9], TEXTS[9:]]),
    "reader": lambda: pa.table({"text": TEXTS}).to_reader(16),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "more", [{}, {"holdout": "10%", "doc_cap": 300}, {"superword_from": 500}, {"alphabet": "chars"}]
)
def test_texts_give_the_merges_of_a_file(corpus, shape, more):
    from_texts = toktui.train(texts=SHAPES[shape](), **OPTIONS, **more)
    assert from_texts.vocabulary == toktui.train(corpus, **OPTIONS, **more).vocabulary


def test_texts_are_streamed_and_can_be_encoded_too(corpus):
    endless = toktui.train(texts=itertools.cycle(TEXTS), max_docs=150, **OPTIONS)
    once = toktui.train(texts=iter(TEXTS), encode="ids.npy", holdout=0.2, **OPTIONS)
    assert endless.run.documents == 150 > once.run.documents
    assert endless.run.name == "texts-600"
    training, held_out = (
        once.decode(numpy.load(name).tolist()).split("<|bos|>")[1:]
        for name in ("ids.npy", "ids.val.npy")
    )
    assert len(training) == once.run.documents
    assert sorted(training + held_out) == sorted(TEXTS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: toktui.train(texts="one string"), "string"),
        (lambda: toktui.train("a.txt", texts=["a"]), "one of them"),
        (lambda: toktui.train(["a line\nand another"]), "texts="),
        (lambda: toktui.train("a.txt", extend=3), "not a tokenizer"),
        (lambda: toktui.evaluate("gpt2", datas=["a"]), "no option 'datas'"),
        (lambda: toktui.encode_corpus("gpt2", "a.txt"), "count=True"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(UsageError, match=message):
        call()


def test_an_object_goes_wherever_a_name_does(corpus, tok):
    toktui.train(corpus, **OPTIONS | {"save": True, "name": "saved"})
    by_name = toktui.train(corpus, extend="saved", vocab_size=700, save=False)
    assert toktui.train(corpus, extend=tok, vocab_size=700).vocabulary == by_name.vocabulary
    theirs = toktui.HuggingFaceTokenizer.from_directory(tok.export("hf", "hf"))
    evaluation = toktui.evaluate([tok, theirs], against="saved", data=corpus)
    assert all(len(set(row.tokens.values())) == 1 for row in evaluation.rows)
    assert len(evaluation.tokenizers) == 3
    counts = [toktui.encode_corpus(each, corpus, count=True).tokens for each in (tok, "saved")]
    assert counts == [sum(map(len, tok.encode(TEXTS, prepend="bos")))] * 2


def test_results_have_the_fields_of_the_json(corpus, cli):
    toktui.train(corpus, vocab_size=400, name="b")
    calls = {
        ("tune", corpus, "-v", 400): lambda: toktui.tune(corpus, vocab_size=400),
        ("eval", "b", "--against", "b"): lambda: toktui.evaluate("b", against="b"),
        ("encode", "b", corpus, "--count"): lambda: toktui.encode_corpus("b", corpus, count=True),
        ("encode", "b", corpus, "--out", "a.npy"): lambda: toktui.encode_corpus(
            "b", corpus, "b.npy"
        ),
    }
    for arguments, call in calls.items():
        result, printed = call(), cli(*arguments, "--json").result
        assert [key for key in printed if not hasattr(result, key)] == ["event"]
        assert "<table>" in result._repr_html_()


def test_a_notebook_shows_users_text_as_text(corpus):
    shown = toktui.train(corpus, eos="<script>", **OPTIONS)._repr_html_()
    assert "&lt;script&gt;" in shown
    assert "<script>" not in shown


def test_offsets_are_in_characters_of_the_text_as_it_was_given(tok):
    text = unicodedata.normalize("NFD", "é 가나😀 <|bos|>tea")
    ids, offsets = tok.encode_with_offsets(text, allowed_special="all")
    assert ids == tok.encode(text, allowed_special="all")
    assert text[slice(*offsets[ids.index(tok.get_bos_token_id())])] == "<|bos|>"
    assert {at for span in offsets for at in range(*span)} == set(range(len(text)))
    assert offsets == sorted(offsets)


def test_numpy_and_sizes(tok):
    array = tok.encode_to_numpy(TEXTS[0])
    assert (array.dtype, array.tolist()) == (numpy.uint32, tok.encode(TEXTS[0]))
    assert len(tok) == tok.vocab_size == 600
    assert pickle.loads(pickle.dumps(tok)).encode(TEXTS[0]) == array.tolist()


def test_saving_keeps_what_nanochats_layout_would_lose(corpus):
    tok = toktui.train(corpus, vocab_size=400, chat_template="chatml")
    tok.save("saved")
    again = toktui.RustBPETokenizer.from_directory("saved")
    assert again.chat_template == tok.chat_template
    assert again.encode_special("eos") == tok.encode_special("<|im_end|>")


@pytest.mark.parametrize("progress", [True, False, None])
def test_progress_is_shown_when_asked_for_or_watched(corpus, monkeypatch, capsys, progress):
    def slowly():
        for text in TEXTS[:5]:
            time.sleep(0.05)
            yield text

    monkeypatch.setattr(following, "_QUIET_SECONDS", 0)
    with warnings.catch_warnings(action="error"):
        toktui.train(texts=slowly(), vocab_size=300, progress=progress)
    assert ("\r" in capsys.readouterr().err) == bool(progress)


def test_saving_neither_destroys_another_run_nor_hides_behind_it(tmp_path):
    texts = ["low lower lowest newer wider"] * 3
    plain = toktui.train(texts=texts, vocab_size=270, out=tmp_path / "run")
    plain.save(tmp_path / "run")
    other = toktui.train(texts=texts, vocab_size=271, normalize="nfc", out=tmp_path / "other")
    with pytest.warns(UserWarning, match="is another tokenizer"):
        plain.save(tmp_path / "other")
    toktui.train(texts=texts, vocab_size=272, out=tmp_path / "third")
    with pytest.raises(toktui.ToktuiError, match="would destroy"):
        other.save(tmp_path / "third")
    assert len(toktui.load(tmp_path / "third")) == 272


def test_the_recipe_never_takes_a_later_run_for_a_base_that_was_not_saved():
    texts = ["low lower lowest newer wider"] * 3
    base = toktui.train(texts=texts, vocab_size=270, save=False)
    extended = toktui.train(texts=texts, extend=base, add=2)
    assert toktui.train(texts=["other words"], vocab_size=270).run.name == base.run.name
    with pytest.raises(toktui.ToktuiError, match="not saved"):
        toktui.load(extended.run.recipe.extend)
