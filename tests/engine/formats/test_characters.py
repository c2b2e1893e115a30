"""The formats of the character-level tools: bpe-json and TKN's."""

import base64
import json
from dataclasses import replace

import pytest

from support.exports import PATTERNS, characters, edit_json, export, trained
from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.tkn import cyrb53_key
from toktui.engine.runs.loading import load_vocabulary
from toktui.engine.tokenizer.models import Bpe


def merging_characters():
    return replace(characters(), model=Bpe(characters().model.table, "chars"))


def test_bpe_json_is_the_tinystories_tools(tmp_path):
    path = export(characters(), "bpe-json", tmp_path).path
    assert json.loads(path.read_bytes()) == {
        "vocab": {
            str(n): text for n, text in enumerate([*"\n elorstw", "lo", "low", "lowe", "<MASK>"])
        },
        "merges": [[3, 4], [9, 8], [10, 2]],
        "special_tokens": {"<MASK>": 12},
        "max_token_len": 6,
    }
    loaded = load_vocabulary(path)
    assert (loaded, loaded.model.table.halves) == (characters(), characters().model.table.halves)
    assert loaded.encoder.encode("lowest low") == [11, 6, 7, 1, 10]


def test_bpe_json_is_read_in_any_order_and_by_longest_match(tmp_path):
    vocab = {"4": "ab", "0": "a", "3": "bc", "1": "b", "2": "c", "5": " ", "6": "c é"}
    path = tmp_path / "tokenizer_bpe.json"
    path.write_text(json.dumps({"vocab": vocab, "merges": [[1, 2], [0, 1]]}), encoding="utf-8")
    loaded = load_vocabulary(path)
    assert loaded.encoder.encode("abc abc é") == [4, 2, 5, 4, 6]
    written = export(loaded, "bpe-json", tmp_path / "again").path.read_bytes()
    assert written.isascii()
    assert json.loads(written)["max_token_len"] == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document["vocab"].pop("3"), "ids from 0 up"),
        (lambda document: document["merges"].append([1, 99]), "merge 4"),
        (lambda document: document["special_tokens"].update(x=2), "disagrees"),
    ],
)
def test_a_bad_bpe_json_is_refused(change, message, tmp_path):
    with pytest.raises(ToktuiError, match=message):
        load_vocabulary(edit_json(export(characters(), "bpe-json", tmp_path).path, change))


@pytest.mark.parametrize("make", [trained, merging_characters])
def test_bpe_json_cannot_carry_merging(make, tmp_path):
    with pytest.raises(ToktuiError, match="--preset tinystories"):
        export(make(), "bpe-json", tmp_path)


@pytest.mark.parametrize("name", ["tiktoken", "smoltoken", "pickle", "nanochat", "hf", "gpt2"])
def test_byte_level_formats_cannot_carry_characters(name, tmp_path):
    with pytest.raises(ToktuiError, match="built on characters"):
        export(characters(), name, tmp_path)


@pytest.mark.parametrize(
    ("text", "digest"),
    [
        ("", "b8dc8b48838dee1a"),
        ("a", "a72b1c500179c982"),
        ("the", "8eb2d538529fdc9f"),
        (" the", "0e5938bd85d5cf91"),
        ("Once", "1f39a1f242d5db81"),
        ("hello", "3a6fb0bf2672cd63"),
        ("é", "84fdfed9d526e951"),
        ("“", "a5296904e1a47eae"),
        ("你好", "0a7aa2153f5c7481"),
        ("😀", "03cad08faeb4f96e"),
    ],
)
def test_keys_are_the_tkn_servers(text, digest):
    assert base64.b64decode(cyrb53_key(text)) == bytes.fromhex(digest) + bytes(56)


def read_files(exported):
    return [json.loads(path.read_bytes()) for path in exported.files]


def test_tkns_preload_leaves_out_specials_and_whitespace(tmp_path):
    vocabulary = merging_characters().with_stages(pattern=PATTERNS["words"])
    exported = export(vocabulary, "tkn", tmp_path)
    assert [path.name for path in exported.files] == [
        "bpe_vocab_13.json",
        "tkn_bpe_preload_13.json",
    ]
    vocab, preload = read_files(exported)
    assert (len(vocab), vocab["<MASK>"], len(preload)) == (13, 12, 10)
    entry = {"data": "low", "frequency": 1, "token_id": 10, "original_bpe": "low"}
    assert preload[cyrb53_key("low")] == entry
    assert not exported.verification.verified


def test_tkn_leaves_out_tokens_that_are_not_whole_text(tmp_path):
    exported = export(trained(), "tkn-list", tmp_path)
    _, preload = read_files(exported)
    whole = {
        n: token
        for n, token in enumerate(trained().tokens)
        if token.decode(errors="ignore").encode() == token
    }
    assert {entry["token_id"]: entry["value"].encode() for entry in preload} == whole
    assert f"{1191 - len(whole)} tokens" in exported.caveat
