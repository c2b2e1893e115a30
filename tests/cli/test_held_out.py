"""What `train` holds out is named in its summary, and `--encode` writes it apart."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.encoding import make_documents
from toktui.engine.encoding import decode_files
from toktui.engine.runs.loading import load_tokenizer

DOCUMENTS = [f"{number}:{text}" for number, text in enumerate(make_documents(200))]
FIRST, LAST = "ds/shard_00000.parquet", "ds/shard_00001.parquet"
TRAIN = ("train", "-v", 300, "--out", "run")


@pytest.fixture(autouse=True)
def shards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ds").mkdir()
    pq.write_table(pa.table({"text": DOCUMENTS[:150]}), FIRST)
    pq.write_table(pa.table({"text": DOCUMENTS[150:]}), LAST)


def documents_in(name):
    chunks = decode_files(load_tokenizer("run").vocabulary, Path(name), pytest.fail)
    return b"".join(chunks).decode().split("<|bos|>")[1:]


@pytest.mark.parametrize(
    ("flags", "held_out"),
    [([], DOCUMENTS[150:]), (["--validation", FIRST], DOCUMENTS[:150])],
    ids=["last shard", "validation"],
)
def test_held_out_files_are_named_and_encoded_apart(cli, flags, held_out):
    result = cli(*TRAIN, "ds", *flags, "--encode", "train.bin", "--json").result
    assert documents_in("train.val.bin") == held_out
    assert documents_in("train.bin") == [each for each in DOCUMENTS if each not in held_out]
    assert list(map(Path, result["held_out"]["names"])) == [Path(FIRST if flags else LAST)]


@pytest.mark.parametrize("sources", [["ds"], [FIRST, LAST, "--mix", "1,1"]])
def test_the_training_ids_are_the_documents_that_a_holdout_leaves(cli, sources):
    result = cli(*TRAIN, *sources, "--holdout", "20%", "--encode", "a.npy", "--json").result
    training, held_out = documents_in("a.npy"), documents_in("a.val.npy")
    assert sorted(training + held_out) == sorted(DOCUMENTS)
    assert len("".join(training).encode()) == result["text_bytes"]
    assert result["held_out"]["share"] == 0.2


def test_a_mixture_encodes_its_validation_text_once(cli):
    Path("val.txt").write_text("held out", encoding="utf-8")
    cli(*TRAIN, FIRST, LAST, "--mix", "1,1", "--validation", "val.txt", "--encode", "a.npy")
    assert (documents_in("a.npy"), documents_in("a.val.npy")) == (DOCUMENTS, ["held out"])


def test_a_file_in_the_way_of_the_held_out_ids_is_found_before_training(cli):
    Path("a.val.npy").touch()
    assert "a.val.npy already exists" in cli(*TRAIN, "ds", "--encode", "a.npy", code=1).stderr
    assert not Path("run").exists()


def test_a_ds_file_names_the_hf_export_of_the_same_command(cli):
    cli(*TRAIN, "ds", "--export", "hf=mine", "--encode", "ids/a.ds")
    for folder in ("ids", "ids.val"):
        metadata = Path(folder, "a.ds.metadata").read_text(encoding="utf-8")
        assert metadata.startswith(f"{Path('mine').absolute()}|")


@pytest.mark.parametrize("command", [TRAIN, ("count", "--out", "a.counts")])
@pytest.mark.parametrize(("source", "said"), [("ds", "shard_00001.parquet"), (FIRST, "nothing")])
def test_the_summary_says_what_was_held_out(cli, command, source, said):
    (line,) = (each for each in cli(*command, source).stdout.splitlines() if "Held out" in each)
    assert line.endswith(said)


POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (POINTER, "is a Git LFS pointer"),
        ("WARC/1.0\r\nWARC-Type: conversion\r\n\r\nhello\r\n", "is a web archive"),
        ('{"q": "a b", "r": "c d"}\n', "has no column 'text'"),
        ('{"text": "a b"}\n{"text": "c\n', "line 2"),
    ],
)
@pytest.mark.parametrize(
    "command", ["train -v 300", "tune", "prune run -v 280", "encode run --out a.bin"]
)
def test_a_validation_file_that_cannot_be_read_is_refused_first(cli, command, content, complaint):
    if "run" in command:
        cli(*TRAIN, FIRST)
    Path("val").mkdir()
    Path("val/a.txt").write_text("Some text. " * 50_000, encoding="utf-8")
    Path("val/b.jsonl").write_text(content, encoding="utf-8")
    Path("never-read.jsonl").write_text("not JSON\n", encoding="utf-8")
    shown = cli(*command.split(), "never-read.jsonl", "--validation", "val", code=1).stderr
    assert "b.jsonl" in shown and complaint in " ".join(shown.split())


def test_an_empty_validation_is_refused_and_a_piped_one_is_not_used_up(cli):
    Path("val.txt").touch()
    assert "val.txt: it is empty" in cli(*TRAIN, FIRST, "--validation", "val.txt", code=1).stderr
    cli(*TRAIN, FIRST, "--validation", "-", "--encode", "a.bin", stdin="Some text.")
    assert documents_in("a.val.bin") == ["Some text."]
