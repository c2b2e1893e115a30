"""Which tokens mark a document when there is a choice: both sides, and chat models' eos."""

from pathlib import Path

import numpy as np
import pytest

from support.encoding import (
    SEPARATOR,
    encode_job,
    expected_ids,
    make_documents,
    make_vocabulary,
    write_text,
)
from toktui.engine.base.errors import UsageError
from toktui.engine.encoding.manifest import read_manifest
from toktui.engine.tokenizer.chat import NANOCHAT_SPECIALS

DOCUMENTS = make_documents(50)


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_text(Path("corpus.txt"), DOCUMENTS)


@pytest.mark.parametrize(("named", "start"), [(None, "<s>"), ("eos", "</s>")])
def test_both_sides_are_marked_once_even_across_batches(corpus, named, start):
    vocabulary, documents = make_vocabulary("<s>", "</s>"), [*DOCUMENTS, "the cat\n" * 700_000, "a"]
    write_text(corpus, documents)
    options = {"delimiter": named, "delimiter_position": "both"}
    encoded = encode_job(vocabulary, corpus, Path("a.ds"), **options).run()
    before, after = [vocabulary.specials[start]], [vocabulary.specials["</s>"]]
    expected = [expected_ids(vocabulary, [text], before, after) for text in documents]
    assert np.array_equal(np.fromfile("a.ds", "<u2"), np.concatenate(expected))
    assert np.array_equal(np.fromfile("a.ds.index", "<u8"), np.cumsum(list(map(len, expected))))
    assert read_manifest(encoded.manifest) == encoded


def test_both_sides_need_both_tokens(corpus):
    with pytest.raises(UsageError, match="needs a bos token"):
        encode_job(make_vocabulary("</s>"), corpus, Path("a.bin"), delimiter_position="both").run()


@pytest.mark.parametrize(
    ("other", "eos", "expected"),
    [
        (SEPARATOR, "<|im_end|>", SEPARATOR),
        ("<|end_of_text|>", "<|eot_id|>", "<|end_of_text|>"),
        ("<s>", "<|im_end|>", "<s>"),
        ("</s>", "<|assistant_end|>", "</s>"),
        ("<pad>", "<|im_end|>", "<|im_end|>"),
        (SEPARATOR, "<|stop|>", "<|stop|>"),
    ],
)
def test_a_plain_document_does_not_end_as_a_chat_turn_does(corpus, other, eos, expected):
    vocabulary = make_vocabulary(other).with_roles(eos=eos)
    encode_job(vocabulary, corpus, Path("a.bin"), index="megatron").run()
    after = [vocabulary.specials[expected]]
    assert np.fromfile("a.bin", "<u2").tolist() == expected_ids(vocabulary, DOCUMENTS, after=after)


@pytest.mark.parametrize(
    ("out", "options", "sides"),
    [
        ("a.bin", {"index": "megatron"}, ["after"]),
        ("a.ds", {}, ["after"]),
        ("a.bin", {"delimiter_position": "both"}, ["before", "after"]),
    ],
)
def test_the_default_special_tokens_mark_documents_with_bos(corpus, out, options, sides):
    vocabulary = make_vocabulary(*NANOCHAT_SPECIALS)
    encode_job(vocabulary, corpus, Path(out), **options).run()
    marks = {side: [vocabulary.specials["<|bos|>"]] for side in sides}
    assert np.fromfile(out, "<u2").tolist() == expected_ids(vocabulary, DOCUMENTS, **marks)


def test_a_plain_document_does_not_begin_as_a_chat_turn_does(corpus):
    vocabulary = make_vocabulary(SEPARATOR).with_roles(bos="<|im_start|>")
    encode_job(vocabulary, corpus, Path("a.bin"), delimiter_position="before").run()
    before = [vocabulary.specials[SEPARATOR]]
    assert np.fromfile("a.bin", "<u2").tolist() == expected_ids(vocabulary, DOCUMENTS, before)
