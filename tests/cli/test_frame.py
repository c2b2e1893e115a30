"""What all commands share. `SCRIPT` adds one whose job can be made to wait, warn or fail."""

import json
import os
import re
import signal
import sys
from dataclasses import replace
from functools import partial
from importlib.metadata import version

import pytest

from support.sweeps import sweep
from toktui.cli.app import COMMANDS
from toktui.engine.base.progress import Progress

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and terminals")

SCRIPT = """
import pathlib, sys, time, types
from toktui.cli import app, main, options
from toktui.cli.flags import with_flags
from toktui.cli.output import Printer
from toktui.engine.recipe.options import build
from toktui.engine.recipe.reading import Limits
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.jobs import Job

def work(mode, context):
    context.enter("reading")
    context.report(250, 1000)
    context.note("a note")
    context.warn("[b]\\x1b[2J 世界")
    try:
        if mode == "fail":
            raise ToktuiError("Cannot read a\\x1b.txt.", "Try again.")
        if mode == "bug":
            raise KeyError("oops")
        if mode == "hang":
            time.sleep(60)
        context.sleep(60 if mode == "wait" else 0)
    finally:
        pathlib.Path("cleaned").touch()
    return "世界"

@with_flags("max_chars")
def demo(mode: str, json: options.Json = False, **flags):
    max_chars = build(Limits, flags).max_chars
    out = Printer(json)
    text = out.follow(Job(lambda context: work(mode, context)), lambda progress: "some detail")
    out.result({"text": text, "max_chars": max_chars}, lambda: out.summary("Done", [("Is", text)]))

app.COMMANDS["demo"] = ""
sys.modules["toktui.cli.commands.demo"] = types.SimpleNamespace(demo=demo)
main()
"""
DEMO = [sys.executable, "-c", SCRIPT, "demo"]


@pytest.fixture
def demo(cli):
    return partial(cli, command=DEMO)


def test_version(cli):
    assert cli("--version").stdout.strip() == f"toktui {version('toktui')}"


def test_help_lists_every_command_and_imports_none(cli):
    finished = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(f"\n  {name} " in finished.stdout for name in COMMANDS)
    assert "toktui.cli.app" in finished.stderr
    assert not re.search(r"typer|rich|textual|pyarrow|cli\.commands", finished.stderr)


@pytest.mark.parametrize("name", sweep(COMMANDS, quick=2))
def test_each_command_has_help_that_fits_and_loads_nothing_heavy(cli, name):
    finished = cli(name, "--help", env={"PYTHONPROFILEIMPORTTIME": "1", "COLUMNS": 80})
    assert finished.stdout.startswith(f"Usage: toktui {name}")
    assert max(map(len, finished.stdout.splitlines())) <= 80
    heavy = r"\| +(textual|pyarrow|tiktoken|requests|numpy|huggingface_hub|ray)$"
    assert not re.findall(heavy, finished.stderr, re.MULTILINE)


def test_plain_training_and_encoding_import_only_what_they_need(cli, tmp_path):
    text, run = tmp_path / "word.txt", tmp_path / "run"
    text.write_text("hello", encoding="utf-8")
    libraries = "textual rich pyarrow numpy tiktoken tokenizers requests jinja2 logging pickle"
    ours = "hub.client formats.table formats.ranks runs.scoring tokenizer.inspection exporting"
    unneeded = {*libraries.split(), *(f"toktui.engine.{name}" for name in ours.split())}
    train = ["train", text, "--headless", "--out", run]
    encode = ["encode", run, text, "--out", tmp_path / "ids.npy"]
    for command in (train, [*train, "--force"], encode):
        log = cli(*command, env={"PYTHONVERBOSE": 1}).stderr
        imported = set(re.findall(r"^import '([\w.]+)'", log, re.MULTILINE))
        assert "toktui.engine.formats.native" in imported
        assert not imported & unneeded


def test_the_app_needs_a_terminal(cli):
    assert "--headless" in cli(code=2).stderr


def test_a_mistyped_command_gets_a_suggestion(cli):
    assert "Did you mean `train`?" in cli("trian", code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [([], "Missing argument"), (["ok", "--jsno"], "--json"), (["ok", "--max-chars"], "argument")],
)
def test_bad_usage_exits_with_2(demo, arguments, complaint):
    finished = demo(*arguments, code=2)
    assert complaint in finished.stderr
    assert "toktui demo --help" in finished.stderr
    assert not finished.stdout


def test_a_log_gets_plain_timestamped_lines(demo):
    finished = demo("ok")
    assert finished.stdout.splitlines() == ["Done", "  Is  世界"]
    assert "note: a note" in finished.stderr
    assert r"warning: [b]\x1b[2J 世界" in finished.stderr
    assert re.search(r"\[\d\d:\d\d:\d\d] reading 25%: 250 B of 1 kB, some detail", finished.stderr)
    assert "\x1b" not in finished.stderr


def test_json_is_events_then_one_result(demo):
    finished = demo("ok", "--json", "--max-chars", "2B")
    assert finished.result == {"event": "result", "text": "世界", "max_chars": 2 * 10**9}
    assert finished.warnings == ["[b]\x1b[2J 世界"]
    assert finished.events[-2].items() >= {"phase": "reading", "done": 250, "total": 1000}.items()


def test_a_failure_names_cause_and_remedy(demo):
    finished = demo("fail", "--json", code=1)
    assert re.search(r"error: Cannot read a\\x1b\.txt\.\s+Try again\.", finished.stderr)
    assert "result" not in {event["event"] for event in finished.events}


def test_a_bug_is_called_one(demo):
    stderr = demo("bug", code=1, env={"TOKTUI_DEBUG": ""}).stderr
    assert "KeyError" in stderr
    assert "TOKTUI_DEBUG=1" in stderr


def test_an_ascii_terminal_gets_escapes(demo):
    assert r"\u4e16\u754c" in demo("ok", env={"PYTHONIOENCODING": "ascii"}).stdout


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_cancels_and_waits_for_the_clean_up(cli, tmp_path, name):
    with cli.start("wait", "--json", command=DEMO) as process:
        process.stdout.readline()
        process.send_signal(getattr(signal, name))
        process.send_signal(getattr(signal, name))
        assert process.wait(30) == 130
        assert b"Cancelled." in process.stderr.read()
    assert (tmp_path / "cleaned").exists()


@pytest.mark.slow
@posix
def test_a_silent_job_still_reports_and_a_later_ctrl_c_ends_it(cli, tmp_path):
    with cli.start("hang", "--json", command=DEMO) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        events = [json.loads(process.stdout.readline()) for _ in range(3)]
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert [event["event"] for event in events] == ["progress"] * 3
    assert not (tmp_path / "cleaned").exists()


def test_a_closed_pipe_stops_the_job_quietly(cli, tmp_path):
    with cli.start("wait", "--json", command=DEMO) as process:
        process.stdout.close()
        assert process.wait(30) == 1
        assert process.stderr.read().strip() == b"note: a note"
    assert (tmp_path / "cleaned").exists()


def test_work_goes_on_when_nobody_reads_the_log(cli):
    with cli.start("ok", command=DEMO) as process:
        process.stderr.close()
        assert process.stdout.read().startswith(b"Done")
        assert process.wait(30) == 0


@posix
def test_a_terminal_gets_a_bar_and_its_cursor_back(cli):
    ours, theirs = os.openpty()
    with cli.start("wait", command=DEMO, stderr=theirs, env={"TERM": "xterm"}) as process:
        os.close(theirs)
        screen = read_until(ours, b"some detail")
        process.send_signal(signal.SIGINT)
        screen += read_until(ours, b"Cancelled.")
    os.close(ours)
    assert "━".encode() in screen
    assert b"25%" in screen
    assert b"\x1b[2J" not in screen
    assert screen.rindex(b"\x1b[?25h") > screen.rindex(b"\x1b[?25l")


def read_until(terminal, text):
    screen = b""
    while text not in screen:
        screen += (chunk := os.read(terminal, 4096))
        assert chunk, screen
    return screen


@posix
def test_a_narrow_terminal_gets_line_breaks_between_words(cli):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 30))
    cli("trian", code=2, stderr=theirs, env={"NO_COLOR": 1})
    lines = read_until(ours, b"all.").decode().splitlines()
    os.close(ours)
    os.close(theirs)
    assert lines[:2] == ["error: No such command: trian.", "       Did you mean `train`?"]
    assert max(map(len, lines)) <= 30


def test_a_slow_count_of_things_has_no_rate():
    slow = Progress(phase="exporting", done=1, total=1, unit="formats", phase_seconds=0.9)
    assert slow.measures() == ["1 of 1 formats"]
    assert "1,000 merges/s" in replace(slow, done=900, total=900, unit="merges").measures()
