"""Choosing the text that tokenizers are scored on: which corpora, and which of their documents.

`eval`, `compare`, `tune`, `audit` and the app's mixtures all read held-out text with
`read_to_score`. Where the sources have none, `tune` sets some aside itself.

Held-out text is text that was kept out of training. A tokenizer has seen a document if it was
trained on it, and `Records` holds each tokenizer's hashes of such text.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import PurePath
from typing import Literal

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.units import listed
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.runs.run import RunSummary
from toktui.engine.runs.screening import Records, screen
from toktui.engine.sources import Corpus, Limits, is_own_stream, read_texts, resolve

Use = Literal["training", "held-out"]

_MOST_SOURCES = 8
"""With more sources than this, as from a shell's glob, they share one row of the results.

Sources that were given separate weights always have a row each.
"""
_PEEK_BYTES = 1000


@dataclass(frozen=True)
class ScoredText:
    """The documents to score on, and whether any tokenizer was trained on them."""

    documents: Sequence[str] = field(repr=False)
    dropped: int = 0
    """How many documents were left out, because a tokenizer had seen them."""
    seen_by: tuple[str, ...] = ()
    """The tokenizers that have seen some of `documents`. It is empty if the text is unseen."""
    is_cut: bool = False
    """Whether a limit ended the reading."""

    @property
    def is_unseen(self) -> bool:
        """Whether there is any text, and no tokenizer has seen it."""
        return not self.seen_by and any(map(str.strip, self.documents))


def read_to_score(
    corpus: Corpus, records: Records, context: Context, limits: Limits, *, keep_seen: bool = False
) -> ScoredText:
    """Read as much of a corpus as `limits` allow, without the documents that are in `records`.

    Those documents are kept with `keep_seen`, or if no others would be left. The result's `seen_by`
    then names the tokenizers that have seen them.
    """
    found = screen(corpus, records, context, limits)
    # Drop a last document that the limit cut too short to recognise. Keep it if the records show
    # that all the text is unseen, so that the figures equal nanochat's.
    if not keep_seen and (found.seen_by or not records):
        found = found.without_stump()
    if not keep_seen and (unseen := found.unseen):
        return ScoredText(unseen, len(found.documents) - len(unseen), is_cut=found.is_cut)
    return ScoredText(found.documents, seen_by=found.seen_by, is_cut=found.is_cut)


def require_text(found: ScoredText, corpus: Corpus) -> ScoredText:
    """Return what was read of `corpus`, or raise the reason why that is nothing."""
    if any(found.documents):
        return found
    if not corpus.files:
        raise ToktuiError(f"{corpus.name} holds word counts, not text.", "Give the text itself.")
    if corpus.is_holdout:
        cause = f"--holdout took no document from {corpus.name}."
        raise ToktuiError(cause, "Raise it, or divide the text with --text-separator.")
    raise ToktuiError(f"{corpus.name} has no text.", "Check it, and --text-column.")


def data_corpora(
    source: str, reading: ReadOptions, sample_mb: float, context: Context, *, each_file: bool
) -> list[tuple[str, Corpus]]:
    """The corpora to score for one `--data` source, each with its name.

    With `each_file`, every file is a text. Otherwise the one text is the source's held-out part if
    it has one, or else the whole source.
    """
    limits, hold_out = Limits(sample_mb=sample_mb), not each_file
    corpus = resolve([source], reading, context, limits=limits, hold_out=hold_out)
    if corpus.held_out:
        context.note(f"Scoring the held-out part of {source}.")
    if not (each_file and corpus.files[1:]):
        return [(source, corpus.held_out or corpus)]
    alone = [replace(corpus, files=(file,), names=()) for file in corpus.files]
    # A folder may hold pictures and empty files too, which reading it whole would pass over.
    is_text = [any(read_texts(each, context.muted(), max_bytes=_PEEK_BYTES)) for each in alone]
    if others := [each.name for each, flag in zip(alone, is_text, strict=True) if not flag]:
        context.note(f"Found no text in {listed(others)}.")
    return [(each.name, each) for each in compress(alone, is_text)] or [(source, corpus)]


class RunSources:
    """Finds again the text that a run was trained on, and the text that it held out.

    A source that is no longer there is left out, with a note.
    """

    def __init__(self, run: RunSummary, context: Context) -> None:
        self._run, self._context, self._muted = run, context, context.muted()

    def corpora(self) -> list[tuple[str, Use, Corpus]]:
        """Each corpus with its name and use. No text is read."""
        recipe = self._run.recipe
        apart = recipe.is_mixture or len(recipe.sources) <= _MOST_SOURCES
        groups = [(source,) for source in recipe.sources] if apart else [recipe.sources]
        found: list[tuple[str, Use, Corpus]] = []
        for sources in groups:
            with self.leaving_out("training"):
                corpus = self._without_validation(self._resolve(sources, not recipe.validation))
                if corpus.files or corpus.counts:
                    found.append((f"{_row_name(sources)}-train", "training", corpus))
                if corpus.held_out:
                    found.append((f"{_row_name(sources)}-val", "held-out", corpus.held_out))
        if recipe.validation:
            with self.leaving_out("validation"):
                corpus = self._resolve(recipe.validation, hold_out=False)
                found.append((f"{_row_name(recipe.validation)}-val", "held-out", corpus))
        return found

    @contextmanager
    def leaving_out(self, part: str) -> Iterator[None]:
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


def _row_name(sources: Sequence[str]) -> str:
    """`prose` for /data/prose, /data/prose.jsonl.gz, /data/prose/*.txt and files in that folder."""
    source = sources[0] if len(sources) == 1 else str(PurePath(sources[0]).parent)
    wildcards = set() if os.path.lexists(source) else set("*?[")
    parts = [part for part in PurePath(source).parts if not set(part) & wildcards]
    return (parts[-1].lstrip(".").partition(".")[0] if parts else "") or "data"
