"""The texts that an evaluation measures, besides the built-in ones."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, explain_os_error
from toktui.engine.base.files import user_path
from toktui.engine.base.lfs import refuse_lfs_pointer
from toktui.engine.base.units import format_bytes
from toktui.engine.evaluation.bootstrap import blocks_of
from toktui.engine.evaluation.results import RowKind
from toktui.engine.runs.run import Run
from toktui.engine.runs.screening import Records, Screened, screen, screen_texts
from toktui.engine.sources import Corpus, Limits, ReadOptions, is_own_stream, resolve

# nanochat scores the first row group of a shard, joined with newlines.
_RUN_LIMITS = Limits(max_docs=1024, sample_mb=8)
_MOST_SOURCES = 8
"""More than these, outside a mixture, are one corpus that a shell's glob has spelled out."""


@dataclass(frozen=True)
class Text:
    name: str
    kind: RowKind
    content: str = field(repr=False)
    blocks: tuple[str, ...] = field(default=(), repr=False)
    """The content in the pieces that the bootstrap draws, if it has many documents."""
    seen_by: tuple[str, ...] = ()
    """The tokenizers that have seen some of the content."""
    dropped: int = 0
    """How many documents were left out of the content, because a tokenizer had seen them."""

    def repeats(self, other: "Text") -> bool:
        """Whether the two are readings of one source, though one may go further."""
        shorter, longer = sorted((self.content, other.content), key=len)
        return self.kind == other.kind and longer.startswith(shorter)


def sample_text(name: str, content: str, records: Records) -> Text:
    return Text(name, "sample", content, seen_by=screen_texts([content], records).seen_by)


def file_text(name: str, records: Records, context: Context) -> Text:
    """A file as it is, to the byte. So nothing is dropped, and a seen document marks all of it."""
    path = user_path(name)
    try:
        if path.is_dir():
            raise ToktuiError(f"{name} is a folder.", "Give it as --data.")
        data = path.read_bytes()
    except OSError as error:
        raise explain_os_error(error, "read", name) from error
    refuse_lfs_pointer(name, data)
    if not data:
        raise ToktuiError(f"{name} is empty.", "Give a file with text in it.")
    try:
        content = data.decode()
    except UnicodeDecodeError as error:
        if b"\0" in data:
            remedy = "Give Parquet, UTF-16 and compressed files as --data."
            raise ToktuiError(f"{name} is not UTF-8 text.", remedy) from None
        context.warn(
            f"{name} has invalid UTF-8, first at byte {error.start:,}. It counts as U+FFFD."
        )
        content = data.decode(errors="replace")
    seen_by = set(screen_texts([content], records).seen_by)
    if path.is_file() and any(record.readings for record in records.values()):
        seen_by |= _who_has_read(str(path.absolute()), records, context)
    return Text(name, "file", content, seen_by=tuple(each for each in records if each in seen_by))


def _who_has_read(file: str, records: Records, context: Context) -> set[str]:
    """The tokenizers that have seen any document that their own options make of a file."""
    names: set[str] = set()
    for options in {options for record in records.values() for options in record.readings}:
        with suppress(ToktuiError):  # so it was not read with these options
            corpus = resolve([file], options, context.muted(), hold_out=False)
            names.update(screen(corpus, records, context.muted()).seen_by)
        context.check()
    return names


def data_text(
    source: str, options: ReadOptions, limits: Limits, records: Records, context: Context
) -> Text:
    """A source's held-out part if it has one, or else the source."""
    corpus = resolve([source], options, context, limits=limits)
    if corpus.held_out:
        context.note(f"Scoring the held-out part of {source}.")
    found = _screen(corpus.held_out or corpus, records, context, limits)
    if found.is_cut:
        amount = format_bytes(limits.max_bytes)
        context.note(f"Scoring the first {amount} of {source}. --sample-mb 0 takes all of it.")
    return _text(source, "data", found)


class RunTexts:
    """The start of each source that a run was trained on, and of its held-out text.

    Training has given the warnings of reading already, so they are not repeated. A source that is
    no longer there is left out, with a note.
    """

    def __init__(self, run: Run, context: Context, records: Records | None = None) -> None:
        """`records` are those of all the tokenizers to be scored. By default, the run's alone."""
        self._run, self._context, self._muted = run, context, context.muted()
        self._records = records or {run.name: run.seen}

    def read(self, *, training: bool = True) -> list[Text]:
        """Without `training`, only the held-out texts."""
        recipe = self._run.recipe
        apart = recipe.mix or len(recipe.sources) <= _MOST_SOURCES
        groups = [(source,) for source in recipe.sources] if apart else [recipe.sources]
        texts = [
            text
            for group in groups
            for text in self._texts(group, is_training=True, with_training=training)
        ]
        if recipe.validation:
            texts += self._texts(recipe.validation, is_training=False, with_training=False)
        return texts

    def _texts(
        self, sources: Sequence[str], *, is_training: bool, with_training: bool
    ) -> Iterator[Text]:
        name = _short_name(sources[0] if len(sources) == 1 else str(PurePath(sources[0]).parent))
        try:
            corpus = self._resolve(sources, is_training and not self._run.recipe.validation)
            if is_training and self._validation_files and corpus.files:
                kept = (
                    f
                    for f in corpus.files
                    if os.path.realpath(f.path) not in self._validation_files
                )
                corpus = replace(corpus, files=tuple(kept))
                if not corpus.files:
                    return
            if with_training:
                yield self._read(f"{name}-train", "training", corpus)
            if held_out := corpus.held_out if is_training else corpus:
                yield self._read(f"{name}-val", "held-out", held_out)
        except Cancelled:
            raise
        except ToktuiError as error:
            part = "training" if is_training else "validation"
            self._context.note(
                f"Leaving out {part} text of {self._run.name}. {error.cause} --data adds a row."
            )

    @cached_property
    def _validation_files(self) -> set[str]:
        """Their real paths. Training left out those that lie among the sources."""
        with suppress(ToktuiError):  # their own row has the note
            corpus = self._resolve(self._run.recipe.validation, hold_out=False)
            return {os.path.realpath(file.path) for file in corpus.files}
        return set()

    def _resolve(self, sources: Sequence[str], hold_out: bool) -> Corpus:
        if any(map(is_own_stream, sources)):
            raise ToktuiError("It came from standard input or a pipe, or from Python.")
        options, share = self._run.recipe.reading, self._run.recipe.holdout
        corpus = resolve(
            sources, options, self._muted, hold_out=hold_out, holdout=share, download=False
        )
        if not corpus.rereadable:
            raise ToktuiError(f"{corpus.name} is a pipe.")
        return corpus

    def _read(self, name: str, kind: RowKind, corpus: Corpus) -> Text:
        return _text(name, kind, _screen(corpus, self._records, self._muted, _RUN_LIMITS))


def _screen(corpus: Corpus, records: Records, context: Context, limits: Limits) -> Screened:
    if not corpus.files:
        raise ToktuiError(f"{corpus.name} holds word counts, not text.", "Give the text itself.")
    found = screen(corpus, records, context, limits)
    if not any(found.documents):
        raise ToktuiError(f"{corpus.name} has no text.", "Check it, and --text-column.")
    return found


def _text(name: str, kind: RowKind, found: Screened) -> Text:
    """Seen documents are dropped, unless they are what the row is for, or all that it has."""
    if kind != "training" and (unseen := found.unseen):
        dropped = len(found.documents) - len(unseen)
        return Text(name, kind, "\n".join(unseen), blocks_of(unseen), dropped=dropped)
    documents = found.documents
    return Text(name, kind, "\n".join(documents), blocks_of(documents), found.seen_by)


def _short_name(source: str) -> str:
    """`prose` for /data/prose, /data/prose.jsonl.gz and /data/prose/*.txt."""
    wildcards = set() if os.path.lexists(source) else set("*?[")
    parts = [part for part in PurePath(source).parts if not set(part) & wildcards]
    return (parts[-1].lstrip(".").partition(".")[0] if parts else "") or "data"
