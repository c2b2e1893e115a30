"""The evaluation of several tokenizers on the same texts."""

import os
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path

from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.files import user_path
from toktui.engine.base.jobs import Job
from toktui.engine.base.network import in_background, wait_for
from toktui.engine.base.progress import Progress
from toktui.engine.base.shell import quote
from toktui.engine.evaluation import bootstrap, samples
from toktui.engine.evaluation.measuring import Meter, gini
from toktui.engine.evaluation.results import Column, Row
from toktui.engine.evaluation.tables import Evaluation
from toktui.engine.evaluation.texts import RunTexts, Text, data_text, file_text, sample_text
from toktui.engine.formats import detection
from toktui.engine.formats.loader import Candidate
from toktui.engine.hub import baselines
from toktui.engine.runs.folders import LATEST
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.screening import Records
from toktui.engine.sources import Limits, ReadOptions, preview

DEFAULT_BASELINES = ("gpt2", "gpt4")
DEFAULT_SAMPLE_MB = 20.0
_NOTABLE_ERROR_RATE = 0.01
_BEGINNING_CHARS = 1000

Tokenizer = str | os.PathLike[str] | Loaded


class EvaluationJob(Job[Evaluation]):
    """`reading` and `sample_mb` apply to `data`; `pattern` is for formats that store none.

    A tokenizer that does not load is a failure. With `skip_missing`, a baseline costs only a
    warning, which suits baselines that the user did not name.
    """

    title = "Evaluating"

    def __init__(
        self,
        tokenizers: Sequence[Tokenizer] = (LATEST,),
        against: Sequence[Tokenizer] = DEFAULT_BASELINES,
        files: Sequence[str] = (),
        data: Sequence[str] = (),
        offline: bool = False,
        *,
        reading: ReadOptions | None = None,
        sample_mb: float = DEFAULT_SAMPLE_MB,
        pattern: str | None = None,
        skip_missing: bool = False,
    ) -> None:
        super().__init__(offline=offline)
        self._tokenizers: dict[str, str | Loaded] = {}
        self._subjects = _distinct(map(self._name, tokenizers or [LATEST]))
        named_baselines = _distinct(map(self._name, against))
        self._baselines = [name for name in named_baselines if name not in self._subjects]
        self._files = _distinct(files)
        self._data = _distinct(data)
        self._reading = reading or ReadOptions()
        self._limits = Limits(sample_mb=sample_mb)
        self._pattern = pattern
        self._missing: dict[str, str] = {}
        self._skip_missing = skip_missing
        self._done = 0
        self._total: int | None = None

    def snapshot(self) -> Progress:
        return replace(super().snapshot(), done=self._done, total=self._total)

    def _work(self) -> Evaluation:
        self.context.enter("loading")
        loaded = self._load()
        self.context.enter("reading")
        records = {name: each.seen for name, each in loaded.items()}
        self._note_crowded(records)
        own_texts = [file_text(name, records, self.context) for name in self._files]
        own_texts += (
            data_text(source, self._reading, self._limits, records, self.context)
            for source in self._data
        )
        built_in = [sample_text(name, text, records) for name, text in samples.samples().items()]
        named: list[Text] = []
        for text in own_texts:
            named.append(_uniquely_named(text, built_in + named))
        of_runs = {
            name: RunTexts(each.run, self.context, records).read()
            for name, each in loaded.items()
            if each.run
        }
        texts = built_in + _shared(of_runs.values(), taken=built_in + named) + named
        for name, own in of_runs.items():
            if not records[name].is_complete:
                texts = [_marked_if_in_training(text, name, own) for text in texts]
        passages = [Text(name, "language", text) for name, text in samples.passages().items()]
        return self._measure(loaded, records, texts, passages)

    def _note_crowded(self, records: Records) -> None:
        for name, record in records.items():
            if (rate := record.documents.error_rate()) >= _NOTABLE_ERROR_RATE:
                self.context.note(
                    f"{name} has read so much that its record takes about {rate:.0%} of new "
                    "documents for seen ones."
                )

    def _name(self, given: Tokenizer) -> str:
        """Its column's name. Two tokenizers in memory may well have one label."""
        tokenizer = given if isinstance(given, Loaded) else os.fspath(given)
        label = tokenizer.label if isinstance(tokenizer, Loaded) else tokenizer
        others = [name for name, other in self._tokenizers.items() if other != tokenizer]
        name = _unique(label, others)
        self._tokenizers[name] = tokenizer
        return name

    def _load(self) -> dict[str, Loaded]:
        """All at once, so that those that cannot be reached cost one wait between them."""
        loading = {name: in_background(partial(self._load_one, name)) for name in self._tokenizers}
        loaded: dict[str, Loaded] = {}
        for name, future in loading.items():
            try:
                loaded[name] = wait_for(future, self.context.check)
            except Cancelled:
                raise
            except ToktuiError as error:
                if not (self._skip_missing and name in self._baselines):
                    raise (self._data_file_error(name) or error) from None
                self._missing[name] = str(error) if name in str(error) else f"{name}: {error}"
                self.context.warn(self._missing[name])
        return loaded

    def _data_file_error(self, name: str) -> ToktuiError | None:
        """In `--data a.jsonl b.jsonl`, the second file stands where a tokenizer does."""
        path = user_path(name)
        with suppress(ToktuiError, OSError):
            if not path.exists():
                return None
            found = preview([name], self._reading, self.context.muted(), documents=1)
            if found.documents and (found.column or not _looks_like_tokenizer(path)):
                cause = f"{name} holds text to score, and is not a tokenizer."
                return ToktuiError(
                    cause, f"Give each source a flag of its own: --data {quote(name)}"
                )
        return None

    def _load_one(self, name: str) -> Loaded:
        tokenizer = self._tokenizers[name]
        if isinstance(tokenizer, Loaded):
            return tokenizer
        pattern = None if tokenizer in baselines.NAMES else self._pattern
        return load_tokenizer(tokenizer, pattern=pattern, context=self.context)

    def _measure(
        self, loaded: dict[str, Loaded], records: Records, texts: list[Text], passages: list[Text]
    ) -> Evaluation:
        self._total = len(loaded) * sum(len(text.content.encode()) for text in texts + passages)
        self.context.enter("encoding")
        meters = {name: Meter(each.vocabulary, self.context.stop) for name, each in loaded.items()}
        unseen = [text for text in texts if not text.seen_by]
        healthy = [text for text in unseen if text.kind != "sample"] or unseen
        rows = tuple(self._row(text, meters, for_health=text in healthy) for text in texts)
        languages = [self._row(text, meters, for_health=False) for text in passages]
        health = {
            name: replace(meter.health(), language_gini=gini([r.tokens[name] for r in languages]))
            for name, meter in meters.items()
        }
        return Evaluation(
            columns=tuple(
                Column(
                    name,
                    each.vocabulary,
                    name in self._baselines,
                    each.run.name if each.run else None,
                    "known" if records[name].is_complete else "not known",
                )
                for name, each in loaded.items()
            ),
            missing=self._missing,
            rows=rows,
            languages=tuple(_with_cost(row, languages[0]) for row in languages),
            health=health,
            health_rows=tuple(text.name for text in healthy),
            health_bytes=sum(len(text.content.encode()) for text in healthy),
        )

    def _row(self, text: Text, meters: dict[str, Meter], *, for_health: bool) -> Row:
        size = len(text.content.encode())
        counts, block_counts = {}, {}
        for name, meter in meters.items():
            self.context.check()
            counts[name] = meter.count(text.content, for_health=for_health)
            if text.blocks and counts[name].tokens and len(meters) > 1:
                block_counts[name] = meter.lengths(text.blocks)
            self._done += size
        return Row(
            name=text.name,
            kind=text.kind,
            text=text.content,
            bytes=size,
            tokens={name: each.tokens for name, each in counts.items()},
            problems={name: each.problem for name, each in counts.items() if each.problem},
            lossy=tuple(name for name, each in counts.items() if each.is_lossy),
            seen_by=text.seen_by,
            dropped=text.dropped,
            baselines=tuple(name for name in meters if name in self._baselines),
            resampled=bootstrap.resample(block_counts),
        )


def _shared(of_runs: Iterable[list[Text]], taken: list[Text]) -> list[Text]:
    """The texts of all the runs. Runs that share a source share its rows."""
    texts: list[Text] = []
    for text in chain.from_iterable(of_runs):
        if not any(map(text.repeats, texts)):
            texts.append(_uniquely_named(text, taken + texts))
    return texts


def _marked_if_in_training(text: Text, run: str, run_texts: list[Text]) -> Text:
    """A run with no record has at least seen a text that begins in one of its training rows."""
    beginning = text.content[:_BEGINNING_CHARS]
    rows = (each.content for each in run_texts if each.kind == "training")
    if run in text.seen_by or not any(beginning in row for row in rows):
        return text
    return replace(text, seen_by=(*text.seen_by, run))


def _looks_like_tokenizer(path: Path) -> bool:
    """Whether a format recognises the file, or one in the folder, though it may be damaged."""
    with suppress(ToktuiError):
        file = Candidate(detection.files_of(path)[0])
        return file.path.suffix == ".json" or any(e.recognises(file) for e in detection.LOADERS)
    return path.is_file()


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _with_cost(language: Row, english: Row) -> Row:
    cost = {
        name: count / base if count and (base := english.tokens[name]) else None
        for name, count in language.tokens.items()
    }
    return replace(language, cost=cost)


def _uniquely_named(text: Text, others: list[Text]) -> Text:
    return replace(text, name=_unique(text.name, {other.name for other in others}))


def _unique(name: str, taken: Container[str]) -> str:
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(each for each in names if each not in taken)
