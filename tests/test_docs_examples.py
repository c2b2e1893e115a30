"""Runs the examples and commands in the docs."""

import asyncio
import os
import random
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

import toktui
from support.exports import DOCUMENTS, export, like_llama
from support.training import HANGUL, LATIN, documents, write
from toktui.cli.app import run
from toktui.engine.formats.table import FORMATS
from toktui.engine.sources.files import listing

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_sample(monkeypatch):
    """The dataset `sample` is one package of the standard library, and not all of it."""
    package = str(Path(asyncio.__file__).parent)
    monkeypatch.setattr(listing, "sysconfig", SimpleNamespace(get_path=lambda _: package))


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def blocks(text):
    return re.findall(r"^```(sh|python)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def run_command(line):
    program, *arguments = map(os.path.expandvars, shlex.split(line))
    assert (program, run(arguments)) == ("toktui", 0), line


def test_every_format_loads_as_documented_with_the_same_ids(tmp_path, monkeypatch, small_sample):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    export(like_llama(), "sentencepiece", tmp_path / "llama-2")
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


@pytest.mark.baselines
def test_the_first_walk_runs_and_prints_the_headings_that_it_shows(tmp_path, capsys):
    for number, text in enumerate(documents(400)):
        write(tmp_path / "corpus" / f"{number}.txt", [text])
    text = page("getting-started.md")
    steps = re.findall(r"^\$ (toktui .*)\n((?:[^`].*\n|\n)*)", text, re.MULTILINE)
    assert len(steps) == 6
    for line, shown in steps:
        run_command(line)
        printed = capsys.readouterr().out
        for heading in re.findall(r"^  ([A-Z][a-z]+(?: [a-z]+)?)  ", shown, re.MULTILINE):
            assert f"\n  {heading}  " in printed, line
    exec(blocks(text)[0][1], scope := {})
    assert scope["ids"] == toktui.load("first").encode("Hello, world")


def test_every_link_between_pages_has_its_target():
    for path in [*DOCS.glob("*.md"), DOCS.parent / "README.md"]:
        links = re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", path.read_text(encoding="utf-8"))
        for name, anchor in links:
            target = path.parent / name if name else path
            assert target.exists(), (path.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in map(str.lower, anchors), (path.name, name, anchor)


def test_the_python_page_runs(small_sample):
    scope = {}
    for _, code in blocks(page("python.md")):
        exec(code, scope)
    assert scope["tok"].get_vocab_size() == 2000


@pytest.mark.baselines
def test_the_design_page_makes_a_tokenizer_that_transformers_agrees_with(tmp_path):
    write(tmp_path / "eng" / "a.txt", documents(400))
    write(tmp_path / "code" / "a.txt", documents(400, seed=1, letters="xyz_ijk()="))
    write(tmp_path / "kor.jsonl", documents(400, letters=HANGUL))
    write(tmp_path / "hin.jsonl", documents(400, letters="हिन्दीकारमेंस"))
    write(tmp_path / "corpus" / "a.jsonl", documents(10))
    for folder, start in (("dev", 400), ("test", 450)):
        for name, letters in (("eng", LATIN), ("kor", HANGUL), ("hin", "हिन्दीकारमेंस")):
            texts = documents(500, letters=letters)[start : start + 50]
            write(
                tmp_path / folder / f"{name}.txt", ["\n".join(" ".join(t.split()) for t in texts)]
            )
    loop = page("designing.md").partition("## Recipe files")[0]
    recipe = loop.partition("```toml")[2].partition("```")[0]
    (tmp_path / "recipe.toml").write_text(recipe, encoding="utf-8")
    for line in (line for _, code in blocks(loop) for line in code.splitlines()):
        run_command(line)
    assert (tmp_path / "train.idx").exists()

    ours = toktui.load()
    rows = toktui.evaluate(ours, against=[]).rows
    unseen = [row.name for row in rows if row.kind == "held-out" and not row.seen_by]
    assert unseen == ["eng-val", "code-val", "kor-val", "hin-val"]
    assert len(ours.encode(" " * 8)) == 1

    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(tmp_path / "tokenizer")
    assert (len(theirs), theirs.eos_token) == (len(ours), "<|im_end|>")
    rng = random.Random(0)
    pieces = ["", " ", "\n", "\n\n", "e\u0301", "가", "हिन्दी", "1234", "te", "        ", "😀"]
    for _ in range(60):
        roles = ["system", "user", "assistant", "tool", "assistant"][rng.randrange(2) :]
        chat = [{"role": role, "content": "".join(rng.choices(pieces, k=3))} for role in roles]
        expected = theirs.apply_chat_template(
            chat, return_dict=True, return_assistant_tokens_mask=True
        )
        ids, mask = ours.render_conversation(chat)
        assert (ids, mask) == (expected["input_ids"], expected["assistant_masks"]), chat
        prompt = theirs.apply_chat_template(chat[:-1], add_generation_prompt=True, return_dict=True)
        assert ours.render_for_completion(chat) == prompt["input_ids"]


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
