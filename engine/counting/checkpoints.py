"""The checkpoint of `toktui count`: its position, and a counts file with the words so far."""

import json
import os
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.outputs import START_AGAIN, Output, unfinished_work
from toktui.engine.base.records import StoredFormat
from toktui.engine.counting.counts_file import CountsHeader, open_local, write_counts
from toktui.engine.counting.words import GiantWord, Words
from toktui.engine.passes.checkpoints import Checkpoints
from toktui.engine.passes.reading import Position, ReadSummary
from toktui.engine.sources import Finding

FIRST_AFTER_SECONDS = 2.0
WORK_PER_SAVING = 20  # so that saving takes about 5% of the time


@dataclass(frozen=True)
class CountCheckpoint:
    inputs: dict[str, str]
    position: Position
    giant_word: GiantWord | None


FORMAT = StoredFormat(record=CountCheckpoint, version=1, remedy=START_AGAIN)


class CountCheckpoints:
    """Saves `words` now and then, and fills them again when the count is resumed.

    `fingerprint` is that of the corpus, which changes when one of its files does.
    """

    def __init__(
        self,
        checkpoints: Checkpoints[CountCheckpoint],
        header: CountsHeader,
        fingerprint: str,
        words: Words,
        context: Context,
    ) -> None:
        self._checkpoints, self._staged = checkpoints, checkpoints.staged
        self._header, self._inputs = header, _describe_inputs(header, fingerprint)
        self._words, self._context = words, context
        self._due = time.monotonic() + FIRST_AFTER_SECONDS

    def save_if_due(self, position: Position) -> None:
        if position.is_end or (began := time.monotonic()) < self._due:
            return
        path, words = self._counts_path(position), self._words
        with self._staged.writing_durably(path) as file:
            write_counts(file, replace(self._header, is_unfinished=True), words, self._context)
        self._checkpoints.save(CountCheckpoint(self._inputs, position, words.giant_word))
        for earlier in {*path.parent.glob("*.counts")} - {path}:
            earlier.unlink()
        ended = time.monotonic()
        self._due = ended + WORK_PER_SAVING * (ended - began)

    def restore(self) -> Position | None:
        """Add the words of the checkpoint, if there is one, and return its position."""
        try:
            self._adopt_old_checkpoint()
            if not (saved := self._checkpoints.restore(self._inputs)):
                return None
            if not (path := self._counts_path(saved.position)).exists():
                raise ToktuiError(f"{path.parent} has lost its counts.")
            counts = open_local(path)
            counts.add_to(self._words.counters[0], self._context)
            self._words.seen.add_all(counts.read_seen(self._context))
        except ToktuiError as error:
            self._context.check()
            self._checkpoints.is_in_use = False
            raise ToktuiError(error.cause, START_AGAIN) from error
        self._words.note_giant(saved.giant_word)
        return saved.position

    def _counts_path(self, position: Position) -> Path:
        """The path of the counts at `position`: a new file, so the previous one stays whole."""
        return self._staged.folder / f"{position.done}.counts"

    def _adopt_old_checkpoint(self) -> None:
        """Move the checkpoint of an earlier release into the hidden folder, in today's form."""
        old = _old_checkpoint_path(self._staged.output)
        if self._staged.output.resume and old.exists() and not self._staged.checkpoint.exists():
            header = open_local(old).header
            with old.open("rb") as file:
                _, line = file.readline(), file.readline()
            if not (state := json.loads(line).get("checkpoint")):
                raise ToktuiError(f"{old} is not a checkpoint.")
            findings = tuple(Finding(*each) for each in state["findings"])
            position = Position(state["shares"], state["done"], ReadSummary(header.read, findings))
            inputs = _describe_inputs(header, state["fingerprint"])
            old.replace(self._counts_path(position))
            self._checkpoints.save(CountCheckpoint(inputs, position, state["giant_word"]))
        old.unlink(missing_ok=True)


def allow_for_old_checkpoint(output: Output) -> Output:
    """Apply the rules of `--resume` and `--force` to a checkpoint that an earlier release left.

    With such a checkpoint and neither flag, this raises. With either flag, it returns the output
    with `force` set, since the run that left the checkpoint was allowed to replace the file.
    """
    if not os.path.lexists(old := _old_checkpoint_path(output)):
        return output
    if not (output.resume or output.force):
        raise unfinished_work(output, old)
    return output._replace(force=True)


def _old_checkpoint_path(output: Output) -> Path:
    """Where earlier releases kept a checkpoint: a counts file with the position in its header."""
    return output.path.with_name(f".{output.path.name}.checkpoint")


def _describe_inputs(header: CountsHeader, fingerprint: str) -> dict[str, str]:
    limits = asdict(header.limits) | {"word_cap": header.word_cap}
    return {
        "pattern": header.pattern,
        "part": "{}/{}".format(*header.part),
        "options": header.options.digest_text,
        "limits": json.dumps({name: n for name, n in limits.items() if n}),
        "normaliser": header.normalization or "",
        "sources": f"{header.corpus} {fingerprint}",
    }
