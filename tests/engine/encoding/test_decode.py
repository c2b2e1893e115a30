import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from support.encoding import (
    SEPARATOR,
    bytes_and_bos,
    encode_job,
    make_documents,
    make_vocabulary,
    write_text,
)
from support.exports import export, trained
from toktui.engine.base.errors import ToktuiError
from toktui.engine.encoding import decode_files
from toktui.engine.runs.loading import load_tokenizer

FIXTURE = Path(__file__).parents[2] / "fixtures" / "encoded"
GPT = make_vocabulary(SEPARATOR)
BYTES = bytes_and_bos(256)


@pytest.fixture
def corpus(tmp_path):
    return write_text(tmp_path / "corpus.txt", make_documents(30))


def decode(vocabulary, path, dtype=None, warn=pytest.fail):
    return b"".join(decode_files(vocabulary, path, warn, dtype))


@pytest.mark.parametrize("shard_tokens", [0, 101])
@pytest.mark.parametrize("dtype", ["uint16", "uint32"])
@pytest.mark.parametrize(
    ("name", "header"), [("a.npy", "none"), ("a.bin", "none"), ("a.bin", "llmc")]
)
def test_every_layout_gives_the_text_back(tmp_path, corpus, name, header, dtype, shard_tokens):
    options = {"header": header, "dtype": dtype, "shard_tokens": shard_tokens}
    encoded = encode_job(GPT, corpus, tmp_path / name, **options).run()
    text = corpus.read_bytes()
    assert decode(GPT, tmp_path / name) == decode(GPT, encoded.manifest) == text
    assert b"".join(decode(GPT, shard.path) for shard in encoded.files) == text
    encoded.manifest.unlink()
    needed = dtype if encoded.container == "bin" else None
    assert b"".join(decode(GPT, shard.path, needed) for shard in encoded.files) == text


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<u2", "<u4", "<i4"])
def test_numpys_own_files_are_read(tmp_path, dtype, version):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array(file, np.array([256, 104, 105], dtype), version)
    assert decode(BYTES, tmp_path / "a.npy") == b"<|bos|>hi"


def test_a_header_that_is_not_aligned_is_read(tmp_path):
    header = b"{'descr': '<u2', 'fortran_order': False, 'shape': (2,), }".ljust(118) + b"\n"
    (tmp_path / "a.npy").write_bytes(b"\x93NUMPY\1\0\x77\0" + header + b"h\0i\0")
    assert decode(BYTES, tmp_path / "a.npy") == b"hi"


@pytest.mark.parametrize(
    ("array", "complaint"),
    [
        (np.zeros(3, "f4"), "<f4"),
        (np.zeros((2, 2), "u2"), r"\(2, 2\)"),
        (np.array([1, 999], "u2"), "lacks: 999"),
    ],
)
def test_other_arrays_are_refused(tmp_path, array, complaint):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ToktuiError, match=complaint):
        decode(BYTES, tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("name", "header"), [("a.npy", "none"), ("a.bin", "none"), ("a.bin", "llmc")]
)
def test_a_file_cut_off_anywhere_is_refused(tmp_path, name, header):
    path = tmp_path / name
    encode_job(BYTES, write_text(tmp_path / "c.txt", ["hello"]), path, header=header).run()
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(ToktuiError, match=name):
            decode(BYTES, path)


def test_text_is_not_taken_for_ids(corpus):
    with pytest.raises(ToktuiError, match=r"not a \.npy, \.bin, \.ds or \.parquet"):
        decode(GPT, corpus)


def test_another_tokenizer_draws_a_warning(tmp_path, corpus):
    encode_job(GPT, corpus, tmp_path / "a.npy").run()
    warnings = []
    decode(make_vocabulary("<s>"), tmp_path / "a.npy", warn=warnings.append)
    assert "Another tokenizer" in warnings[0]


def test_the_first_format_version_is_still_read():
    assert decode(BYTES, FIXTURE / "ids.bin") == b"<|bos|>Hello<|bos|>world"


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format_version": 4}, "format version 4"),
        ({"files": []}, "damaged"),
        ({"dtype": "uint8"}, "damaged"),
        ({"files": [{"name": "../ids.bin", "tokens": 1, "sha256": None}]}, "damaged"),
    ],
)
def test_a_newer_or_damaged_manifest_is_refused(tmp_path, change, complaint):
    manifest = shutil.copytree(FIXTURE, tmp_path / "copy") / "ids.bin.json"
    manifest.write_text(
        json.dumps(json.loads(manifest.read_text(encoding="utf-8")) | change), encoding="utf-8"
    )
    with pytest.raises(ToktuiError, match=complaint):
        decode(BYTES, manifest)


def test_a_bare_file_of_wide_ids_is_not_read_as_narrow_ones(tmp_path):
    np.array([104, 105], "<u4").tofile(tmp_path / "a.bin")
    with pytest.raises(ToktuiError, match="--dtype uint32"):
        decode(BYTES, tmp_path / "a.bin")
    assert decode(BYTES, tmp_path / "a.bin", "uint32") == b"hi"
    assert decode(BYTES, tmp_path / "a.bin", "uint16") == b"h\0i\0"


def test_a_rank_file_decodes_without_its_pattern(tmp_path):
    vocabulary = trained("gpt2", specials=())
    ranks = export(vocabulary, "smoltoken", tmp_path, verify=False).path
    encode_job(vocabulary, write_text(tmp_path / "c.txt", ["hello"]), tmp_path / "a.npy").run()
    loaded = load_tokenizer(ranks, decode_only=True)
    assert (decode(loaded.vocabulary, tmp_path / "a.npy"), loaded.notices) == (b"hello", ())
