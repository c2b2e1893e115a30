"""The evaluation of several tokenizers on the same texts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.files import user_path
from toktui.engine.base.network import in_background, wait_for
from toktui.engine.base.shell import quote
from toktui.engine.evaluation import bootstrap, samples
from toktui.engine.evaluation.measuring import Count, Meter, gini
from toktui.engine.evaluation.request import EvaluateRequest
from toktui.engine.evaluation.results import Column, Health, Row
from toktui.engine.evaluation.tables import Evaluation
from toktui.engine.evaluation.texts import Text, gather_texts, unique_name
from toktui.engine.formats import detection
from toktui.engine.formats.loader import Candidate
from toktui.engine.hub import baselines
from toktui.engine.runs.folders import find_run_path
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.sources import ReadOptions, preview


def evaluate(request: EvaluateRequest, context: Context) -> Evaluation:
    context.enter("loading")
    subjects = _by_name(request.tokenizers, {})
    everyone = _by_name(request.against, subjects)
    loaded, missing = _load_all(everyone, subjects, request, context)
    against = tuple(name for name in loaded if name not in subjects)

    context.enter("reading")
    texts = gather_texts(request, loaded, context)
    passages = [Text(name, "language", text) for name, text in samples.passages().items()]
    unseen = [text for text in texts if not text.seen_by]
    health_texts = [text for text in unseen if text.kind != "sample"] or unseen

    context.enter("encoding")
    counts, health = _measure(loaded, texts + passages, health_texts, context)
    rows = [_row(*each, against) for each in zip(texts + passages, counts, strict=True)]
    languages = rows[len(texts) :]
    return Evaluation(
        columns=tuple(_column(name, each, name in against) for name, each in loaded.items()),
        missing=missing,
        rows=tuple(rows[: len(texts)]),
        languages=tuple(_with_cost(row, english=languages[0]) for row in languages),
        health={
            name: replace(each, language_gini=gini([row.tokens[name] for row in languages]))
            for name, each in health.items()
        },
        health_rows=tuple(text.name for text in health_texts),
        health_bytes=sum(text.bytes for text in health_texts),
    )


def _by_name(
    tokenizers: Sequence[str | Loaded], earlier: Mapping[str, str | Loaded]
) -> dict[str, str | Loaded]:
    """Add tokenizers under their columns' names. Two different ones may have the same label."""
    named = dict(earlier)
    for tokenizer in tokenizers:
        label = tokenizer.label if isinstance(tokenizer, Loaded) else tokenizer
        taken = [name for name, other in named.items() if other != tokenizer]
        named[unique_name(label, taken)] = tokenizer
    return named


def _load_all(
    tokenizers: Mapping[str, str | Loaded],
    subjects: Mapping[str, object],
    request: EvaluateRequest,
    context: Context,
) -> tuple[dict[str, Loaded], dict[str, str]]:
    """Return the tokenizers that load, and the reason for each baseline that does not.

    They load at the same time, so that several which cannot be reached cost only one wait.
    """

    def load(tokenizer: str | Loaded) -> Loaded:
        pattern = None if tokenizer in baselines.NAMES else request.pattern
        return load_tokenizer(tokenizer, context, pattern=pattern)

    loading = {name: in_background(partial(load, each)) for name, each in tokenizers.items()}
    loaded, missing = {}, {}
    for name, future in loading.items():
        try:
            loaded[name] = wait_for(future, context.check)
        except Cancelled:
            raise
        except ToktuiError as error:
            if name in subjects or not request.skip_missing:
                _refuse_data_file(name, request.reading, context)
                raise
            missing[name] = str(error) if name in str(error) else f"{name}: {error}"
            context.warn(missing[name])
    return loaded, missing


def _refuse_data_file(name: str, reading: ReadOptions, context: Context) -> None:
    """Explain the slip `--data a.jsonl b.jsonl`, where the second file is taken for a TOKENIZER."""
    path, is_data = user_path(name), False
    with suppress(ToktuiError, OSError):
        # If the path hides a run of that name, the error of loading says how to reach the run.
        if path.exists() and not find_run_path(name):
            found = preview([name], reading, context.muted(), documents=1)
            is_data = bool(found.documents and (found.column or not _looks_like_tokenizer(path)))
    if is_data:
        remedy = f"Give each source a flag of its own: --data {quote(name)}"
        raise ToktuiError(f"{name} holds text to score, and is not a tokenizer.", remedy) from None


def _looks_like_tokenizer(path: Path) -> bool:
    """Whether a format recognises the file, or one in the folder, though it may be damaged."""
    with suppress(ToktuiError):
        file = Candidate(detection.files_of(path)[0])
        return file.path.suffix == ".json" or any(e.recognises(file) for e in detection.LOADERS)
    return path.is_file()


def _measure(
    loaded: Mapping[str, Loaded], texts: list[Text], health_texts: list[Text], context: Context
) -> tuple[list[dict[str, Count]], dict[str, Health]]:
    """Return each text's count by tokenizer, and each tokenizer's health.

    The tokenizers take turns, so that only one encoder's cache is in memory at a time.
    """
    counts: list[dict[str, Count]] = [{} for _ in texts]
    health = {}
    done, total = 0, len(loaded) * sum(text.bytes for text in texts)
    for name, tokenizer in loaded.items():
        meter = Meter(tokenizer.vocabulary, context.stop)
        for text, by_tokenizer in zip(texts, counts, strict=True):
            context.check()
            blocks = text.blocks if len(loaded) > 1 else ()
            by_tokenizer[name] = meter.count(text.content, blocks, for_health=text in health_texts)
            done += text.bytes
            context.report(done, total)
        health[name] = meter.health()
    return counts, health


def _row(text: Text, counts: Mapping[str, Count], against: tuple[str, ...]) -> Row:
    return Row(
        name=text.name,
        kind=text.kind,
        text=text.content,
        bytes=text.bytes,
        tokens={name: each.tokens for name, each in counts.items()},
        problems={name: each.problem for name, each in counts.items() if each.problem},
        lossy=tuple(name for name, each in counts.items() if each.is_lossy),
        seen_by=text.seen_by,
        dropped=text.dropped,
        baselines=against,
        resampled=bootstrap.resample({name: each.by_block for name, each in counts.items()}),
    )


def _column(name: str, tokenizer: Loaded, is_baseline: bool) -> Column:
    return Column(
        name,
        tokenizer.vocabulary,
        is_baseline,
        run=tokenizer.run.name if tokenizer.run else None,
        training_text="known" if tokenizer.seen.is_complete else "not known",
    )


def _with_cost(language: Row, english: Row) -> Row:
    cost = {
        name: count / base if count and (base := english.tokens[name]) else None
        for name, count in language.tokens.items()
    }
    return replace(language, cost=cost)
