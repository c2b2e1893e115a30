"""Bad input, baselines that cannot be reached, and cancelling."""

import shutil

import pytest

from support.evaluation import evaluate, evaluation_job, run, shards
from support.hub import Server
from support.training import documents, write
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.hub import baselines


def test_a_tokenizer_that_was_named_and_does_not_load_is_a_failure(tmp_path):
    run("mine", shards(tmp_path / "web"))
    (tmp_path / "broken.json").write_text('{"model": ', encoding="utf-8")
    with pytest.raises(ToktuiError, match=r"broken\.json") as raised:
        evaluate("mine", "broken.json")
    assert "--data" not in str(raised.value)
    with pytest.raises(ToktuiError, match="no file, folder or run named 'nobody'"):
        evaluate("mine", against=["nobody"])
    evaluation, notes = evaluate("mine", against=["nobody"], skip_missing=True)
    assert list(evaluation.missing) == ["nobody"] and "nobody" in notes


@pytest.mark.parametrize("name", ["b.jsonl", "b.parquet", "b.txt", "web"])
def test_data_in_a_tokenizers_place_is_named_as_data(tmp_path, name):
    run("mine", shards(tmp_path / "web"))
    if name != "web":
        write(tmp_path / name, documents(3))
    with pytest.raises(ToktuiError, match=f"{name} holds text.*--data {name}"):
        evaluate("mine", name)


@pytest.mark.parametrize(
    ("option", "name", "message"),
    [
        ("file", "absent.txt", "Cannot read absent.txt"),
        ("file", "empty.txt", "empty.txt is empty"),
        ("file", "web", "Give it as --data"),
        ("file", "web/shard_00000.parquet", "not UTF-8 text"),
        ("data", "empty.txt", "empty.txt has no text"),
    ],
)
def test_bad_input_is_named(tmp_path, option, name, message):
    run("mine", shards(tmp_path / "web"))
    (tmp_path / "empty.txt").touch()
    with pytest.raises(ToktuiError, match=message):
        evaluate("mine", **{option: [name]})


def test_baselines_out_of_reach_are_waited_for_together(tmp_path, loopback_hub, monkeypatch):
    run("mine", shards(tmp_path / "web"))
    silent = Server(lambda handler: loopback_hub.resume.wait(60))
    monkeypatch.setattr(baselines, "DOWNLOAD_HOST", silent.url)
    monkeypatch.setenv("HF_ENDPOINT", silent.url)
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR", raising=False)
    monkeypatch.setattr(baselines, "ANSWER_SECONDS", 1.0)
    evaluation, notes = evaluate("mine", against=["gpt2", "gpt4"], skip_missing=True)
    silent.close()
    assert ["/encodings/" in request.path for request in silent.log] == [True, True, False, False]
    assert list(evaluation.missing) == ["gpt2", "gpt4"]
    assert "cl100k_base.tiktoken" in notes
    assert all(list(row.tokens) == ["mine"] for row in evaluation.rows)


def test_it_can_be_cancelled(tmp_path):
    run("mine", shards(tmp_path / "web"))
    job = evaluation_job(tokenizers=["mine"], against=())
    job.context.note = lambda _: job.cancel()
    shutil.rmtree(tmp_path / "web")
    with pytest.raises(Cancelled):
        job.result()
