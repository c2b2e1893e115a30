"""The formats that hold tiktoken's ranks: rank files, the pickle, and nanochat's folder."""

import hashlib
import io
import os
import pickle
import struct
import zipfile
from collections import OrderedDict

import numpy
import pytest
import tiktoken
import tiktoken.load
from smoltoken import BytePairTokenizer

from support.exports import DOCUMENTS, PATTERNS, TEXTS, export, tiktoken_ids, trained, with_tokens
from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats import nanochat, ranks
from toktui.engine.runs.loading import load_tokenizer, load_vocabulary


def test_a_rank_file_is_what_tiktoken_reads(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    path = export(trained(), "tiktoken", tmp_path).path
    assert tiktoken.load.load_tiktoken_bpe(str(path)) == trained().ranks


@pytest.mark.baselines
def test_gpt4_is_written_as_openai_publishes_it():
    digest = hashlib.sha256(ranks.dumps(load_vocabulary("gpt4"))).hexdigest()
    assert digest == "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"


def test_a_rewritten_rank_file_is_never_stale(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    for vocabulary in (trained(), trained(size=500)):
        exported, scope = export(vocabulary, "tiktoken", tmp_path, force=True), {}
        exec(exported.usage, scope)
        assert scope["tokenizer"].n_vocab == vocabulary.size
        assert (
            load_tokenizer(exported.path, pattern="nanochat").vocabulary.tokens == vocabulary.tokens
        )


def test_a_rank_file_needs_its_pattern(tmp_path):
    path = export(trained("gpt2"), "smoltoken", tmp_path).path
    with pytest.raises(ToktuiError, match=r"stores no split pattern.*--pattern"):
        load_tokenizer(path)
    told = load_tokenizer(path, pattern="gpt2")
    assert (told.vocabulary.pattern, told.notices) == (PATTERNS["gpt2"], ())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[1:], r"no token for 1 of the 256 bytes \(0x00\)"),
        (lambda lines: [*lines, b"YWI= 7"], "two tokens have the id 7"),
        (lambda lines: [*lines, b"YQ== 256"], "ids 97 and 256 are the same token"),
        (lambda lines: [*lines, b"Y!I= 256"], "line 257"),
        (lambda lines: [*lines, b"YWI="], "line 257"),
        (lambda lines: [*lines, b"YWI= -1"], "-1 is not an id"),
        (lambda lines: [*lines, b"YWI= 99999999999"], "ids end at"),
        (lambda lines: [], "no tokens"),
    ],
)
def test_a_bad_rank_file_is_refused(change, message, tmp_path):
    path = tmp_path / "bad.tiktoken"
    path.write_bytes(b"\n".join(change(ranks.dumps(with_tokens()).splitlines())))
    with pytest.raises(ToktuiError, match=message):
        load_tokenizer(path)


def test_missing_bytes_get_new_ids_so_that_tiktoken_cannot_panic(tmp_path):
    whole = trained()
    lacking = whole.with_tokens((*whole.tokens[:4], None, *whole.tokens[5:]))
    exported = export(lacking, "pickle", tmp_path)
    encoding = pickle.loads(exported.path.read_bytes())
    assert encoding.encode_ordinary("\4") == [whole.size]
    assert encoding.encode_ordinary("the parser") == whole.encoder.encode("the parser")
    assert "0x04" in exported.caveat


@pytest.mark.parametrize("pattern", ["nanochat", "gpt2", "gpt4"])
def test_smoltoken_has_the_same_tokens(pattern, tmp_path):
    vocabulary = trained(pattern)
    path = export(vocabulary, "smoltoken", tmp_path).path
    theirs = BytePairTokenizer.load(str(path), pattern=PATTERNS[pattern], special_tokens=set())
    assert theirs.decode_batch(tiktoken_ids(vocabulary)) == TEXTS
    words = [w for w in vocabulary.splitter.split(DOCUMENTS[0]) if w.encode() in vocabulary.ranks]
    assert len(set(words)) > 200
    assert [theirs.encode_ordinary(word) for word in words] == tiktoken_ids(vocabulary, words)


def test_smoltokens_own_fault_in_merging_is_reported(tmp_path):
    vocabulary = with_tokens(b"cd", b"ab", b"abcd")
    exported = export(vocabulary, "smoltoken", tmp_path)
    exec(exported.usage, scope := {})
    assert tiktoken_ids(vocabulary, ["abcde"]) == [[258, 101]]
    assert scope["tokenizer"].encode_ordinary("abcde") == [257, 256, 101]
    assert not exported.verification.verified
    assert "other ids" in exported.verification.summary


def test_smoltokens_own_file_is_read(tmp_path):
    theirs = BytePairTokenizer("own", pattern=PATTERNS["gpt2"], special_tokens=set(), n_vocab=290)
    theirs.train(data=TEXTS[:18])
    theirs.save(str(tmp_path))
    vocabulary = load_tokenizer(tmp_path, pattern="gpt2").vocabulary
    assert vocabulary.size == 290
    assert theirs.decode_batch(vocabulary.encoder.encode_batch(TEXTS)) == TEXTS


def test_the_pickle_is_an_encoding(tmp_path):
    encoding = pickle.loads(export(trained(), "pickle", tmp_path).path.read_bytes())
    assert type(encoding) is tiktoken.Encoding
    assert encoding.encode_single_token("<|bos|>") == 1191
    assert [encoding.encode_ordinary(text) for text in TEXTS] == trained().encoder.encode_batch(
        TEXTS
    )


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_tiktokens_own_pickle_is_read(protocol, tmp_path):
    path = tmp_path / "no-suffix"
    path.write_bytes(pickle.dumps(ranks.to_encoding(trained()), protocol))
    assert load_vocabulary(path) == trained()


@pytest.mark.baselines
def test_a_pickle_of_a_built_in_encoding_is_only_its_name(tmp_path):
    (tmp_path / "tokenizer.pkl").write_bytes(pickle.dumps(tiktoken.get_encoding("gpt2")))
    assert load_vocabulary(tmp_path) == load_vocabulary("gpt2")


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_a_pickle_that_names_anything_else_is_refused_unrun(protocol, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "tokenizer.pkl").write_bytes(pickle.dumps([MakesFolder()], protocol))
    with pytest.raises(ToktuiError, match=r"Refused.*mkdir"):
        load_tokenizer(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("cut_short", [False, True])
def test_a_pickle_of_something_else_or_cut_short_is_refused(cut_short, tmp_path):
    path = export(trained(), "pickle", tmp_path).path
    path.write_bytes(path.read_bytes()[:-50] if cut_short else pickle.dumps({"pat_str": "."}))
    with pytest.raises(ToktuiError, match=r"tiktoken\.Encoding"):
        load_tokenizer(path)


def test_lengths_are_raw_bytes_and_add_up(tmp_path):
    lengths = numpy.load(export(trained(), "npy", tmp_path).path)
    assert (lengths.dtype, lengths.shape) == (numpy.int32, (1200,))
    assert (lengths[0x80], lengths[-9:].sum()) == (1, 0)
    for text, ids in zip(TEXTS, tiktoken_ids(trained()), strict=True):
        assert lengths[ids].sum() == len(text.encode())


def test_the_tensor_has_torchs_layout():
    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            calls = {"OrderedDict": OrderedDict, "_rebuild_tensor_v2": lambda *given: given}
            return calls.get(name, f"{module}.{name}")

        def persistent_load(self, key):
            return key

    values = struct.pack("<5i", 1, 1, 2, 7, 0)
    archive = zipfile.ZipFile(io.BytesIO(nanochat.int32_tensor(values)))
    storage = ("storage", "torch.IntStorage", "0", "cpu", 5)
    arguments = Recorder(archive.open("archive/data.pkl")).load()
    assert arguments == (storage, 0, (5,), (1,), False, OrderedDict())
    assert archive.read("archive/data/0") == values


@pytest.mark.torch
def test_torch_loads_the_lengths(nanochat_base):
    import torch

    exported = export(trained(), "nanochat", None)
    lengths = torch.load(nanochat_base / "tokenizer" / "token_bytes.pt", map_location="cpu")
    assert lengths.dtype == torch.int32
    assert lengths.tolist() == [*map(len, trained().tokens), *[0] * 9]
    assert f"torch {torch.__version__.partition('+')[0]}" in exported.verification.summary
