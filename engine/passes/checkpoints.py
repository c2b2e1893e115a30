"""Checkpoints, which let `--resume` continue a job that was stopped or killed.

A pass is one reading of a whole corpus. A checkpoint is a small file that is kept in a hidden
folder with the pass's unfinished output. It records the pass's inputs and how far it has read, and
may refer to other files in that folder. Counting words and encoding each add their own fields.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Generic, Protocol, TypeVar

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.outputs import START_AGAIN, Output, Staged
from toktui.engine.base.records import StoredFormat
from toktui.engine.passes.reading import Position, files_read
from toktui.engine.sources import Corpus


class Checkpoint(Protocol):
    @property
    def inputs(self) -> Mapping[str, str]:
        """Maps a name for messages to a description of each input that affects the output."""

    @property
    def position(self) -> Position: ...


OwnCheckpoint = TypeVar("OwnCheckpoint", bound=Checkpoint)


class Checkpoints(Generic[OwnCheckpoint]):
    """Saves and restores the checkpoint of one output."""

    def __init__(
        self, staged: Staged, stored: StoredFormat[OwnCheckpoint], context: Context
    ) -> None:
        self.staged = staged
        self.is_in_use = False
        """Whether this run has saved or accepted a checkpoint, so that `--resume` would work."""
        self._stored, self._context = stored, context

    def restore(self, inputs: Mapping[str, str]) -> OwnCheckpoint | None:
        """The checkpoint to go on from, if there is one. It must have the same `inputs`."""
        output = self.staged.output
        if not self.staged.checkpoint.exists():
            if output.resume:
                self._context.note("There is nothing to resume, so this starts at the beginning.")
            return None
        saved = self._stored.read(self.staged.checkpoint)
        for name, description in inputs.items():
            if saved.inputs.get(name) != description:
                cause = f"Cannot resume {output.path}: the {name} changed since it began."
                raise ToktuiError(cause, START_AGAIN)
        position = saved.position
        self._context.note(f"Resuming after part {position.done:,} of {position.parts:,}.")
        self.is_in_use = True
        return saved

    def save(self, checkpoint: OwnCheckpoint) -> None:
        """Replace the checkpoint. The files that it refers to must be on the disk already."""
        with self.staged.writing_durably(self.staged.checkpoint) as file:
            file.write(self._stored.dumps(checkpoint))
        self.is_in_use = True


@contextmanager
def resumable(
    output: Output,
    corpus: Corpus,
    stored: StoredFormat[OwnCheckpoint],
    context: Context,
    *reads: str,
) -> Iterator[Checkpoints[OwnCheckpoint]]:
    """Open the output of a pass over `corpus`, and yield the object that keeps its checkpoint.

    `reads` are any other files that the pass reads, which the output must not replace.
    """
    if output.resume:
        refuse_pipe(corpus)
    checkpoints = None
    try:
        with context.outputs([output], [*files_read(corpus), *reads]) as staged:
            checkpoints = Checkpoints(staged[output], stored, context)
            yield checkpoints
    finally:
        if checkpoints and checkpoints.is_in_use and output.is_unfinished:
            context.note("The finished parts are kept. Add --resume to the command to go on.")


def refuse_pipe(corpus: Corpus) -> None:
    """Refuse to resume from a pipe, since nothing shows whether it holds the same text."""
    if not all(each.rereadable for each in (corpus, corpus.held_out) if each):
        raise UsageError("A pipe cannot be resumed.", "Save it to a file first.", "resume")
