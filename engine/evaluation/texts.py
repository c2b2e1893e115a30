"""The texts that an evaluation measures, and which of the tokenizers have seen each."""

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, count
from pathlib import PurePath

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, explain_os_error
from toktui.engine.base.files import user_path
from toktui.engine.base.lfs import refuse_lfs_pointer
from toktui.engine.base.units import format_bytes, listed
from toktui.engine.evaluation.bootstrap import blocks_of
from toktui.engine.evaluation.request import EvaluateRequest, TextOptions
from toktui.engine.evaluation.results import RowKind
from toktui.engine.evaluation.samples import passages, samples
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.parallel import ParallelText
from toktui.engine.runs.run import Run, RunSummary
from toktui.engine.runs.screening import Records, Screened, note_if_too_short, screen, screen_texts
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Corpus, Limits, is_own_stream, read_texts, resolve

# nanochat scores the first row group of a shard, joined with newlines.
_RUN_LIMITS = Limits(max_docs=1024, sample_mb=8)
_MOST_SOURCES = 8
"""More sources than this get one row, unless they are a mixture: a shell has expanded a glob."""
_NOTABLE_ERROR_RATE = 0.01
_BEGINNING_CHARS = 1000
_PEEK_BYTES = 1000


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
    lines: Sequence[str] = field(default=(), repr=False)
    """The lines of a parallel text, which are encoded one by one so that line ends do not count."""
    runs: tuple[str, ...] = ()
    """The tokenizers whose training text or held-out text this is."""

    @cached_property
    def bytes(self) -> int:
        return sum(len(each.encode()) for each in self.lines or [self.content])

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
        for name, corpus in data_corpora(source, request, request.sample_mb, context):
            _add(_data_text(name, corpus, limits, records, context), users, built_in)
    runs = {name: each.run for name, each in tokenizers.items() if each.run}
    by_run = {name: RunTexts(run, context, records).read() for name, run in runs.items()}
    of_runs: list[Text] = []
    for text in (text for own in by_run.values() for text in own):
        if not any(map(text.repeats, of_runs)):  # runs that share a source share its rows
            runs_of = (name for name, own in by_run.items() if any(map(text.repeats, own)))
            _add(replace(text, runs=tuple(runs_of)), of_runs, built_in + users)
    texts = built_in + of_runs + users
    for name, own in by_run.items():
        if not records[name].is_complete:
            texts = [_marked_if_in_training(text, name, own) for text in texts]
    return texts


def language_texts(parallel: ParallelText | None, tokenizers: Mapping[str, Loaded]) -> list[Text]:
    """A text for each language: of the parallel text if there is one, and else a short passage."""
    if parallel is None:
        return [Text(name, "language", passage) for name, passage in passages().items()]
    records = {name: each.seen for name, each in tokenizers.items()}
    texts = []
    for name, lines in parallel.lines.items():
        seen_by = screen_texts([parallel.as_stored(name), *lines], records).seen_by
        texts.append(Text(name, "language", "\n".join(lines), seen_by=seen_by, lines=lines))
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
    if not seen_by:
        note_if_too_short(name, [content], records, context)
    return Text(name, "file", content, seen_by=tuple(each for each in records if each in seen_by))


def _who_has_read(file: str, records: Records, context: Context) -> set[str]:
    """Name the tokenizers that have seen part of a file, read as their training read its text."""
    names: set[str] = set()
    for options in {options for record in records.values() for options in record.readings}:
        # An error means that training cannot have read the file with these options.
        with suppress(ToktuiError):
            corpus = resolve([file], options, context.muted(), hold_out=False)
            names.update(screen(corpus, records, context.muted()).seen_by)
        context.check()
    return names


def data_corpora(
    source: str, options: TextOptions, sample_mb: float, context: Context
) -> list[tuple[str, Corpus]]:
    """The texts of one `--data`, with their names: each file, or its held-out part, or itself."""
    limits, hold_out = Limits(sample_mb=sample_mb), not options.each_file
    corpus = resolve([source], options.reading, context, limits=limits, hold_out=hold_out)
    if corpus.held_out:
        context.note(f"Scoring the held-out part of {source}.")
    if not (options.each_file and corpus.files[1:]):
        return [(source, corpus.held_out or corpus)]
    alone = [replace(corpus, files=(file,), names=()) for file in corpus.files]
    # A folder may hold pictures and empty files too, which reading it whole would pass over.
    is_text = [any(read_texts(each, context.muted(), max_bytes=_PEEK_BYTES)) for each in alone]
    if others := [each.name for each, flag in zip(alone, is_text, strict=True) if not flag]:
        context.note(f"Found no text in {listed(others)}.")
    return [(each.name, each) for each in compress(alone, is_text)] or [(source, corpus)]


def _data_text(
    name: str, corpus: Corpus, limits: Limits, records: Records, context: Context
) -> Text:
    found = screen_text(corpus, records, context, limits)
    if found.is_cut:
        amount = format_bytes(limits.max_bytes)
        context.note(f"Scoring the first {amount} of {name}. --sample-mb 0 takes all of it.")
    return _text(name, "data", found)


class RunTexts:
    """The start of each source that a run was trained on, and of its held-out text.

    Training has given the warnings of reading already, so they are not repeated. A source that is
    no longer there is left out, with a note.
    """

    def __init__(self, run: RunSummary, context: Context, records: Records | None = None) -> None:
        """`records` says what each tokenizer to be scored has seen. By default, the run alone."""
        self._run, self._context, self._muted = run, context, context.muted()
        self._records = records

    def read(self) -> list[Text]:
        """Read the run's training texts and its held-out texts."""
        run, texts = self._run, []
        records = self._records or {run.name: run.seen if isinstance(run, Run) else Seen()}
        for name, kind, corpus in self._corpora():
            with self._leaving_out("training" if kind == "training" else "validation"):
                found = screen_text(corpus, records, self._muted, _RUN_LIMITS)
                texts.append(_text(name, kind, found))
        return texts

    def held_out_corpora(self) -> list[tuple[str, Corpus]]:
        """List the run's held-out texts with their names, and read none of them."""
        return [(name, corpus) for name, kind, corpus in self._corpora() if kind == "held-out"]

    def _corpora(self) -> list[tuple[str, RowKind, Corpus]]:
        recipe = self._run.recipe
        apart = recipe.is_mixture or len(recipe.sources) <= _MOST_SOURCES
        groups = [(source,) for source in recipe.sources] if apart else [recipe.sources]
        found: list[tuple[str, RowKind, Corpus]] = []
        for sources in groups:
            with self._leaving_out("training"):
                corpus = self._without_validation(self._resolve(sources, not recipe.validation))
                if corpus.files or corpus.counts:
                    found.append((f"{_row_name(sources)}-train", "training", corpus))
                if corpus.held_out:
                    found.append((f"{_row_name(sources)}-val", "held-out", corpus.held_out))
        if recipe.validation:
            with self._leaving_out("validation"):
                corpus = self._resolve(recipe.validation, hold_out=False)
                found.append((f"{_row_name(recipe.validation)}-val", "held-out", corpus))
        return found

    @contextmanager
    def _leaving_out(self, part: str) -> Iterator[None]:
        """Turn a failure to read some of the run's text into a note."""
        try:
            yield
        except Cancelled:
            raise
        except ToktuiError as error:
            self._context.note(
                f"Leaving out {part} text of {self._run.name}. {error.cause} --data adds a row."
            )

    def _without_validation(self, corpus: Corpus) -> Corpus:
        if not (held_out := self._validation_files):
            return corpus
        kept = (file for file in corpus.files if os.path.realpath(file.path) not in held_out)
        return replace(corpus, files=tuple(kept))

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


def screen_text(corpus: Corpus, records: Records, context: Context, limits: Limits) -> Screened:
    """Like `screen`, but a corpus that has no text is an error."""
    if not corpus.files:
        raise ToktuiError(f"{corpus.name} holds word counts, not text.", "Give the text itself.")
    found = screen(corpus, records, context, limits)
    if corpus.is_holdout and not any(found.documents):
        cause = f"--holdout took no document from {corpus.name}."
        raise ToktuiError(cause, "Raise it, or divide the text with --text-separator.")
    if not any(found.documents):
        raise ToktuiError(f"{corpus.name} has no text.", "Check it, and --text-column.")
    return found


def _text(name: str, kind: RowKind, found: Screened) -> Text:
    """Drop the seen documents, unless this is a row of training text or none would be left."""
    if found.seen_by and kind != "training":
        found = found.without_stump()
    if kind != "training" and (unseen := found.unseen):
        dropped = len(found.documents) - len(unseen)
        return Text(name, kind, "\n".join(unseen), blocks_of(unseen), dropped=dropped)
    documents = found.documents
    return Text(name, kind, "\n".join(documents), blocks_of(documents), found.seen_by)


def _row_name(sources: Sequence[str]) -> str:
    """`prose` for /data/prose, /data/prose.jsonl.gz, /data/prose/*.txt and files in that folder."""
    source = sources[0] if len(sources) == 1 else str(PurePath(sources[0]).parent)
    wildcards = set() if os.path.lexists(source) else set("*?[")
    parts = [part for part in PurePath(source).parts if not set(part) & wildcards]
    return (parts[-1].lstrip(".").partition(".")[0] if parts else "") or "data"
