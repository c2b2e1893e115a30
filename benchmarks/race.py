"""Times whole processes, in turn, and lays the results out as Markdown."""

import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile


@dataclass
class Entry:
    label: str
    command: Sequence[object]
    outputs: Sequence[Path] = ()
    """Removed before each run, so that no run pays for replacing them."""
    remark: Callable[[], str] = str
    """Called once the race is over."""
    read_seconds: Callable[[], float] | None = None
    """For a command that times one part of its own work: that time, which is then the one shown."""
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    failure: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def run(self, timeout: float | None = None) -> None:
        for path in self.outputs:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        with TemporaryFile() as log:
            began = time.perf_counter()
            words = [str(word) for word in self.command]
            process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=log)
            watchdog = threading.Timer(timeout or threading.TIMEOUT_MAX, process.kill)
            watchdog.start()
            try:
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode = os.waitstatus_to_exitcode(status)
            finally:
                watchdog.cancel()
                process.kill()
            self.seconds.append(time.perf_counter() - began)
            log.seek(0)
            complaint = " ".join(log.read().decode(errors="replace").split())[-200:]
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        self.peak_bytes = max(self.peak_bytes, peak)
        if timeout and self.seconds[-1] >= timeout:
            self.failure = f"stopped after {timeout:g} s"
        elif process.returncode:
            self.failure = f"failed with status {process.returncode}: {complaint}"
        elif self.read_seconds:
            self.seconds[-1] = self.read_seconds()


@dataclass
class Referee:
    repeat: int
    patience: float
    """An entry that takes longer than this is run only once."""
    timeout: float
    faults: list[str] = field(default_factory=list)

    def race(self, title: str, entries: Sequence[Entry]) -> None:
        """Time the entries in turn. Each time is also given as a multiple of the first entry's."""
        for lap in range(self.repeat):
            for entry in entries:
                if not entry.failure and not (lap and entry.seconds[0] > self.patience):
                    entry.run(self.timeout)
                    print(f"  {entry.label}: {entry.seconds[-1]:.2f} s", file=sys.stderr)
        self.faults += [f"{each.label} {each.failure}" for each in entries if each.failure]
        header = ["", "Median s", "Range s", "Runs", "Peak MB", "Ratio", "Notes"]
        rows = [_row(entry, entries[0]) for entry in entries]
        print(f"\n### {title}\n", *_table([header, *rows]), sep="\n", flush=True)


def _row(entry: Entry, first: Entry) -> list[str]:
    if entry.failure:
        return [entry.label, "", "", "", "", "", entry.failure.replace("|", "\\|")]
    return [
        entry.label,
        f"{entry.median:.3f}",
        f"{min(entry.seconds):.3f}-{max(entry.seconds):.3f}",
        str(len(entry.seconds)),
        f"{entry.peak_bytes / 1e6:,.0f}",
        "" if first.failure else f"{entry.median / first.median:.2f}",
        "" if first.failure else entry.remark(),
    ]


def _table(rows: list[list[str]]) -> Iterable[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:-1]), "-----"]
    for label, *figures, notes in (rows[0], rule, *rows[1:]):
        cells = [label.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), notes]
        yield f"| {' | '.join(cells)} |"
