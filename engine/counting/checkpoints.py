"""The counts so far, saved beside the output for `--resume`."""

import time
from dataclasses import replace
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.counts_file import Header, open_local, write_counts
from toktui.engine.counting.words import Words
from toktui.engine.passes.reading import Position, Reading
from toktui.engine.passes.workspace import START_AGAIN, Workspace
from toktui.engine.sources import Finding

FIRST_AFTER_SECONDS = 2.0
WORK_PER_SAVING = 20  # so that saving takes about 5% of the time


def checkpoint_path(out: Path) -> Path:
    return out.with_name(f".{out.name}.checkpoint")


class Checkpoints:
    """A checkpoint is a counts file whose header also says how far the pass has come."""

    def __init__(
        self, workspace: Workspace, header: Header, fingerprint: str, words: Words, context: Context
    ) -> None:
        self._workspace, self._header, self._fingerprint = workspace, header, fingerprint
        self._words, self._context = words, context
        self._due = time.monotonic() + FIRST_AFTER_SECONDS

    def save_if_due(self, position: Position) -> None:
        if position.is_end or (began := time.monotonic()) < self._due:
            return
        state = {
            "fingerprint": self._fingerprint,
            "shares": position.parts,
            "done": position.done,
            "findings": position.reading.findings,
            "giant_word": self._words.giant_word,
        }
        header = replace(self._header, read=position.reading.read, checkpoint=state)
        with self._workspace.writing(self._workspace.checkpoint) as file:
            write_counts(file, header, self._words, self._context)
        ended = time.monotonic()
        self._due = ended + WORK_PER_SAVING * (ended - began)

    def restore(self) -> Position:
        try:
            saved = open_local(self._workspace.checkpoint)
            state = saved.header.checkpoint or {}
            self._workspace.require_unchanged(
                _inputs(saved.header, state.get("fingerprint")),
                _inputs(self._header, self._fingerprint),
            )
            saved.add_to(self._words.counters[0], self._context)
            self._words.seen.add_all(saved.read_seen(self._context))
        except ToktuiError as error:
            self._context.check()
            raise ToktuiError(error.cause, START_AGAIN) from error
        self._words.note_giant(state["giant_word"] and tuple(state["giant_word"]))
        findings = tuple(Finding(*finding) for finding in state["findings"])
        return Position(state["shares"], state["done"], Reading(saved.header.read, findings))


def _inputs(header: Header, fingerprint: str | None) -> dict[str, object]:
    named = {name: getattr(header, name) for name in ("pattern", "part", "options", "limits")}
    return named | {"normaliser": header.normalization, "sources": (header.corpus, fingerprint)}
