"""Which files a source stands for."""

import io
import os
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.reading import corpus_of, read
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.sources import Limits, ReadOptions, columns, preview, read_texts, resolve
from toktui.engine.sources.files import remote


def write_shards(folder, count):
    Path(folder).mkdir(parents=True)
    for index in range(count):
        pq.write_table(pa.table({"text": [str(index)]}), f"{folder}/shard_{index:05}.parquet")


def test_a_folder_is_read_in_order_and_says_what_it_skips(write):
    for name in ("f/b.py", "f/a/z.txt", "f/a.txt", "f/.git/config"):
        write(name, name)
    write("f/empty.py", "")
    write("f/c.png", random.Random(0).randbytes(999))
    write("f/d.json", settings := '{"name": "toktui", "scripts": {}}')
    write("f/e.csv", numbers := "x,y\n1,2\n")
    write("f/f.json", '[{"text": "row"}]')
    write("f/g.json", comments := "// settings\n{}")
    result = read("f")
    assert result.documents == [
        "f/a/z.txt",
        "f/a.txt",
        "f/b.py",
        settings,
        numbers,
        "row",
        comments,
    ]
    assert (result.report.files, result.report.skipped_files) == (8, 2)
    for said in ("1 hidden or special path", "1 binary file", "3 JSON or CSV files"):
        assert said in result.notices


@pytest.mark.skipif(os.name == "nt", reason="links and such names need more rights")
def test_links_are_followed_but_not_in_circles(write):
    write("elsewhere/a.txt", "a")
    Path("f").mkdir()
    for name, target in [("in", "../elsewhere"), ("loop", "."), ("broken", "gone")]:
        Path("f", name).symlink_to(target)
    result = read("f")
    assert (result.documents, result.report.skipped_files) == (["a"], 2)
    Path("f/loop").unlink()
    assert read("f/*").documents == ["a"]


def test_globs(write):
    for name in ("d/b.txt", "d/a/c.txt", "d/e.md", "[1].txt"):
        write(name, name)
    write("d/z.png", b"\x89PNG")
    write("d/y.parquet.tmp", b"PAR1\x15 cut off")
    assert read("d/**/*.txt").documents == ["d/a/c.txt", "d/b.txt"]
    assert read("d/**").documents == ["d/a/c.txt", "d/b.txt", "d/e.md"]
    assert read("[1].txt").documents == ["[1].txt"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("gone.txt", "gone.txt does not exist.*fineweb-edu"),
        ("*.gone", "No file matches"),
        ("bare", "no files in bare"),
        ("", "not a path"),
        ("x" * 5000, "Cannot read|does not exist"),
        ("https://example.org/a.txt", "web addresses are not sources"),
        ("s3://bucket/a.txt", "offline"),
    ],
    ids=lambda value: value[:20],
)
def test_sources_that_are_not_there(source, message):
    Path("bare").mkdir()
    with pytest.raises(ToktuiError, match=message):
        corpus_of(source)


def test_the_last_of_two_or_more_shards_is_held_out(write):
    write_shards("three", 3)
    write_shards("one", 1)
    write("three/shard_00003.parquet.tmp", "PAR1")
    corpus = corpus_of("three/")
    assert (read(corpus).documents, read(corpus.held_out).documents) == (["0", "1"], ["2"])
    assert corpus_of("one").held_out is None
    assert len(resolve(["three"], ReadOptions(), Context(), hold_out=False).files) == 3


def test_validation_replaces_that_rule_and_is_never_trained_on():
    write_shards("f", 3)
    corpus = resolve(["f"], ReadOptions(), Context(), validation=["./f/shard_00000.parquet"])
    assert (read(corpus).documents, read(corpus.held_out).documents) == (["1", "2"], ["0"])
    with pytest.raises(UsageError, match="every file"):
        resolve(["f"], ReadOptions(), Context(), validation=["f"])


def test_a_dataset_on_disk_is_used_in_place(nanochat_base):
    write_shards(nanochat_base / "base_data", 2)
    corpus = corpus_of("fineweb-edu")
    assert (read(corpus).documents, read(corpus.held_out).documents) == (["0"], ["1"])


def test_sample_holds_a_tenth_out():
    corpus = corpus_of("sample")
    assert 0.06 < len(corpus.held_out.files) / len(corpus.files) < 0.16
    assert not set(corpus.files) & set(corpus.held_out.files)
    result = read(corpus)
    assert (result.report.text_bytes > 5e6, result.notices) == (True, "")


def test_a_path_wins_over_a_name(write):
    result = read(write("sample", "mine"))
    assert (result.documents, "not the dataset" in result.notices) == (["mine"], True)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(b"a\r\n<|endoftext|>b\xff"), encoding="utf-8")
    )
    result = read("-")
    assert result.documents == ["a\r\n", "b\ufffd"]
    assert "standard input (first at byte 17)" in result.notices
    with pytest.raises(UsageError, match="only once"):
        corpus_of("-", "-")


def test_the_fingerprint_follows_the_files(write):
    before = corpus_of(write("a.txt", "a")).fingerprint()
    assert corpus_of("a.txt").fingerprint() == before
    assert corpus_of(write("a.txt", "ab")).fingerprint() != before


def test_previews(write):
    path = write("a.jsonl", '{"q": "abc", "r": "b", "n": 1}\n' * 50)
    assert columns(path, ReadOptions(), Context()) == ("q", "r")
    seen = preview([path], ReadOptions(text_column=("q",)), Context(), documents=3, chars=2)
    assert (seen.documents, seen.kind, seen.column) == (("ab",) * 3, "jsonl", "q")
    assert preview(["-"], ReadOptions(), Context()).documents == ()
    with pytest.raises(ToktuiError, match="has not been downloaded"):
        preview(["climbmix"], ReadOptions(), Context())


def test_read_texts_joins_a_document_that_was_cut(write):
    text = "word " * 2_000_000
    corpus = corpus_of(write("a.txt", text + "<|endoftext|>b<|endoftext|>c"))
    assert read_texts(corpus, Context(), max_docs=2) == [text, "b"]


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        (ReadOptions, "input_format", "xml"),
        (ReadOptions, "on_error", "ignore"),
        (ReadOptions, "encoding", "base64"),
        (ReadOptions, "text_column", ("a", "a")),
        (ReadOptions, "text_separator", "\udcff"),
        (Limits, "max_chars", -1),
        (Limits, "doc_cap", 2**64),
        (Limits, "sample_mb", float("nan")),
    ],
    ids=ascii,
)
def test_bad_options_name_their_field(kind, field, value):
    with pytest.raises(UsageError) as raised:
        kind(**{field: value})
    assert raised.value.field == field


def test_a_name_may_begin_with_a_tilde(write):
    assert read(write("~notes.txt", "a")).documents == read("~not*").documents == ["a"]


@pytest.mark.parametrize(
    ("endpoint", "usual", "region"),
    [
        (None, "us-east-1", "eu-west-3"),
        (None, None, "eu-west-3"),
        (None, "cn-north-1", "cn-north-1"),
        ("http://127.0.0.1:9000", None, "us-east-1"),
    ],
)
def test_a_bucket_is_read_in_its_own_region(monkeypatch, endpoint, usual, region):
    def tell_region(region, endpoint_override):
        raise OSError(f"opened in {region}")

    monkeypatch.setattr("pyarrow.fs.resolve_s3_region", lambda bucket: "eu-west-3")
    monkeypatch.setattr("pyarrow.fs.S3FileSystem", tell_region)
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name, raising=False)
    for name, value in (("AWS_ENDPOINT_URL", endpoint), ("AWS_REGION", usual)):
        if value:
            monkeypatch.setenv(name, value)
    with pytest.raises(ToktuiError, match=f"opened in {region}"):
        remote.list_objects("s3://faraway/text", lambda: None)
