import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.encoding import encode_job, make_documents, make_vocabulary, write_text
from toktui.engine.base.context import Context
from toktui.engine.base.errors import AlreadyExistsError, Cancelled, ToktuiError
from toktui.engine.base.outputs import Output, Staged
from toktui.engine.encoding import saving
from toktui.engine.encoding.checkpoint import checkpoint_format
from toktui.engine.formats import native
from toktui.engine.passes.checkpoints import Checkpoints

CHAT = make_vocabulary("<|bos|>")
PART_BYTES = 5000

KILLED_AT_A_CALL = f"""
import os, pathlib, signal, sys
from toktui.cli import main
from toktui.engine.base.outputs import Staged
from toktui.engine.encoding import saving
from toktui.engine.passes.checkpoints import Checkpoints
from toktui.engine.encoding.writer import StreamWriter

saving.PART_BYTES_A_THREAD = {PART_BYTES}
owner, name = eval(sys.argv.pop(1)), sys.argv.pop(1)
original, calls = getattr(owner, name), iter(range(int(sys.argv.pop(1)) - 1))

def call_or_die(*arguments):
    if next(calls, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments)

setattr(owner, name, call_or_die)
main()
"""


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(saving, "PART_BYTES_A_THREAD", PART_BYTES)


@pytest.fixture
def corpus(tmp_path):
    path = write_text(tmp_path / "corpus.txt", make_documents(400))
    path.write_bytes(b"\xff" + path.read_bytes())
    return path


@pytest.fixture
def job(tmp_path, corpus):
    def make(folder="out", vocabulary=CHAT, name="ids.npy", **options):
        options = {"shard_tokens": 1500, "threads": 1, **options}
        return encode_job(vocabulary, corpus, tmp_path / folder / name, **options)

    return make


@pytest.fixture
def stopped(job, monkeypatch):
    """A run that was cancelled after three parts."""
    first, save = job(), Checkpoints.save

    def save_then_cancel(self, checkpoint):
        if checkpoint.position.done == 3:
            first.cancel()
        save(self, checkpoint)

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", save_then_cancel)
        with pytest.raises(Cancelled):
            first.run()
    return first


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_parts_do_not_change_the_output(tmp_path, job):
    job().run()
    job("whole", threads=64).run()
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_cancelled_run_goes_on_with_any_number_of_threads(tmp_path, job, stopped):
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".ids.npy.partial"]
    assert "--resume" in stopped.notices[-1].text
    resumed = job(resume=True, threads=3)
    resumed.run()
    job("whole").run()
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")
    assert resumed.notices[0].text.startswith("Resuming after part 3 of ")
    assert "Replaced 1 invalid" in resumed.notices[1].text
    assert resumed.context.progress.fraction == 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize(
    "moment",
    [
        ("StreamWriter", "write", "1"),
        ("os", "truncate", "3"),
        ("Checkpoints", "save", "4"),
        ("Staged", "commit", "1"),
        ("Staged", "clear", "2"),
    ],
)
def test_a_killed_run_goes_on_to_identical_output(tmp_path, corpus, job, moment):
    (tmp_path / "t.json").write_bytes(native.dumps(CHAT))
    command = [sys.executable, "-c", KILLED_AT_A_CALL, *moment, "encode", "t.json", corpus]
    command += ["--out", "out/ids.npy", "--shard-tokens", "1500", "--threads", "1"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == -signal.SIGKILL
    job(resume=True).run()
    job("whole").run()
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


@pytest.mark.parametrize("options", [{"name": "ids.ds"}, {"name": "ids.bin", "index": "megatron"}])
@pytest.mark.parametrize("shard_tokens", [0, 1500])
def test_an_index_is_the_same_after_resuming(tmp_path, job, monkeypatch, options, shard_tokens):
    """The run dies after it has written beyond its checkpoint."""
    save, options = Checkpoints.save, {**options, "shard_tokens": shard_tokens}

    def die_at_the_fourth(self, checkpoint):
        if checkpoint.position.done == 4:
            raise Cancelled
        save(self, checkpoint)

    with monkeypatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr(Checkpoints, "save", die_at_the_fourth)
        job(resume=True, **options).run()
    resumed = job(resume=True, threads=3, **options)
    resumed.run()
    assert resumed.notices[0].text.startswith("Resuming after part 3 of ")
    job("whole", threads=64, **options).run()
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_publishing_that_was_cut_short_is_completed(tmp_path, job, monkeypatch):
    def publish_one(self, reads):
        (self.folder / "0.ids").replace(tmp_path / "out" / "ids_000000.npy")
        raise Cancelled

    with monkeypatch.context() as patch:
        patch.setattr(Staged, "commit", publish_one)
        with pytest.raises(Cancelled):
            job().run()
    job(resume=True).run()
    job("whole").run()
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_whatever_changed_is_named(job, corpus, stopped):
    with pytest.raises(ToktuiError, match="the tokenizer changed"):
        job(vocabulary=make_vocabulary("<s>"), resume=True).run()
    with pytest.raises(ToktuiError, match="the options changed"):
        job(shard_tokens=99, resume=True).run()
    with pytest.raises(ToktuiError, match="the delimiter changed"):
        job(delimiter="none", resume=True).run()
    corpus.write_bytes(corpus.read_bytes().replace(b"cat", b"dog"))
    with pytest.raises(ToktuiError, match="the sources changed"):
        job(resume=True).run()


def test_unfinished_work_is_discarded_only_by_force(tmp_path, job, stopped):
    with pytest.raises(AlreadyExistsError, match="--resume"):
        job().run()
    job(force=True, shard_tokens=0).run()
    assert sorted(contents(tmp_path / "out")) == ["ids.npy", "ids.npy.json"]


@pytest.mark.parametrize(("name", "complaint"), [("0.ids", "lost"), ("checkpoint.json", "damaged")])
def test_damaged_work_is_refused(tmp_path, job, stopped, name, complaint):
    (tmp_path / "out" / ".ids.npy.partial" / name).write_text("{", encoding="utf-8")
    with pytest.raises(ToktuiError, match=complaint):
        job(resume=True).run()


def test_resuming_a_complete_run_changes_nothing(tmp_path, job, corpus):
    encoded = job().run()
    assert job(resume=True).run() == encoded
    shutil.copy(corpus, encoded.files[0].path)
    with pytest.raises(AlreadyExistsError, match="changed"):
        job(resume=True).run()


def test_two_runs_do_not_share_an_output(tmp_path, job):
    out = tmp_path / "out" / "ids.npy"
    with (
        Context().outputs([Output(out)]),
        pytest.raises(ToktuiError, match="Another"),
    ):
        job().run()


def test_the_first_version_of_a_checkpoint_is_still_read():
    folder = Path(__file__).parents[2] / "fixtures" / "encoded" / "partial"
    checkpoint = checkpoint_format(shard_tokens=0).read(folder / "checkpoint.json")
    assert (checkpoint.position.done, checkpoint.position.parts) == (1, 2)
    assert [shard.tokens for shard in checkpoint.training.shards] == [6]
    assert checkpoint.position.summary.findings[0].topic == "repaired"
