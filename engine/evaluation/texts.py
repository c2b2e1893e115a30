"""The texts that an evaluation measures, and which of the tokenizers have seen each.

A tokenizer has seen a document if it was trained on it. `records` hold, for each tokenizer, the
record of those documents that its training kept.
"""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.base.files import user_path
from toktui.engine.base.lfs import refuse_lfs_pointer
from toktui.engine.base.units import format_bytes
from toktui.engine.evaluation.bootstrap import blocks_of
from toktui.engine.evaluation.request import EvaluateRequest
from toktui.engine.evaluation.results import RowKind
from toktui.engine.evaluation.samples import passages, samples
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.parallel import ParallelText
from toktui.engine.runs.run import Run, RunSummary
from toktui.engine.runs.scored_text import (
    RunSources,
    ScoredText,
    data_corpora,
    read_to_score,
    require_text,
)
from toktui.engine.runs.screening import Records, note_if_too_short, screen, screen_texts
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Corpus, Limits, resolve

# nanochat scores the first row group of a shard, joined with newlines.
_RUN_LIMITS = Limits(max_docs=1024, sample_mb=8)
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
        corpora = data_corpora(
            source, request.reading, request.sample_mb, context, each_file=request.each_file
        )
        for name, corpus in corpora:
            _add(_data_text(name, corpus, limits, records, context), users, built_in)
    runs = {name: each.run for name, each in tokenizers.items() if each.run}
    by_run = {name: run_texts(run, context, records) for name, run in runs.items()}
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
    """Return a text for each language of `parallel`, or without it the built-in passages."""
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


def _marked_if_in_training(text: Text, run: str, own: list[Text]) -> Text:
    """Mark a text as seen by `run` if its beginning occurs in the run's training text.

    This is for a run that did not record which documents it read.
    """
    beginning = text.content[:_BEGINNING_CHARS]
    rows = (each.content for each in own if each.kind == "training")
    if run in text.seen_by or not any(beginning in row for row in rows):
        return text
    return replace(text, seen_by=(*text.seen_by, run))


def file_text(name: str, records: Records, context: Context) -> Text:
    """Read a file whole and unchanged, as one text.

    No document is dropped, so a tokenizer that has seen any part counts as having seen the file.
    """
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
    """Return the names of the tokenizers that have seen some of the file's documents.

    The file is divided into documents with each set of reading options that their trainings used.
    """
    names: set[str] = set()
    for options in {options for record in records.values() for options in record.readings}:
        # An error means that training cannot have read the file with these options.
        with suppress(ToktuiError):
            corpus = resolve([file], options, context.muted(), hold_out=False)
            names.update(screen(corpus, records, context.muted()).seen_by)
        context.check()
    return names


def _data_text(
    name: str, corpus: Corpus, limits: Limits, records: Records, context: Context
) -> Text:
    found = require_text(read_to_score(corpus, records, context, limits), corpus)
    if found.is_cut:
        amount = format_bytes(limits.max_bytes)
        context.note(f"Scoring the first {amount} of {name}. --sample-mb 0 takes all of it.")
    return _text(name, "data", found)


def run_texts(run: RunSummary, context: Context, records: Records | None = None) -> list[Text]:
    """Read the start of each source that a run was trained on, and of its held-out text.

    `records` says what each tokenizer to be scored has seen; the default is this run's record
    alone. Warnings about the files are not given, since the training gave them already.
    """
    records = records or {run.name: run.seen if isinstance(run, Run) else Seen()}
    sources, texts = RunSources(run, context), []
    for name, use, corpus in sources.corpora():
        is_training = use == "training"
        with sources.leaving_out("training" if is_training else "validation"):
            found = read_to_score(
                corpus, records, context.muted(), _RUN_LIMITS, keep_seen=is_training
            )
            texts.append(_text(name, use, require_text(found, corpus)))
    return texts


def _text(name: str, kind: RowKind, found: ScoredText) -> Text:
    content, blocks = "\n".join(found.documents), blocks_of(found.documents)
    return Text(name, kind, content, blocks, found.seen_by, found.dropped)
