"""Measures a tokenizer on the texts of a comparison, and caches the scores on disk."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.files import home, write_file
from toktui.engine.base.records import StoredFormat
from toktui.engine.comparing.findings import TokenUses, find_all, marked_letters
from toktui.engine.comparing.texts import SharedText
from toktui.engine.runs.parallel import ParallelText
from toktui.engine.runs.scoring import Score, Scorer
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_SCORED_ONE_IN = 5
"""The bigram model scores the last of every five documents, and is fitted on the others."""
_EXCERPT_LINES = 50
_MOST_KEPT = 2000


@dataclass(frozen=True)
class TextCount:
    tokens: int | None
    """The number of tokens. None if the text cannot be encoded, or much of it becomes `[UNK]`."""
    by_block: tuple[int, ...] = ()
    is_lossy: bool = False


@dataclass(frozen=True)
class Measured:
    """One tokenizer's scores on the compared texts, as they are cached."""

    counts: tuple[TextCount, ...]
    """The count for each of the texts, in their order."""
    bigram_bpb: float | None
    languages: dict[str, int | None]
    findings: tuple[str, ...]


_FORMAT = StoredFormat(record=Measured, version=2, remedy="Delete it.")


class Bench:
    """Measures tokenizers on the same texts, from any number of threads."""

    def __init__(
        self, texts: Sequence[SharedText], parallel: ParallelText | None, context: Context
    ) -> None:
        self._texts, self._parallel, self._context = texts, parallel, context
        languages = dict(parallel.lines) if parallel else {}
        excerpts = {name: "\n".join(lines[:_EXCERPT_LINES]) for name, lines in languages.items()}
        excerpts = {text.name: text.excerpt for text in texts} | excerpts
        self._marked = {name: marked_letters(text) for name, text in excerpts.items()}
        self._sizes = {name: len("".join(lines).encode()) for name, lines in languages.items()}
        self.bytes = sum(text.bytes for text in texts) + sum(self._sizes.values())
        """How many bytes of text each tokenizer has to encode."""
        self._digest = hashlib.sha256(f"{_core.__version__} {_FORMAT.version}".encode())
        for each in (*((text.name, text.digest) for text in texts), *languages.items()):
            self._digest.update(json.dumps(each).encode())

    def measure(self, vocabulary: Vocabulary, advance: Callable[[int], None]) -> Measured:
        """Return a tokenizer's scores, from the cache if they are there.

        `advance` is called with each further number of bytes that is done.
        """
        path = self._kept_at(vocabulary)
        with suppress(ToktuiError):
            kept = _FORMAT.read(path)
            advance(self.bytes)
            return kept
        measured = self._measure(vocabulary, advance)
        with suppress(ToktuiError):  # the comparison works even if the cache is not writable
            write_file(path, _FORMAT.dumps(measured), force=True)
        return measured

    def _kept_at(self, vocabulary: Vocabulary) -> Path:
        digest = self._digest.copy()
        digest.update(f"{vocabulary.digest} {vocabulary.size}".encode())
        return _kept_folder() / f"{digest.hexdigest()}.json"

    def _measure(self, vocabulary: Vocabulary, advance: Callable[[int], None]) -> Measured:
        scorer = Scorer(vocabulary, self._context.stop)
        model = _BigramModel(vocabulary.size)
        # A tokenizer that tiktoken could run always decodes to its text, so it is not checked.
        may_lose = not vocabulary.is_plain
        counts = tuple(_count(text, scorer, model, may_lose, advance) for text in self._texts)
        is_complete = all(count.tokens is not None for count in counts)
        chars = sum(batch.chars for text in self._texts for batch in text.batches)
        evidence = TokenUses(vocabulary, model.pairs.uses(), chars, self._marked)
        languages: dict[str, int | None] = {}
        for language, size in self._sizes.items():
            assert self._parallel
            languages |= self._parallel.only([language]).costs(scorer).tokens
            advance(size)
        return Measured(
            counts=counts,
            bigram_bpb=model.bits_per_byte() if is_complete else None,
            languages=languages,
            findings=find_all(evidence),
        )


def forget_old_scores() -> None:
    with suppress(OSError):  # another comparison may be doing the same
        kept = sorted(_kept_folder().glob("*.json"), key=lambda path: path.stat().st_mtime)
        for path in kept[:-_MOST_KEPT]:
            path.unlink()


def _kept_folder() -> Path:
    return home() / "scores"


class _BigramModel:
    def __init__(self, vocab_size: int) -> None:
        self.pairs = _core.Bigrams(vocab_size)
        self._scored_bytes = 0

    def add(self, batch: _core.Batch, first: int, ids: bytes, lengths: Sequence[int]) -> None:
        """Add an encoded batch. `first` is the number of its first document within the text."""
        is_scored = [(first + at + 1) % _SCORED_ONE_IN == 0 for at in range(len(batch))]
        self.pairs.add(ids, lengths, is_scored)
        scored = [at for at, flag in enumerate(is_scored) if flag]
        self._scored_bytes += batch.select(scored).text_bytes

    def bits_per_byte(self) -> float | None:
        return self.pairs.bits() / self._scored_bytes if self._scored_bytes else None


def _count(
    text: SharedText,
    scorer: Scorer,
    model: _BigramModel,
    may_lose: bool,
    advance: Callable[[int], None],
) -> TextCount:
    lengths: list[int] = []
    is_lossy, unknown, placeholders = False, 0, 0
    fits_documents = text.documents >= _SCORED_ONE_IN  # else none of them would be scored
    try:
        for batch in text.batches:
            is_checked = may_lose and not is_lossy
            score = scorer.score(batch, check_decoding=is_checked, keep_ids=fits_documents)
            unknown, placeholders = unknown + score.unknown, placeholders + score.placeholders
            if fits_documents:
                model.add(batch, len(lengths), score.ids, score.lengths)
            lengths += score.lengths
            is_lossy |= bool(score.is_lossy)
            advance(batch.text_bytes)
        drawn: Sequence[int] = lengths
        if text.passages:
            score = scorer.score(text.passages, keep_ids=not fits_documents)
            drawn = score.lengths
            if not fits_documents:
                model.add(text.passages, 0, score.ids, drawn)
    except _core.TextError:
        return TextCount(None)
    whole = Score(text.bytes, lengths, unknown, placeholders=placeholders)
    if not (whole.is_comparable and whole.tokens):
        return TextCount(None)
    return TextCount(whole.tokens, tuple(text.block_sums(drawn)), is_lossy)
