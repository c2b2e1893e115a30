"""Runs the examples and commands in docs/formats.md, python.md and migrating.md."""

import os
import re
import shlex
from pathlib import Path

import pytest

import toktui
from support.exports import DOCUMENTS
from toktui.cli.app import run
from toktui.engine.formats import FORMATS

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def blocks(text):
    return re.findall(r"^```(sh|python)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def run_command(line):
    program, *arguments = map(os.path.expandvars, shlex.split(line))
    assert (program, run(arguments)) == ("toktui", 0), line


def test_every_format_loads_as_documented_with_the_same_ids(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    text, source = page("formats.md"), None
    assert set(re.findall(r"--(?:format|export) ([a-z\d-]+)", text)) == set(FORMATS)
    for language, code in blocks(text):
        if language == "sh":
            for line in code.splitlines():
                run_command(line)
            source = re.search(r"(?:export|--name) (\S+)", code)[1]
            continue
        exec(code, scope := {})
        if "ids = " in code:
            assert scope["ids"] == toktui.load(source).encode("Hello, world"), code


def test_the_python_page_runs():
    scope = {}
    for _, code in blocks(page("python.md")):
        exec(code, scope)
    assert scope["tok"].get_vocab_size() == 2000


@pytest.mark.baselines
def test_every_migration_command_runs(loopback_hub, tmp_path):
    loopback_hub.add_shards("fineweb-edu", 8)
    loopback_hub.add_stories(50)
    (tmp_path / "texts").mkdir()
    for name in ("stories.txt", "more.txt", "texts/a.txt"):
        (tmp_path / name).write_text(DOCUMENTS[0] + "<|endoftext|>Again.", encoding="utf-8")
    commands = re.findall(r"`(toktui [^`]+)`", page("migrating.md"))
    assert len(commands) > 15
    for line in commands:
        run_command(line)
