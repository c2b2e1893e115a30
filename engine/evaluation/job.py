"""The evaluation of several tokenizers on the same texts."""

import os
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.jobs import Job
from toktui.engine.base.network import in_background, wait_for
from toktui.engine.base.progress import Progress
from toktui.engine.evaluation import bootstrap, samples
from toktui.engine.evaluation.measuring import Meter, gini
from toktui.engine.evaluation.results import Column, Row
from toktui.engine.evaluation.tables import Evaluation
from toktui.engine.evaluation.texts import RunTexts, Text, data_text, file_text
from toktui.engine.hub import baselines
from toktui.engine.runs.folders import LATEST
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.sources import Limits, ReadOptions

DEFAULT_BASELINES = ("gpt2", "gpt4")
DEFAULT_SAMPLE_MB = 20.0

Tokenizer = str | os.PathLike[str] | Loaded


class EvaluationJob(Job[Evaluation]):
    """`reading` and `sample_mb` apply to `data`; `pattern` is for formats that store none."""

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
        self._trained_on: dict[str, dict[str, float]] = {}
        self._done = 0
        self._total: int | None = None

    def snapshot(self) -> Progress:
        return replace(super().snapshot(), done=self._done, total=self._total)

    def _work(self) -> Evaluation:
        own_texts = [file_text(name, self.context) for name in self._files]
        self.context.enter("loading")
        loaded = self._load()
        self.context.enter("reading")
        own_texts += (
            data_text(source, self._reading, self._limits, self.context) for source in self._data
        )
        built_in = [Text(name, "sample", text) for name, text in samples.samples().items()]
        named: list[Text] = []
        for text in own_texts:
            named.append(_uniquely_named(text, built_in + named))
        texts = built_in + self._run_texts(loaded, taken=built_in + named) + named
        passages = [Text(name, "language", text) for name, text in samples.passages().items()]
        return self._measure(loaded, texts, passages)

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
        failures: dict[str, ToktuiError] = {}
        for name, future in loading.items():
            try:
                loaded[name] = wait_for(future, self.context.check)
            except Cancelled:
                raise
            except ToktuiError as error:
                failures[name] = error
            if name == self._subjects[-1] and not loaded:
                fatal = failures.pop(name)
                self._leave_out(failures)
                raise fatal
        self._leave_out(failures)
        return loaded

    def _load_one(self, name: str) -> Loaded:
        tokenizer = self._tokenizers[name]
        if isinstance(tokenizer, Loaded):
            return tokenizer
        pattern = None if tokenizer in baselines.NAMES else self._pattern
        return load_tokenizer(tokenizer, pattern=pattern, context=self.context)

    def _leave_out(self, failures: dict[str, ToktuiError]) -> None:
        for name, error in failures.items():
            self._missing[name] = str(error) if name in str(error) else f"{name}: {error}"
            self.context.warn(self._missing[name])

    def _run_texts(self, loaded: dict[str, Loaded], taken: list[Text]) -> list[Text]:
        """Runs that share a source share its rows."""
        texts: list[Text] = []
        for name, each in loaded.items():
            if each.run is None:
                continue
            reading = RunTexts(each.run, self.context)
            for text in reading.read():
                if not any(map(text.repeats, texts)):
                    texts.append(_uniquely_named(text, taken + texts))
            self._trained_on[name] = reading.trained_on
        return texts

    def _measure(
        self, loaded: dict[str, Loaded], texts: list[Text], passages: list[Text]
    ) -> Evaluation:
        self._total = len(loaded) * sum(len(text.content.encode()) for text in texts + passages)
        self.context.enter("encoding")
        meters = {name: Meter(each.vocabulary, self.context.stop) for name, each in loaded.items()}
        unseen = [text for text in texts if not self._seen_by(text)]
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
            seen_by=self._seen_by(text),
            baselines=tuple(name for name in meters if name in self._baselines),
            resampled=bootstrap.resample(block_counts),
        )

    def _seen_by(self, text: Text) -> tuple[str, ...]:
        return tuple(
            name
            for name, files in self._trained_on.items()
            if text.origin in files and not text.is_unseen_with(files[text.origin])
        )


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
