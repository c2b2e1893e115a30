"""Whatever kind of file a Git LFS pointer stands in for, the error says that it is one."""

import pytest

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("a.counts", "train a.counts"),
        ("a.parquet", "eval RUN --data a.parquet"),
        ("words.txt", "train a.txt --forbid @words.txt"),
        ("a.toml", "train --recipe a.toml"),
        ("chat.jinja", "train a.txt --chat-template chat.jinja"),
        ("model/tokenizer.json", "inspect model"),
        ("tiktoken.model", "inspect tiktoken.model"),
        ("tokenizer.pkl", "inspect tokenizer.pkl"),
        ("ids.npy", "decode RUN ids.npy"),
        ("b.txt", "eval RUN --file b.txt"),
    ],
)
def test_a_pointer_is_named(cli, tmp_path, monkeypatch, name, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").mkdir()
    (tmp_path / "a.txt").write_text("some words, and some more words " * 9, encoding="utf-8")
    (tmp_path / name).write_text(POINTER, encoding="utf-8")
    if "RUN" in command:
        cli("train", "a.txt", "-v", "270", "--name", "RUN")
    result = cli(*command.split(), code=1)
    assert f"{name} is a Git LFS pointer" in " ".join(result.stderr.split())
