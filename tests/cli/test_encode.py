import json
import os
import signal
import sys

import numpy as np
import pytest
import tiktoken

from support.encoding import SEPARATOR, expected_ids, make_documents, make_vocabulary, write_text
from toktui.engine.formats import native

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

DOCUMENTS = make_documents(200)
GPT = make_vocabulary(SEPARATOR)
ENCODE = ("encode", "t.json", "corpus.txt", "--out")


@pytest.fixture(autouse=True)
def corpus(tmp_path):
    (tmp_path / "t.json").write_bytes(native.dumps(GPT))
    return write_text(tmp_path / "corpus.txt", DOCUMENTS)


def test_encode_then_decode_gives_the_bytes_back(cli, corpus):
    summary = cli(*ENCODE, "out/ids.bin", "--shard-tokens", "1K", "--header", "llmc").stdout
    assert "Encoded 200 documents" in summary
    assert "ids_000000.bin" in summary
    assert cli("decode", "t.json", "out/ids.bin").stdout_bytes == corpus.read_bytes()
    assert "--force" in cli(*ENCODE, "out/ids.bin", code=1).stderr


def test_json_ends_at_a_hundred_percent(cli, tmp_path):
    finished = cli(*ENCODE, "ids.npy", "--json", "--delimiter", "none")
    expected = expected_ids(GPT, DOCUMENTS)
    assert np.load(tmp_path / "ids.npy").tolist() == expected
    assert (finished.result["tokens"], finished.result["documents"]) == (len(expected), 200)
    assert finished.events[-2]["done"] == finished.events[-2]["total"] > 0


def test_separators_from_a_pipe_stay(cli):
    cli("encode", "t.json", "-", "--out", "ids.npy", stdin=f"a{SEPARATOR}b")
    assert cli("decode", "t.json", "ids.npy").stdout == f"a{SEPARATOR}b"


def test_rows_from_a_pipe_are_never_left_unmarked(cli):
    command, rows = ("encode", "t.json", "-", "--out", "ids.npy"), '{"text": "a"}\n' * 2
    assert "--delimiter-position before" in cli(*command, stdin=rows, code=2).stderr
    cli(*command, "--input-format", "jsonl", stdin=rows)
    assert cli("decode", "t.json", "ids.npy").stdout == f"{SEPARATOR}a" * 2


@pytest.mark.baselines
@pytest.mark.parametrize(("name", "theirs"), [("gpt2", "gpt2"), ("gpt4", "cl100k_base")])
def test_a_baseline_gives_tiktokens_ids(cli, tmp_path, corpus, name, theirs):
    cli("encode", name, corpus, "--out", "ids.npy")
    expected = tiktoken.get_encoding(theirs).encode(
        corpus.read_bytes().decode(), allowed_special="all"
    )
    assert np.load(tmp_path / "ids.npy").tolist() == expected


@posix
def test_a_full_disk_leaves_nothing(cli, tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    finished = cli(
        *ENCODE, "out/ids.npy", code=1, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": 1}
    )
    assert "Cannot write out/ids.npy" in finished.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@posix
def test_ctrl_c_leaves_nothing(cli, tmp_path):
    with cli.start("encode", "t.json", "-", "--out", "out/ids.npy", "--json") as process:
        process.stdin.write(b" the cat" * 3_000_000)
        while not json.loads(process.stdout.readline())["tokens"]:
            pass
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert not (tmp_path / "out").exists()


def test_decode_stops_quietly_when_its_reader_does(cli, tmp_path):
    np.save(tmp_path / "ids.npy", np.full(10**6, 97, "u2"))
    with cli.start("decode", "t.json", "ids.npy") as process:
        assert process.stdout.read(3) == b"aaa"
        process.stdout.close()
        assert process.stderr.read() == b""


@posix
def test_decode_sends_no_escape_to_a_terminal(cli, tmp_path):
    np.save(tmp_path / "ids.npy", np.array([*"\x1b[2J\té".encode(), 0xC3], "u2"))
    ours, theirs = os.openpty()
    cli("decode", "t.json", "ids.npy", stdout=theirs)
    screen = b""
    while not screen.endswith(b"\n"):
        screen += os.read(ours, 100)
    assert screen.decode().strip() == "\\x1b[2J\té\\xc3"
    os.close(ours)
    os.close(theirs)
