"""How much RAM this process uses, and how much it may."""

import mmap
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Self

_ROOT = Path("/")
_PAGES = _ROOT / "proc/self/statm"
_DEFAULT_SHARE = 0.9
_SAMPLE_SECONDS = 0.02
_CURVE_POINTS = 400
STARTED_BYTES = 35_000_000
"""The RAM that Python and toktui use before a command-line job begins its work."""

# For each cgroup version: its mount point, its limit files, its usage file, and the prefix of the
# cache figures in `memory.stat`. Above `memory.high` a process is not killed, but is slowed until
# it hardly moves.
_CGROUP_V2 = ("sys/fs/cgroup", ("memory.max", "memory.high"), "memory.current", "")
_CGROUP_V1 = ("sys/fs/cgroup/memory", ("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_")


def resident() -> int:
    """Bytes of RAM that this process holds now."""
    if pages := _read(_PAGES).split():  # psutil takes a while to import
        return int(pages[1]) * mmap.PAGESIZE
    import psutil

    return int(psutil.Process().memory_info().rss)


def ceiling(root: Path = _ROOT) -> int:
    """The most RAM that this process could use before the machine or its cgroup ran out."""
    return resident() + max(min(_machine_room(root), *_cgroup_rooms(root), 1 << 62), 0)


def default_limit() -> int:
    held = resident()
    return held + int((ceiling() - held) * _DEFAULT_SHARE)


class MemoryWatch:
    """Samples this process's RAM on a thread, and calls `on_excess` when it is over the limit.

    The limit applies to the whole process. The figures named `own` are for reports: in the app,
    they leave out what the process held for other purposes when the work began.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.current = self.peak = 0
        self.on_excess: Callable[[], None] | None = None
        self.is_hosted = False
        """Whether the work runs in a process that uses much other memory, as the app does."""
        self.has_company = False
        """Whether another job ran at the same time, so that the samples include its memory."""
        self.had_pyarrow = "pyarrow" in sys.modules
        """Whether pyarrow, which takes much memory, was loaded before the work began."""
        self.estimate = 0
        """The work's own estimate of its peak bytes. It caps the `own` figures if `has_company`."""
        self._others = 0
        self._curve: list[tuple[float, int]] = []
        self._spacing = 0.0
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="toktui-memory")
        self._began = time.monotonic()
        self._earlier_high_water = 0

    def __enter__(self) -> Self:
        self._began = time.monotonic()
        self._earlier_high_water = _high_water()
        self._others = max(resident() - STARTED_BYTES, 0) if self.is_hosted else 0
        self._sample()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        self._sample()

    @contextmanager
    def unenforced(self) -> Iterator[None]:
        """Lift the limit for work that maps large files.

        Their pages count as this process's memory, though the system drops them when it must.
        """
        on_excess, self.on_excess = self.on_excess, None
        try:
            yield
        finally:
            self.on_excess = on_excess

    def count_as_own(self, size: int) -> None:
        """Count `size` bytes that the process held before the work as the work's own memory."""
        self._others = max(self._others - size, 0)

    @property
    def own_current(self) -> int:
        return self._own(self.current)

    @property
    def own_peak(self) -> int:
        return self._own(self.peak)

    @property
    def curve(self) -> tuple[tuple[float, int], ...]:
        """RAM over time, as (seconds, bytes). It is thinned to a few hundred points at most."""
        return tuple((seconds, self._own(size)) for seconds, size in self._curve)

    def true_peak(self) -> int:
        """The work's peak memory, including any spike that the system saw between samples."""
        high_water = _high_water()
        spike = high_water if high_water > self._earlier_high_water else 0
        return self._own(max(self.peak, spike))

    def _own(self, size: int) -> int:
        own = max(size - self._others, 0)
        return min(own, self.estimate) if self.has_company and self.estimate else own

    def _watch(self) -> None:
        while not self._ended.wait(_SAMPLE_SECONDS):
            self._sample()
            if self.current > self.limit and (on_excess := self.on_excess):
                on_excess()

    def _sample(self) -> None:
        self.current = resident()
        self.peak = max(self.peak, self.current)
        now = round(time.monotonic() - self._began, 3)
        curve = self._curve
        if curve and now - curve[-1][0] < self._spacing:
            curve[-1] = (curve[-1][0], max(curve[-1][1], self.current))
        else:
            curve.append((now, self.current))
        if len(curve) >= _CURVE_POINTS:
            pairs = zip(curve[::2], curve[1::2], strict=True)
            self._curve = [(first[0], max(first[1], second[1])) for first, second in pairs]
            self._spacing = 2 * now / _CURVE_POINTS


def _high_water() -> int:
    return _table(_ROOT / "proc/self/status").get("VmHWM", 0) * 1024


def _machine_room(root: Path) -> int:
    if (available := _table(root / "proc/meminfo").get("MemAvailable")) is not None:
        return available * 1024
    import psutil

    return int(psutil.virtual_memory().available)


def _cgroup_rooms(root: Path) -> Iterator[int]:
    """The free bytes under each limit of this process's cgroup, and of the cgroups above it."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limit_files, usage_file, prefix = _CGROUP_V1 if controllers else _CGROUP_V2
        inner = Path(group.lstrip("/"))
        folders = (root / mount / part for part in (inner, *inner.parents))
        for folder, limit_file in product(folders, limit_files):
            with suppress(ValueError):  # no such file, or "max"
                limit, usage = int(_read(folder / limit_file)), int(_read(folder / usage_file))
                stat = _table(folder / "memory.stat")
                cache = stat.get(f"{prefix}inactive_file", 0) + stat.get(f"{prefix}active_file", 0)
                yield limit - max(usage - cache, 0)


def _table(path: Path) -> dict[str, int]:
    """Read a kernel file of `name number` lines. A missing file gives an empty table."""
    rows = (line.split() for line in _read(path).splitlines())
    return {row[0].rstrip(":"): int(row[1]) for row in rows if row[1:] and row[1].isdecimal()}


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode(errors="surrogateescape")
    except OSError:
        return ""
