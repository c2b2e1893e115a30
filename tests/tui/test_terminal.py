"""The installed command in a real terminal."""

import os
import re
import shlex
import subprocess
import sys
import time
import unicodedata
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from toktui.engine.runs.folders import list_runs

pytestmark = pytest.mark.tmux


class Terminal:
    def __init__(self):
        self.socket = f"toktui-test-{os.getpid()}-{time.monotonic_ns()}"

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", os.devnull, "-L", self.socket, *words]
        return subprocess.run(
            command, capture_output=True, text=True, check=True, encoding="utf-8"
        ).stdout

    def start(self, arguments="", before=""):
        toktui = shlex.quote(str(Path(sys.executable).with_name("toktui")))
        script = f"{before} {toktui} {arguments}; echo exit $?; stty -a | grep -o '.echo '; cat"
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)

    def see(self, text):
        deadline = time.monotonic() + 60
        while text not in (screen := self.tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen

    def assert_restored(self):
        self.see("\n echo")
        assert (
            self.tmux("display", "-p", "#{alternate_on}#{mouse_any_flag}#{cursor_flag}") == "001\n"
        )


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    terminal.tmux("kill-server")


def test_three_and_enter_train_without_colour(terminal):
    terminal.start(before="NO_COLOR=1")
    terminal.see("What would you like")
    terminal.tmux("send-keys", "3", "Enter")
    terminal.see("trained in")
    styles = ";".join(re.findall(r"\x1b\[([\d;]*)m", terminal.tmux("capture-pane", "-pe")))
    assert "7" in styles.split(";")
    assert set(styles.split(";")) <= {"", "0", "1", "2", "4", "7", "39", "49"}
    terminal.tmux("send-keys", "C-q")
    terminal.see("exit 0")
    terminal.assert_restored()
    assert len(list_runs()) == 1


@pytest.mark.parametrize("pasted", [True, False])
def test_the_picker_takes_an_absolute_path(terminal, tmp_path, pasted):
    path = tmp_path / "my text.txt"
    path.write_text("the chosen words", encoding="utf-8")
    terminal.start()
    terminal.see("What would you like")
    terminal.tmux("send-keys", "1")
    terminal.see("Sources")
    terminal.tmux("send-keys", "a")
    terminal.see("Or type")
    terminal.tmux("set-buffer", str(path))
    send = ["paste-buffer", "-p"] if pasted else ["send-keys", "-l", str(path)]
    terminal.tmux(*send, ";", "send-keys", "Enter")  # -p brackets the paste
    assert "my text.txt" in terminal.see("the chosen words")


def test_train_opens_the_app_and_quitting_stops_it(terminal, endless):
    terminal.start(f"train {endless}")
    terminal.see("● counting")
    terminal.tmux("send-keys", "C-q")
    terminal.see("Stop and quit")
    terminal.tmux("send-keys", "C-q")
    terminal.see("exit 130")
    terminal.assert_restored()
    assert list_runs() == []


def test_hindi_leaves_the_borders_where_they_are(terminal):
    Path("hi.txt").write_text("किताबें पढ़ना बच्चों को अच्छा लगता है। " * 20, encoding="utf-8")
    terminal.start()
    terminal.see("What would you like")
    terminal.tmux("send-keys", "1")
    terminal.see("Sources")
    terminal.tmux("send-keys", "a")
    terminal.see("Or type")
    terminal.tmux("send-keys", "./hi.txt")
    terminal.see("Or type  ./hi.txt")
    terminal.tmux("send-keys", "Enter")
    terminal.see("किताबें")
    time.sleep(0.3)
    rows = [row for row in terminal.see("किताबें").splitlines() if "किताबें" in row]
    cells = [sum(unicodedata.category(char) != "Mn" for char in row) for row in rows]
    assert (set(cells), {row[-1] for row in rows}) == ({80}, {"│"})


def test_shares_typed_in_a_burst_all_arrive(terminal, corpus):
    terminal.start(f"train {corpus} sample -v 300")
    terminal.see("trained in")
    terminal.tmux("send-keys", "m")
    terminal.see("Bytes/token")
    terminal.tmux("send-keys", "60,40")
    terminal.see("with --mix 60,40")
    terminal.tmux("send-keys", "Down")
    terminal.see("▌words.txt")


@pytest.mark.parametrize("ending", ["terminated", "hung up on"])
def test_an_ending_from_outside_stops_the_job(terminal, endless, ending):
    terminal.start(f"train {endless}")
    terminal.see("● counting")
    [app] = psutil.Process(int(terminal.tmux("display", "-p", "#{pane_pid}"))).children()
    if ending == "terminated":
        app.terminate()
        terminal.see("exit 130")
        terminal.assert_restored()
    else:
        terminal.tmux("respawn-pane", "-k", "cat")
        deadline = time.monotonic() + 20
        with suppress(psutil.NoSuchProcess):
            while app.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    app.kill()
                    pytest.fail("the app outlived its terminal")
                time.sleep(0.05)
    assert list_runs() == []
