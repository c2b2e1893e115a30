"""gs://, against a stand-in on loopback."""

import os
import signal
import subprocess
import sys

import pytest

from support import gcs_server
from support.reading import read
from support.training import documents, write
from toktui.engine.base.errors import ToktuiError


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    command = [sys.executable, "-P", gcs_server.__file__]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        port = int(server.stdout.readline())
        monkeypatch.delenv("TOKTUI_OFFLINE")
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        yield tmp_path
        server.kill()


def test_a_folder_of_objects(bucket):
    for seed, name in enumerate(["a.txt", "b.parquet"]):
        write(bucket / "corpus" / name, documents(seed=seed))
    expected = [*documents(seed=0), *documents(seed=1)]
    assert read("gs://bucket/corpus", batch_bytes=10_000).documents == expected
    with pytest.raises(ToktuiError, match="no files in gs://bucket/gone"):
        read("gs://bucket/gone")


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="no SIGINT here")
def test_ctrl_c_leaves_a_server_that_stalls(bucket, cli):
    write(bucket / "stalls.txt", ["words"])
    with cli.start("count", "gs://bucket/stalls.txt", "--out", "a.counts") as process:
        try:
            process.stderr.readline()  # the first line of progress
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 130
        finally:
            process.kill()
