"""The evaluation of several tokenizers on the same texts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from toktui.engine.base.jobs import Job
from toktui.engine.base.network import in_background, wait_for
from toktui.engine.base.progress import Progress
from toktui.engine.evaluation import samples
from toktui.engine.evaluation.measuring import Meter
from toktui.engine.evaluation.results import Column, Evaluation, Row
from toktui.engine.evaluation.texts import RunTexts, Text, data_text, file_text
from toktui.engine.hub import baselines
from toktui.engine.runs.folders import LATEST
from toktui.engine.runs.loading import Loaded, load_tokenizer
from toktui.engine.sources import Limits, ReadOptions

DEFAULT_BASELINES = ("gpt2", "gpt4")
DEFAULT_SAMPLE_MB = 20.0


class EvaluationJob(Job[Evaluation]):
    """`reading` and `sample_mb` apply to `data`; `pattern` is for formats that store none."""

    title = "Evaluating"

    def __init__(
        self,
        tokenizers: Sequence[str] = (LATEST,),
        against: Sequence[str] = DEFAULT_BASELINES,
        files: Sequence[str] = (),
        data: Sequence[str] = (),
        offline: bool = False,
        *,
        reading: ReadOptions | None = None,
        sample_mb: float = DEFAULT_SAMPLE_MB,
        pattern: str | None = None,
    ) -> None:
        super().__init__(offline=offline)
        self._subjects = _distinct(tokenizers or [LATEST])
        self._baselines = [name for name in _distinct(against) if name not in self._subjects]
        self._files = _distinct(files)
        self._data = _distinct(data)
        self._reading = reading or ReadOptions()
        self._limits = Limits(sample_mb=sample_mb)
        self._pattern = pattern
        self._missing: dict[str, str] = {}
        self._trained_on: dict[str, set[str]] = {}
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

    def _load(self) -> dict[str, Loaded]:
        """All at once, so that baselines that cannot be reached cost one wait between them."""
        names = self._subjects + self._baselines
        loading = {name: in_background(partial(self._load_one, name)) for name in names}
        loaded: dict[str, Loaded] = {}
        for name, future in loading.items():
            try:
                loaded[name] = wait_for(future, self.context.check)
            except baselines.MissingBaselineError as error:
                if name == self._subjects[-1] and not loaded:
                    raise
                self._missing[name] = str(error)
                self.context.warn(str(error))
        return loaded

    def _load_one(self, name: str) -> Loaded:
        pattern = None if name in baselines.NAMES else self._pattern
        return load_tokenizer(name, pattern=pattern, context=self.context)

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
        languages = tuple(self._row(text, meters, for_health=False) for text in passages)
        return Evaluation(
            columns=tuple(
                Column(
                    name,
                    each.vocabulary,
                    name in self._baselines,
                    each.run.name if each.run else "",
                )
                for name, each in loaded.items()
            ),
            missing=self._missing,
            rows=rows,
            languages=languages,
            health={name: meter.health() for name, meter in meters.items()},
            health_rows=tuple(text.name for text in healthy),
            health_bytes=sum(len(text.content.encode()) for text in healthy),
        )

    def _row(self, text: Text, meters: dict[str, Meter], *, for_health: bool) -> Row:
        size = len(text.content.encode())
        counts = {}
        for name, meter in meters.items():
            self.context.check()
            counts[name] = meter.count(text.content, for_health=for_health)
            self._done += size
        return Row(
            name=text.name,
            kind=text.kind,
            text=text.content,
            size=size,
            tokens={name: each.tokens for name, each in counts.items()},
            problems={name: each.problem for name, each in counts.items() if each.problem},
            seen_by=self._seen_by(text),
        )

    def _seen_by(self, text: Text) -> tuple[str, ...]:
        return tuple(name for name, files in self._trained_on.items() if text.origin in files)


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _uniquely_named(text: Text, others: list[Text]) -> Text:
    taken = {other.name for other in others}
    names = (text.name if n == 1 else f"{text.name}-{n}" for n in count(1))
    return replace(text, name=next(name for name in names if name not in taken))
