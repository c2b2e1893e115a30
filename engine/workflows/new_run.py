"""Reserves a new run's folder and saves the run, for training, remixing and pruning.

A run is a folder that holds a tokenizer and the record of how it was made.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from toktui.engine.base.context import Context
from toktui.engine.base.errors import AlreadyExistsError, UsageError
from toktui.engine.base.files import user_path
from toktui.engine.base.outputs import BusyError, Reads, Staged
from toktui.engine.counting.counts import Counts
from toktui.engine.counting.inputs import with_absolute_paths
from toktui.engine.recipe.pruning import PruningRecipe
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs import folders
from toktui.engine.runs.balance_report import BalanceReport
from toktui.engine.runs.held_out import HeldOut
from toktui.engine.runs.paths import RUN_FILE, RUN_FILES, SEEN_FILE, TOKENIZER_FILE
from toktui.engine.runs.pruning_report import PruningReport
from toktui.engine.runs.run import Run
from toktui.engine.runs.run_file import dump_run
from toktui.engine.sources import usable_threads
from toktui.engine.sources.files.fingerprints import times_fingerprint
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """Where a new run goes. With neither `name` nor `out`, it gets a name that is free."""

    name: str | None = None
    out: Path | None = None
    force: bool = False
    save: bool = True
    """If false, nothing is written, and the run exists only in memory."""

    def __post_init__(self) -> None:
        if self.name is not None and self.out is not None:
            cause = "--name and --out both say where the run goes."
            raise UsageError(cause, "Give one of them.", "name")

    @property
    def default_name(self) -> str:
        raise NotImplementedError

    @property
    def chosen_path(self) -> Path | None:
        if self.name is not None:
            return folders.named_run_path(self.name)
        return None if self.out is None else user_path(self.out).absolute()

    @property
    def run_path(self) -> Path:
        """The folder that the run would get now. A default name may be taken before it is saved."""
        return self.chosen_path or next(folders.free_run_paths(self.default_name))

    @property
    def run_files(self) -> list[Path]:
        return [self.run_path / name for name in RUN_FILES] if self.save else []

    def check_run_path(self, base: str = "") -> None:
        """Raise if the run cannot be saved. `base` is the path or name of its base tokenizer."""
        folder = self.run_path
        if not self.save:
            return
        folders.check_run_writable(folder, force=self.force)
        if not base or not folder.exists():
            return
        from toktui.engine.formats.model.settings import model_folder

        # In a folder that holds both, toktui reads the run's tokenizer and not the model's.
        source = Path(base)
        if source.is_absolute() and (model := model_folder(source)) and model.samefile(folder):
            cause = f"{folder} holds the base model, and a run there would hide its tokenizer."
            raise UsageError(cause, "Choose another folder.", "out")


def name_after(sources: Sequence[str], size: int, added: int = 0) -> str:
    """A name for a run, such as `corpus-64k`, `mix-1000` or, for an extension, `corpus+8000`."""
    source = sources[0]
    parts = [part for part in re.split(r"[/\\]", source) if re.fullmatch(r"[^*?\[]*\w.*", part)]
    stem = "stdin" if source == "-" else (parts or ["run"])[-1].lstrip(".").split(".")[0]
    stem = "mix" if len(sources) > 1 else stem[:40]
    if added:
        return f"{stem}+{added}"
    return f"{stem}-{size}" if size % 1024 else f"{stem}-{size // 1024}k"


class RunFolder(NamedTuple):
    """The folder that is reserved for a new run."""

    path: Path
    staged: Staged | None
    """Holds the run's files until all are written. None if the run is not to be saved."""


@contextmanager
def new_run(request: RunRequest, context: Context, reads: Reads = ()) -> Iterator[RunFolder]:
    """Reserve the run's folder. Its files appear when the block ends without an error."""
    if not request.save:
        yield RunFolder(request.run_path, None)
        return
    chosen = request.chosen_path
    force = request.force and chosen is not None
    with ExitStack() as held:
        for path in [chosen] if chosen else folders.free_run_paths(request.default_name):
            try:
                staged = held.enter_context(folders.writing_run(path, context, force, reads))
                break
            except (BusyError, AlreadyExistsError):  # another training is using this name
                if chosen:
                    raise
        yield RunFolder(path, staged)


def save_run(
    vocabulary: Vocabulary,
    recipe: Recipe | PruningRecipe,
    counts: Counts,
    folder: RunFolder,
    threads: int,
    context: Context,
    *,
    first_merge_id: int,
    frequencies: Sequence[int] = (),
    shares: Sequence[float] = (),
    pruning: PruningReport | None = None,
    balance: BalanceReport | None = None,
) -> Run:
    """Make the `Run` that records how the tokenizer was made, and write its files if it is saved.

    `shares` are needed only where they are not the recipe's own, as with `--temperature`.
    """
    if folder.staged:
        context.enter("saving")
        from toktui.engine.formats import native

        folder.staged.write(folder.path / TOKENIZER_FILE, native.dumps(vocabulary))
    context.memory.on_excess = None  # the work is done, and failing now would only lose it
    run = Run(
        path=folder.path,
        created=datetime.now().astimezone(),
        recipe=with_absolute_paths(recipe),
        pruning=pruning,
        balance=balance,
        source_times=times_fingerprint(each.corpus for each in counts.inputs),
        vocab_size=vocabulary.size,
        first_merge_id=first_merge_id,
        frequencies=tuple(frequencies),
        sources=counts.source_reports(counts.weights(shares or recipe.shares)),
        held_out=HeldOut.of([each.corpus for each in counts.inputs]),
        distinct_words=counts.distinct_words,
        threads=usable_threads(threads),
        seconds={phase: round(spent, 4) for phase, spent in context.seconds_by_phase().items()},
        peak_memory=context.memory.true_peak(),
        memory_limit=context.memory.limit,
        memory_curve=context.memory.curve,
        warnings=tuple(each.text for each in context.notices if each.level == "warning"),
        remedies={each.text: dict(each.remedy) for each in context.notices if each.remedy},
    ).keep_in_memory(vocabulary, counts.seen)
    if folder.staged:
        folder.staged.write(folder.path / SEEN_FILE, run.seen_file())
        folder.staged.write(folder.path / RUN_FILE, dump_run(run))
    return run
