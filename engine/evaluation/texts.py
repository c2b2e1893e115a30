"""The texts that an evaluation measures, and which of the tokenizers have seen each."""

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import PurePath

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, explain_os_error
from toktui.engine.base.files import user_path
from toktui.engine.base.lfs import refuse_lfs_pointer
from toktui.engine.base.units import format_bytes
from toktui.engine.evaluation.bootstrap import blocks_of
from toktui.engine.evaluation.request import EvaluateRequest
from toktui.engine.evaluation.results import RowKind
from toktui.engine.evaluation.samples import samples
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import Run
from toktui.engine.runs.screening import Records, Screened, screen, screen_texts
from toktui.engine.sources import Corpus, Limits, ReadOptions, is_own_stream, resolve

# nanochat scores the first row group of a shard, joined with newlines.
_RUN_LIMITS = Limits(max_docs=1024, sample_mb=8)
_MOST_SOURCES = 8
"""More sources than this get one row, unless they are a mixture: a shell has expanded a glob."""
_NOTABLE_ERROR_RATE = 0.01
_BEGINNING_CHARS = 1000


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

    @cached_property
    def bytes(self) -> int:
        return len(self.content.encode())

    def repeats(self, other: "Text") -> bool:
        """Whether both texts are the start of one source. One may be longer than the other."""
        shorter, longer = sorted((self.content, other.content), key=len)
        return self.kind == other.kind and longer.startswith(shorter)


def gather_texts(
    request: EvaluateRequest, tokenizers: Mapping[str, Loaded], context: Context
) -> list[Text]:
    """Read the built-in samples, the runs' own texts and the user's, each with a unique name."""
    records = {name: each.seen for name, each in tokenizers.items()}
    for name, record in records.items():
        if (rate := record.documents.error_rate()) >= _NOTABLE_ERROR_RATE:
            context.note(
                f"{name} has read so much that its record takes about {rate:.0%} of new "
                "documents for seen ones."
            )
    built_in = [
        Text(name, "sample", content, seen_by=screen_texts([content], records).seen_by)
        for name, content in samples().items()
    ]
    users: list[Text] = []
    for name in dict.fromkeys(request.file):
        _add(file_text(name, records, context), users, built_in)
    for source in dict.fromkeys(request.data):
        limits = Limits(sample_mb=request.sample_mb)
        _add(data_text(source, request.reading, limits, records, context), users, built_in)
    runs = {name: each.run for name, each in tokenizers.items() if each.run}
    by_run = {name: RunTexts(run, context, records).read() for name, run in runs.items()}
    of_runs: list[Text] = []
    for text in (text for own in by_run.values() for text in own):
        if not any(map(text.repeats, of_runs)):  # runs that share a source share its rows
            _add(text, of_runs, built_in + users)
    texts = built_in + of_runs + users
    for name, own in by_run.items():
        if not records[name].is_complete:
            texts = [_marked_if_in_training(text, name, own) for text in texts]
    return texts


def unique_name(name: str, taken: Container[str]) -> str:
    """The first of `name`, `name-2`, `name-3` and so on that is not taken."""
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(each for each in names if each not in taken)


def _add(text: Text, texts: list[Text], others: list[Text]) -> None:
    """Append `text` to `texts`, under a name that neither they nor `others` have."""
    taken = {each.name for each in texts + others}
    texts.append(replace(text, name=unique_name(text.name, taken)))


def _marked_if_in_training(text: Text, run: str, run_texts: list[Text]) -> Text:
    """Mark a text as seen by a run that kept no record, if it begins in the run's training text."""
    beginning = text.content[:_BEGINNING_CHARS]
    rows = (each.content for each in run_texts if each.kind == "training")
    if run in text.seen_by or not any(beginning in row for row in rows):
        return text
    return replace(text, seen_by=(*text.seen_by, run))


def file_text(name: str, records: Records, context: Context) -> Text:
    """Read a file to the byte. Nothing is dropped, so one seen document marks the whole file."""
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
    """Name the tokenizers that have seen part of a file, read as their training read its text."""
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
    """Read the held-out part of a source if it has one, or else the source itself."""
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
        """`records` says what each tokenizer to be scored has seen. By default, the run alone."""
        self._run, self._context, self._muted = run, context, context.muted()
        self._records = records or {run.name: run.seen}

    def read(self, *, training: bool = True) -> list[Text]:
        """Read the run's held-out texts, and with `training` its training texts too."""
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
        """The real paths of the --validation files, which training left out of its sources."""
        with suppress(ToktuiError):  # the row of the validation text gives the note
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
    """Drop the seen documents, unless this is a row of training text or none would be left."""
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
