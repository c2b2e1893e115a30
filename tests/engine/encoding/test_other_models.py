"""Encoding and decoding with tokenizers that are not byte-level BPE, against `tokenizers`."""

import json
from pathlib import Path

import numpy as np
import pytest
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

import toktui
from support.encoding import encode_job, write_text
from support.training import documents
from toktui.engine.encoding import decode_files
from toktui.engine.runs.loading import load_tokenizer

TEXTS = [" ".join(text.split()) for text in documents(40)]
SPECIALS = ["<unk>", "<s>", "</s>"]


def unigram():
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    return tokenizer, trainers.UnigramTrainer(special_tokens=SPECIALS, unk_token="<unk>")


def wordpiece():
    tokenizer = Tokenizer(models.WordPiece(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer, trainers.WordPieceTrainer(special_tokens=SPECIALS)


def sentencepiece():
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer = normalizers.Sequence(steps)
    return tokenizer, trainers.BpeTrainer(special_tokens=SPECIALS, vocab_size=300)


def trained(make, folder):
    tokenizer, trainer = make()
    tokenizer.train_from_iterator(TEXTS, trainer)
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"eos_token": "<s>"}), encoding="utf-8"
    )
    return tokenizer


@pytest.mark.parametrize("make", [unigram, wordpiece, sentencepiece])
def test_the_ids_and_the_index_are_the_librarys(tmp_path, make):
    oracle, corpus = trained(make, tmp_path / "model"), write_text(tmp_path / "c.txt", TEXTS)
    encode_job(str(tmp_path / "model"), corpus, tmp_path / "a.ds").run()
    expected = [[*oracle.encode(text).ids, oracle.token_to_id("<s>")] for text in TEXTS]
    assert np.fromfile(tmp_path / "a.ds", "<u2").tolist() == [n for ids in expected for n in ids]
    ends = np.cumsum(list(map(len, expected)))
    assert np.array_equal(np.fromfile(tmp_path / "a.ds.index", "<u8"), ends)


@pytest.mark.parametrize("make", [unigram, wordpiece])
def test_arrays_and_offsets_are_the_librarys(tmp_path, make):
    expected = trained(make, tmp_path / "model").encode(TEXTS[0])
    tokenizer = toktui.load(tmp_path / "model")
    assert tokenizer.encode_to_numpy(TEXTS[0]).tolist() == expected.ids
    assert tokenizer.encode_with_offsets(TEXTS[0]) == (expected.ids, expected.offsets)


def test_the_library_finds_only_the_specials_that_are_allowed(tmp_path):
    oracle, text = trained(wordpiece, tmp_path / "model"), "<s> a </s>"
    tokenizer = toktui.load(tmp_path / "model")
    start, end = map(oracle.token_to_id, SPECIALS[1:])
    assert tokenizer.encode(text, allowed_special="all") == oracle.encode(text).ids
    assert {start, end} & set(tokenizer.encode(text, allowed_special=["</s>"])) == {end}
    assert {start, end}.isdisjoint(tokenizer.encode(text))


@pytest.mark.parametrize("position", ["before", "after"])
def test_sentencepieces_prefix_is_not_decoded(tmp_path, monkeypatch, position):
    monkeypatch.setattr("toktui.engine.encoding.decoding._CHUNK_TOKENS", 7)
    trained(sentencepiece, tmp_path / "model")
    vocabulary, texts = load_tokenizer(tmp_path / "model").vocabulary, [" a space", *TEXTS[:5]]
    options = {"delimiter": "</s>", "delimiter_position": position, "shard_tokens": 50}
    out = Path(tmp_path / "a.npy")
    encode_job(vocabulary, write_text(tmp_path / "c.txt", texts), out, **options).run()
    marked = (f"</s>{text}" if position == "before" else f"{text}</s>" for text in texts)
    assert b"".join(decode_files(vocabulary, out, pytest.fail)).decode() == "".join(marked)
