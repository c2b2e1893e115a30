"""Runs `toktui` as a user does: as a process of its own."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

COMMAND = [sys.executable, "-m", "toktui"]


@dataclass(frozen=True)
class Finished:
    code: int
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self):
        return self.stdout_bytes.decode()

    @property
    def events(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def result(self):
        """The one result of a `--json` run, which comes last."""
        *before, last = self.events
        assert last["event"] == "result"
        assert {event["event"] for event in before} <= {"progress", "warning"}
        return last

    @property
    def warnings(self):
        return [event["message"] for event in self.events if event["event"] == "warning"]


@dataclass(frozen=True)
class Cli:
    folder: Path

    def __call__(self, *arguments, code=0, stdin=b"", env=None, timeout=120, **popen):
        """Run to the end. It must exit with `code` (None for any), and without a crash."""
        with self.start(*arguments, env=env, **popen) as process:
            try:
                data = stdin.encode() if isinstance(stdin, str) else stdin
                stdout, stderr = process.communicate(data, timeout)
            finally:
                process.kill()
        finished = Finished(process.returncode, stdout or b"", (stderr or b"").decode())
        assert "Traceback" not in finished.stderr, finished.stderr
        assert code is None or finished.code == code, finished.stderr
        return finished

    def start(self, *arguments, env=None, command=COMMAND, **popen):
        """Start a process with pipes of bytes, for tests that send it signals."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = {**os.environ, "TOKTUI_DEBUG": "1", "PYTHONIOENCODING": "utf-8"}
        return subprocess.Popen(
            [*command, *map(str, arguments)],
            env={**environment, **{name: str(value) for name, value in (env or {}).items()}},
            **{"cwd": self.folder, **pipes, **popen},
        )


def heed_interrupts():
    """Processes inherit ignored signals, as from a test run in the background or under nohup."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        # The run still survives a hang-up, but a handler is not inherited.
        signal.signal(signal.SIGHUP, lambda *_: None)
