"""The counts so far, saved beside the output for `--resume`."""

import glob
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.counts_file import CountsFile, Header, open_counts, write_counts
from toktui.engine.counting.words import Counted
from toktui.engine.sources import Finding
from toktui.engine.sources.listing import describe
from toktui.rustbpe import _core

START_AGAIN = "Pass --force, without --resume, to start again."

FIRST_AFTER_SECONDS = 2.0
WORK_PER_SAVING = 20  # so that saving takes about 5% of the time


@dataclass(frozen=True)
class Position:
    """The corpus is read as `shares`, of which `done` are counted."""

    shares: int
    done: int = 0
    counted: Counted = field(default_factory=Counted)


class Checkpoints:
    def __init__(self, out: Path, context: Context) -> None:
        self.path = out.with_name(f".{out.name}.checkpoint")
        self._out, self._context = out, context
        self._due = time.monotonic() + FIRST_AFTER_SECONDS

    def save_if_due(
        self, header: Header, fingerprint: str, position: Position, counter: _core.Counter
    ) -> None:
        if (began := time.monotonic()) < self._due:
            return
        state = {
            "fingerprint": fingerprint,
            "shares": position.shares,
            "done": position.done,
            "findings": position.counted.findings,
            "giant_word": position.counted.giant_word,
        }
        header = replace(header, read=position.counted.read, checkpoint=state)
        write_counts(self.path, header, counter, self._context, force=True)
        ended = time.monotonic()
        self._due = ended + WORK_PER_SAVING * (ended - began)

    def restore(self, header: Header, fingerprint: str, counter: _core.Counter) -> Position:
        try:
            saved = open_local(self.path)
            state = saved.header.checkpoint or {}
            if change := _change(saved.header, header, state.get("fingerprint") == fingerprint):
                raise ToktuiError(f"Cannot resume {self._out}: {change} since it began.")
            saved.add_to(counter, self._context)
        except ToktuiError as error:
            self._context.check()
            raise ToktuiError(error.cause, START_AGAIN) from error
        findings = tuple(Finding(*finding) for finding in state["findings"])
        giant_word = state["giant_word"] and tuple(state["giant_word"])
        counted = Counted(saved.header.read, findings, giant_word)
        return Position(state["shares"], state["done"], counted)

    def clear(self) -> None:
        """Remove the checkpoint, and whatever a killed run left half written."""
        self.path.unlink(missing_ok=True)
        for path in (self.path, self._out):
            for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
                partial.unlink(missing_ok=True)


def open_local(path: Path) -> CountsFile:
    return open_counts(describe(str(path), path.stat()))


def _change(before: Header, now: Header, same_files: bool) -> str | None:
    for name in ("pattern", "part", "options", "limits"):
        if getattr(before, name) != getattr(now, name):
            return f"the {name} changed"
    return None if same_files and before.corpus == now.corpus else "the sources changed"
