"""Times the app in a pseudo-terminal: first frame, keys, training, and a long list of runs.

python benchmarks/app.py SOURCE [--rounds N]
"""

import argparse
import fcntl
import json
import os
import pty
import select
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from itertools import cycle, islice
from pathlib import Path

import psutil

TOKTUI = str(Path(sys.executable).with_name("toktui"))
ROWS, COLUMNS = 40, 140
KEY_INTERVAL = 0.25
LISTED_RUNS = 500
SCORING_SECONDS = 4
# Each key to press, and a text that appears only once the app has responded to it.
KEYS = [("1", "Sources"), ("3", "Latest"), ("2", "How much text"), ("3", "Latest")]

ARROWS = [("\x1b[B", "▌"), ("\x1b[A", "▌")]


class Terminal:
    def __init__(self, *arguments: str) -> None:
        self._end, other = pty.openpty()
        fcntl.ioctl(other, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        self._output = b""
        environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self._process = subprocess.Popen(
            [TOKTUI, *arguments], stdin=other, stdout=other, stderr=other, env=environment
        )
        os.close(other)

    def wait_for(self, text: str, seconds: float = 120) -> bool:
        deadline = time.monotonic() + seconds
        while text.encode() not in self._output:
            if not select.select([self._end], [], [], max(deadline - time.monotonic(), 0))[0]:
                return False
            self._output = self._output[-100:] + os.read(self._end, 1 << 16)
        return True

    def press(self, key: str) -> None:
        self._output = b""
        os.write(self._end, key.encode())

    def memory(self) -> int:
        return psutil.Process(self._process.pid).memory_info().rss

    def quit(self) -> None:
        # Let the job end fully, so that the app has no reason to ask for confirmation.
        self.wait_for("\0", 0.5)
        self.press("\x11")
        try:
            while os.read(self._end, 1 << 16):
                pass
        except OSError:  # how Linux says that the other end has closed
            pass
        self._process.wait()
        os.close(self._end)


def first_frame() -> float:
    began = time.monotonic()
    terminal = Terminal()
    terminal.wait_for("What would you like")
    seconds = time.monotonic() - began
    terminal.quit()
    return seconds


def training_seconds(run: Path) -> float:
    return float(sum(json.loads((run / "run.json").read_bytes())["seconds"].values()))


def headless(source: str, run: Path) -> float:
    command = [TOKTUI, "train", source, "--headless", "--out", str(run)]
    subprocess.run(command, check=True, capture_output=True)
    return training_seconds(run)


def in_the_app(source: str, run: Path) -> float:
    terminal = Terminal("train", source, "--out", str(run))
    terminal.wait_for("trained in")
    terminal.quit()
    return training_seconds(run)


def replay_seconds(source: str) -> float:
    """The processor time to find a sentence and to follow all the merges with it."""
    from toktui.engine.base.context import Context
    from toktui.engine.recipe.keywords import make_recipe
    from toktui.engine.training.replay import GrowingTokens, Replay
    from toktui.engine.workflows.train import TrainRequest
    from toktui.tui.verdict import sentence_of

    recipe = make_recipe(source)
    job = TrainRequest(recipe, save=False).job()
    merges, growing = job.run().run.merges, job.context.progress.detail(GrowingTokens)
    assert growing
    began = time.process_time()
    sentence = sentence_of(source, recipe.reading, Context())
    Replay.of_start(growing.start, sentence).follow(growing, merges)
    return time.process_time() - began


def key_answers(source: str, run: Path) -> list[float]:
    """Switch screens for as long as the training lasts."""
    terminal = Terminal("train", source, "--out", str(run))
    terminal.wait_for("counting")
    answers = []
    for key, text in cycle(KEYS):
        terminal.wait_for("\0", KEY_INTERVAL)
        if run.exists():
            break
        began = time.monotonic()
        terminal.press(key)
        if terminal.wait_for(text, 2) or not run.exists():  # else the finished run replaced it
            answers.append(time.monotonic() - began)
    terminal.quit()
    return answers


def long_list(run: Path) -> tuple[float, list[float], int]:
    """The time to open Runs, to answer keys while it scores its rows, and the memory it adds."""
    for number in range(LISTED_RUNS):
        shutil.copytree(run, run.parent / "runs" / f"copy-{number}", copy_function=os.link)
    terminal = Terminal()
    terminal.wait_for("\0", 4)  # by now every screen is built
    idle = peak = terminal.memory()
    began = time.monotonic()
    terminal.press("7")
    terminal.wait_for("Differs by")
    opening, answers = time.monotonic() - began, []
    for key, text in islice(cycle(ARROWS), round(SCORING_SECONDS / KEY_INTERVAL)):
        terminal.wait_for("\0", KEY_INTERVAL)
        peak, began = max(peak, terminal.memory()), time.monotonic()
        terminal.press(key)
        terminal.wait_for(text)
        answers.append(time.monotonic() - began)
    terminal.quit()
    return opening, answers, peak - idle


def report(name: str, seconds: list[float]) -> None:
    median, worst = statistics.median(seconds), max(seconds)
    print(f"{name:20} median {median:6.3f} s   worst {worst:6.3f} s   of {len(seconds)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    times: dict[str, list[float]] = {}
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as home:
            os.environ["TOKTUI_HOME"] = home
            for name, seconds in {
                "first frame": [first_frame()],
                "training, headless": [headless(options.source, Path(home, "a"))],
                "training, in the app": [in_the_app(options.source, Path(home, "b"))],
                "the replay's work": [replay_seconds(options.source)],
                "key while training": key_answers(options.source, Path(home, "c")),
            }.items():
                times.setdefault(name, []).extend(seconds)
            opening, answers, added = long_list(Path(home, "a"))
            times.setdefault("opening Runs", []).append(opening)
            times.setdefault("key while scoring", []).extend(answers)
            print(f"{LISTED_RUNS} runs add {added / 1e6:.0f} MB")
    for name, seconds in times.items():
        report(name, seconds)


if __name__ == "__main__":
    main()
