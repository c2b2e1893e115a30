"""Held-out text goes to a second set of files, and never among the training ids."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import toktui
from support.encoding import (
    SEPARATOR,
    encode_job,
    expected_ids,
    make_documents,
    make_vocabulary,
    write_text,
)
from toktui.engine.base.errors import AlreadyExistsError, Cancelled, ToktuiError, UsageError
from toktui.engine.encoding import decode_files
from toktui.engine.encoding.destination import Destination
from toktui.engine.formats import native
from toktui.engine.passes.checkpoints import Checkpoints

GPT = make_vocabulary(SEPARATOR)
END = GPT.specials[SEPARATOR]
DOCUMENTS = [f"{number}:{text}" for number, text in enumerate(make_documents(300))]
TRAINING, HELD_OUT = DOCUMENTS[:200], DOCUMENTS[200:]
VALIDATION = {"validation": ("text/val.txt",)}


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("toktui.engine.encoding.saving.PART_BYTES_A_THREAD", 3000)
    Path("t.json").write_bytes(native.dumps(GPT))
    Path("text").mkdir()
    write_text(Path("text/train.txt"), TRAINING)
    write_text(Path("text/val.txt"), HELD_OUT)


def job(out="out/a.bin", **options):
    return encode_job(GPT, "text", Path(out), **{"threads": 1, **options})


def documents_in(out):
    text = b"".join(decode_files(GPT, Path(out), pytest.fail)).decode()
    return [each for each in text.split(SEPARATOR) if each]


def written(folder="out"):
    return {str(path): path.read_bytes() for path in Path().glob(f"{folder}*/*") if path.is_file()}


@pytest.mark.parametrize(
    ("out", "options", "apart"),
    [
        ("out/a.npy", {}, "out/a.val.npy"),
        ("out/a.bin", {"header": "llmc"}, "out/a.val.bin"),
        ("out/a.bin", {"index": "megatron"}, "out/a.val.bin"),
        ("out/a.bin", {"index": "megatron", "shard_tokens": 2000}, "out.val/a.bin"),
        ("out/a.npy", {"shard_tokens": 2000}, "out.val/a.npy"),
        ("out/a.ds", {}, "out.val/a.ds"),
    ],
)
def test_each_set_is_what_its_text_gives_alone(out, options, apart):
    encoded = job(out, **options, **VALIDATION).run()
    assert (documents_in(out), documents_in(apart)) == (TRAINING, HELD_OUT)
    assert (encoded.documents, encoded.held_out.documents) == (200, 100)
    alone = encode_job(GPT, "text/val.txt", Path("alone", Path(out).name), **options).run()
    assert [path.read_bytes() for path in encoded.held_out.all_paths()[1:]] == [
        path.read_bytes() for path in alone.all_paths()[1:]
    ]
    assert set(written()) == set(map(str, encoded.all_paths() + encoded.held_out.all_paths()))


@pytest.mark.parametrize("options", [{}, {"index": "megatron"}, {"delimiter_position": "both"}])
def test_a_holdout_divides_the_documents(options):
    encoding = job(holdout=0.2, **options)
    encoding.run()
    training, held_out = documents_in("out/a.bin"), documents_in("out/a.val.bin")
    assert sorted(training + held_out) == sorted(DOCUMENTS)
    assert 30 < len(held_out) < 90
    assert not encoding.notices


def test_a_holdout_of_a_pipe_is_that_of_the_file(cli):
    flags = ("--holdout", "20%", "--out")
    cli("encode", "t.json", "-", *flags, "a.bin", stdin=Path("text/train.txt").read_bytes())
    cli("encode", "t.json", "text/train.txt", *flags, "b.bin")
    assert documents_in("a.val.bin") == documents_in("b.val.bin") != []
    assert documents_in("a.bin") == documents_in("b.bin")


def test_a_fault_in_the_text_is_told_once():
    Path("text/val.txt").write_bytes(b"\xff" + Path("text/val.txt").read_bytes())
    encoding = job(holdout=0.2)
    encoding.run()
    assert sum("invalid" in notice.text for notice in encoding.notices) == 1


def test_a_holdout_that_takes_nothing_says_so():
    encoding = job(holdout=1e-9, index="megatron")
    assert encoding.run().held_out.tokens == 0
    assert any("no held-out ids" in notice.text for notice in encoding.notices)


def test_both_sets_are_marked_alike():
    Path("val.jsonl").write_text(
        "".join(json.dumps({"text": text}) + "\n" for text in HELD_OUT), encoding="utf-8"
    )
    encode_job(GPT, "text/train.txt", Path("a.npy"), validation=("val.jsonl",)).run()
    assert np.load("a.npy").tolist() == expected_ids(GPT, TRAINING, before=[END])
    assert np.load("a.val.npy").tolist() == expected_ids(GPT, HELD_OUT, before=[END])


def test_the_command_and_python_count_and_write_the_same(cli):
    words = ("encode", "t.json", "text", "--validation", "text/val.txt")
    counted = cli(*words, "--count", "--json").result
    assert "100 documents" in cli(*words, "--count").stdout
    assert "in a.val.npy" in cli(*words, "--out", "a.npy").stdout
    encoded = toktui.encode_corpus("t.json", "text", "b.npy", validation=Path("text/val.txt"))
    assert counted["tokens"] == encoded.tokens == len(np.load("a.npy"))
    assert counted["held_out"]["tokens"] == encoded.held_out.tokens == len(np.load("a.val.npy"))
    assert "Give one" in cli(*words, "--count", "--holdout", "1%", code=2).stderr


@pytest.mark.parametrize("options", [{}, {"shard_tokens": 2000}])
def test_force_removes_held_out_ids_that_are_now_trained_on(options):
    job(**options, **VALIDATION).run()
    job(force=True).run()
    assert sorted(written()) == ["out/a.bin", "out/a.bin.json"]


def test_ids_that_the_user_named_val_are_left_alone():
    job().run()
    theirs = encode_job(GPT, "text/val.txt", Path("out/a.val.bin")).run()
    job(force=True).run()
    assert theirs.is_on_disk()
    Path("out/a.bin").unlink()
    Path("out/a.bin.json").unlink()
    with pytest.raises(AlreadyExistsError, match=r"a\.val\.bin"):
        job(**VALIDATION).run()


def test_the_current_folder_has_a_sibling_too_but_the_root_has_none(tmp_path):
    assert Destination(Path("a.ds"), index="datatrove").held_out.out == Path(f"{tmp_path}.val/a.ds")
    with pytest.raises(UsageError, match="the root"):
        _ = Destination(Path(tmp_path.anchor, "a.ds"), index="datatrove").held_out


def stop_at_checkpoint(monkeypatch, number, **options):
    save, allowed = Checkpoints.save, iter(range(number - 1))

    def save_or_stop(self, checkpoint):
        if next(allowed, None) is None:
            raise Cancelled
        save(self, checkpoint)

    with monkeypatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr(Checkpoints, "save", save_or_stop)
        job(**options).run()


@pytest.mark.parametrize("chosen", [VALIDATION, {"holdout": 0.3}])
@pytest.mark.parametrize("number", [2, 3, 7])
def test_resuming_either_set_gives_identical_files(monkeypatch, chosen, number):
    options = {"out": "out/a.ds", "shard_tokens": 2000, **chosen}
    job(**options).run()
    expected = written()
    for folder in ("out", "out.val"):
        shutil.rmtree(folder)
    stop_at_checkpoint(monkeypatch, number, **options)
    assert not written()
    encoded = job(resume=True, threads=2, **options).run()
    assert written() == expected
    assert job(resume=True, **options).run() == encoded
    encoded.held_out.manifest.unlink()
    with pytest.raises(AlreadyExistsError, match="changed"):
        job(resume=True, **options).run()


def test_resuming_with_other_held_out_text_is_refused(monkeypatch):
    stop_at_checkpoint(monkeypatch, 3, resume=True, **VALIDATION)
    write_text(Path("text/val.txt"), HELD_OUT[1:])
    with pytest.raises(ToktuiError, match="the sources changed"):
        job(resume=True, **VALIDATION).run()


def test_no_manifest_pairs_old_training_ids_with_new_held_out_ids(monkeypatch):
    job(holdout=0.1).run()
    move = Path.replace

    def move_only_held_out(file, final):
        if final.name == "a.bin":
            raise Cancelled
        move(file, final)

    with monkeypatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr(Path, "replace", move_only_held_out)
        job(force=True, resume=True, **VALIDATION).run()
    assert not Path("out/a.bin.json").exists()
    job(resume=True, **VALIDATION).run()
    assert (documents_in("out/a.bin"), documents_in("out/a.val.bin")) == (TRAINING, HELD_OUT)
