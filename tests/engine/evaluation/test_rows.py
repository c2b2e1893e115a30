"""Which texts become the rows of an evaluation, and what the rows are called."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from support.evaluation import SAMPLES, evaluate, own_rows, run, shards
from support.training import HANGUL, documents, write
from toktui.engine.evaluation.samples import passages, samples
from toktui.engine.runs.run_file import dump_run
from toktui.engine.sources import ReadOptions


def test_the_built_in_texts():
    assert list(samples()) == SAMPLES
    assert all(2000 <= len(text.encode()) <= 5000 for text in samples().values())
    compile(samples()["code"], "code", "exec")
    assert len(set(passages().values())) == 12
    assert next(iter(passages())) == "English"


def test_a_runs_rows_are_its_first_1024_documents_uncropped(tmp_path):
    texts = [f"document number {number}" for number in range(1500)]
    write(tmp_path / "web" / "shard_00000.parquet", texts)
    write(tmp_path / "web" / "shard_00001.parquet", ["held", "out"])
    run("mine", "web", doc_cap=5)
    rows = own_rows(evaluate("mine")[0])
    assert rows["web-train"].text == "\n".join(texts[:1024])
    assert rows["web-val"].text == "held\nout"
    assert (rows["web-train"].seen_by, rows["web-val"].seen_by) == (("mine",), ())


def test_each_source_of_a_mixture_has_a_held_out_row(tmp_path):
    sources = [shards(tmp_path / "a" / "web"), shards(tmp_path / "b" / "web", letters=HANGUL)]
    run("mix", *sources, write(tmp_path / "notes.jsonl", documents(9, seed=5)), mix="60,30,10")
    evaluation, _ = evaluate("mix")
    rows = own_rows(evaluation)
    assert list(rows) == ["web-train", "web-val", "web-train-2", "web-val-2", "notes-train"]
    assert rows["web-val-2"].text == "\n".join(documents(40, seed=1, letters=HANGUL))
    assert evaluation.health_rows == ("web-val", "web-val-2")


def test_runs_share_rows_and_each_is_marked_where_it_saw_the_text(tmp_path):
    write(tmp_path / "dev.txt", documents(5, seed=7))
    run("one", shards(tmp_path / "web"))
    run("all", "web", validation="dev.txt")
    rows = own_rows(evaluate("one", "all")[0])
    seen = {name: row.seen_by for name, row in rows.items()}
    assert seen == {"web-train": ("one", "all"), "web-val": ("all",), "dev-val": ()}


@pytest.mark.parametrize("sources", [["web"], ["web/a.txt", "web/b.txt"]])
def test_validation_text_that_lies_among_the_sources_is_unseen(tmp_path, sources):
    write(tmp_path / "web" / "a.txt", documents(5, seed=7))
    write(tmp_path / "web" / "b.txt", documents(5, seed=8))
    run("mine", *sources, validation="web/a.txt")
    trained_on, held_out = own_rows(evaluate("mine")[0]).values()
    assert (trained_on.text, trained_on.seen_by) == ("\n".join(documents(5, seed=8)), ("mine",))
    assert (held_out.name, held_out.seen_by) == ("a-val", ())


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs Linux's disk in memory")
def test_a_corpus_on_the_disk_in_memory_is_no_pipe():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        run("mine", write(Path(folder, "web.txt"), documents(5)))
        assert list(own_rows(evaluate("mine")[0])) == ["web-train"]


def test_many_files_from_a_shell_glob_are_one_row(tmp_path):
    run("mine", *(write(tmp_path / "books" / f"{n}.txt", documents(2, seed=n)) for n in range(12)))
    assert list(own_rows(evaluate("mine")[0])) == ["books-train"]


def test_a_runs_text_is_read_as_it_was_in_training(tmp_path):
    (tmp_path / "table.csv").write_text("title,body\nNo,the body text\n", encoding="utf-8")
    run("mine", "table.csv", text_column="body")
    assert own_rows(evaluate("mine")[0])["table-train"].text == "the body text"


def test_a_source_that_has_moved_is_left_out_with_a_note(tmp_path):
    run("mine", shards(tmp_path / "gone"), shards(tmp_path / "kept", letters=HANGUL))
    shutil.rmtree(tmp_path / "gone")
    evaluation, notes = evaluate("mine")
    assert list(own_rows(evaluation)) == ["kept-train", "kept-val"]
    assert "gone does not exist" in notes


def test_a_name_that_looks_like_a_glob_still_labels_its_rows(tmp_path):
    run("mine", shards(tmp_path / "web[2]"))
    assert list(own_rows(evaluate("mine")[0])) == ["web[2]-train", "web[2]-val"]


def test_a_deleted_dataset_is_not_fetched_again(tmp_path, loopback_hub):
    trained = run("mine", shards(tmp_path / "web"))
    recipe = replace(trained.run.recipe, sources=("fineweb-edu",))
    (trained.run.path / "run.json").write_bytes(dump_run(replace(trained.run, recipe=recipe)))
    evaluation, notes = evaluate("mine")
    assert (own_rows(evaluation), loopback_hub.front.log) == ({}, [])
    assert "has not been downloaded" in notes
    assert evaluation.health_rows == tuple(SAMPLES)


def test_a_file_is_read_to_the_byte_and_data_as_documents(tmp_path):
    run("mine", shards(tmp_path / "web"))
    content = "\ufeffone\r\n<|endoftext|>two\0"
    (tmp_path / "raw.txt").write_bytes(content.encode())
    (tmp_path / "rows.jsonl").write_text(
        '{"a": "one", "b": "x"}\n{"a": "two", "b": "y"}\n', encoding="utf-8"
    )
    evaluation, _ = evaluate(
        "mine", file=["./raw.txt"], data=["rows.jsonl"], reading=ReadOptions(text_column=("a",))
    )
    rows = own_rows(evaluation)
    assert (rows["./raw.txt"].text, rows["rows.jsonl"].text) == (content, "one\ntwo")


def test_rows_never_share_a_name(tmp_path):
    run("mine", shards(tmp_path / "web"))
    (tmp_path / "code").write_text("my own code", encoding="utf-8")
    evaluation, _ = evaluate("mine", file=["code"], data=["code"])
    own = {row.name: row.text for row in evaluation.rows[-2:]}
    assert own == {"code-2": "my own code", "code-3": "my own code"}


def test_data_is_its_held_out_part_and_says_when_it_is_cut(tmp_path):
    run("mine", shards(tmp_path / "web"))
    evaluation, notes = evaluate("mine", data=["web"], sample_mb=0.005)
    row = own_rows(evaluation)["web"]
    assert "\n".join(documents(40, seed=1)).startswith(row.text)
    assert row.bytes == pytest.approx(5000, abs=50)
    assert "held-out part of web" in notes
    assert "first 5 kB of web" in notes
