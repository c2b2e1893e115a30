"""Runs `toktui` commands, in a process of their own or, to save time, in the test's."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

COMMAND = [sys.executable, "-m", "toktui"]

_SETTINGS = {"TOKTUI_DEBUG": "1", "PYTHONIOENCODING": "utf-8"}

# A command with one of these in an argument depends on the state of its whole process: the memory
# that it holds, a Ray cluster, pyarrow's clients of object stores, or its file descriptors.
_NEEDS_A_PROCESS = ("--max-memory", "--ray", "s3://", "gs://", "/dev/")

# Every system's pipe takes this much input before anything reads it.
_PIPE_BYTES = 4096

ENDLESS = None
"""As `stdin`: a pipe that stays open and silent."""

_HIDDEN_WARNINGS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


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
    """Runs each command as a user does, in a process of its own."""

    folder: Path

    def __call__(self, *arguments, code=0, stdin=b"", timeout=120, **process_options):
        """Run to the end. It must exit with `code` (None for any), and without a crash."""
        data = stdin.encode() if isinstance(stdin, str) else stdin
        finished = self._run(list(map(str, arguments)), data, timeout, process_options)
        assert "Traceback" not in finished.stderr, finished.stderr
        assert code is None or finished.code == code, finished.stderr
        return finished

    def _run(self, arguments, stdin, timeout, process_options):
        with self.start(*arguments, **process_options) as process:
            try:
                if stdin is ENDLESS:
                    process.wait(timeout)
                stdout, stderr = process.communicate(stdin, timeout)
            finally:
                process.kill()
        return Finished(process.returncode, stdout or b"", (stderr or b"").decode())

    def start(self, *arguments, env=None, command=COMMAND, **popen):
        """Start a process with pipes of bytes, for tests that send it signals."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = {**os.environ, **_SETTINGS}
        return subprocess.Popen(
            [*command, *map(str, arguments)],
            env={**environment, **{name: str(value) for name, value in (env or {}).items()}},
            **{"cwd": self.folder, **pipes, **popen},
        )


class InProcessCli(Cli):
    """Runs commands in the test's process, which saves starting Python and importing libraries.

    A command still gets a process of its own if it has more input than a pipe holds, an argument
    that is listed in `_NEEDS_A_PROCESS`, or a keyword for `start`, such as `env`. To ask for one,
    as a test of peak memory or of imports must, call `cli.process(...)`.
    """

    @property
    def process(self):
        return Cli(self.folder)

    def _run(self, arguments, stdin, timeout, process_options):
        line = " ".join(arguments)
        is_long = len(stdin or b"") > _PIPE_BYTES
        has_state = any(word in line for word in _NEEDS_A_PROCESS) and "--help" not in arguments
        if is_long or process_options or has_state:
            return super()._run(arguments, stdin, timeout, process_options)

        from toktui.cli.app import run

        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            with (
                chdir(self.folder),
                patch.dict(os.environ, _SETTINGS),
                _piped(stdin),
                _redirected("stdout", 1, stdout),
                _redirected("stderr", 2, stderr),
                _warnings_on_stderr(),
                _time_limit(timeout),
            ):
                code = run(arguments)
            stdout.seek(0)
            stderr.seek(0)
            return Finished(code, stdout.read(), stderr.read().decode())


@contextmanager
def _piped(data):
    """Make standard input a pipe that holds `data`."""
    reading, writing = os.pipe()
    with os.fdopen(reading, encoding="utf-8") as stream, os.fdopen(writing, "wb") as sender:
        if data is not ENDLESS:
            sender.write(data)
            sender.close()
        with patch.object(sys, "stdin", stream):
            yield


@contextmanager
def _redirected(name, descriptor, file):
    """Send a standard stream to `file`, including what Rust and C code write to it."""
    # It is never closed, because a library that the command imports may keep it for its log.
    stream = open(descriptor, "w", encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
    original = os.dup(descriptor)
    os.dup2(file.fileno(), descriptor)
    try:
        with patch.object(sys, name, stream):
            yield
    finally:
        stream.flush()
        os.dup2(original, descriptor)
        os.close(original)


@contextmanager
def _warnings_on_stderr():
    """Print the warnings that a user would see. Otherwise pytest would collect them."""

    def show(message, category, filename, lineno, *_):
        if not issubclass(category, _HIDDEN_WARNINGS):
            sys.stderr.write(warnings.formatwarning(message, category, filename, lineno))

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


@contextmanager
def _time_limit(seconds):
    """Fail the test if the command hangs. Windows has no alarm signal, and so no limit."""
    import pytest

    def fail(*_):
        pytest.fail(f"The command did not end within {seconds} s.")

    with ExitStack() as undo:
        if hasattr(signal, "SIGALRM"):
            undo.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, fail))
            undo.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, seconds)
        yield


def heed_interrupts():
    """Processes inherit ignored signals, as from a test run in the background or under nohup."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        # The run still survives a hang-up, but a handler is not inherited.
        signal.signal(signal.SIGHUP, lambda *_: None)
