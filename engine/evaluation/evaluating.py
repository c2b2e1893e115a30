"""The evaluation of several tokenizers on the same texts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.network import in_background, wait_for
from toktui.engine.evaluation import bootstrap
from toktui.engine.evaluation.loading import by_name, load_base, load_named, refuse_data_file
from toktui.engine.evaluation.measuring import Count, Meter
from toktui.engine.evaluation.request import EvaluateRequest
from toktui.engine.evaluation.results import Base, EvaluatedTokenizer, Health, Row
from toktui.engine.evaluation.tables import Evaluation
from toktui.engine.evaluation.texts import Text, gather_texts, language_texts
from toktui.engine.hub.baselines import MissingBaselineError
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.parallel import LanguageCosts, read_parallel
from toktui.engine.tokenizer.vocabulary import Vocabulary


def evaluate(request: EvaluateRequest, context: Context) -> Evaluation:
    context.enter("loading")
    subjects = by_name(request.tokenizers, {})
    everyone = by_name(request.against, subjects)
    loaded, missing = _load_all(everyone, subjects, request, context)
    found_bases = {name: found for name in subjects if (found := load_base(loaded[name], context))}
    on_record = {name for name, each in loaded.items() if each.seen.is_complete}
    if request.against_base and found_bases:
        extension, (base_name, base) = next(iter(found_bases.items()))
        if base_name not in loaded and all(each.vocabulary != base for each in loaded.values()):
            # The tokenizer that was extended becomes the first baseline. The extension's record of
            # its training text includes that of its base.
            tested = {name: loaded[name] for name in subjects}
            loaded = tested | {base_name: Loaded(base, base_name)} | loaded
            on_record |= {base_name} if extension in on_record else set()
    against = tuple(name for name in loaded if name not in subjects)

    context.enter("reading")
    parallel = read_parallel(request.parallel, context) if request.parallel else None
    texts = gather_texts(request, loaded, context)
    passages = language_texts(parallel, loaded)
    unseen = [text for text in texts if not text.seen_by]
    health_texts = [text for text in unseen if text.kind != "sample"] or unseen

    context.enter("encoding")
    counts, health = _measure(loaded, texts + passages, health_texts, context)
    rows = [_row(*each, against) for each in zip(texts + passages, counts, strict=True)]
    languages = rows[len(texts) :]
    by_language = list(zip(passages, counts[len(texts) :], strict=True))
    costs = {
        name: LanguageCosts({text.name: each[name].comparable for text, each in by_language})
        for name in loaded
    }
    return Evaluation(
        columns=tuple(
            _column(name, each, name in against, name in on_record, texts)
            for name, each in loaded.items()
        ),
        missing=missing,
        rows=tuple(rows[: len(texts)]),
        languages=tuple(
            replace(row, cost={name: each.costs[row.name] for name, each in costs.items()})
            for row in languages
        ),
        parallel=request.parallel,
        credit=parallel.credit if parallel else "",
        bases={name: _base(name, *base, texts, context) for name, base in found_bases.items()},
        health={name: _with_fairness(each, costs[name]) for name, each in health.items()},
        health_rows=tuple(text.name for text in health_texts),
        health_bytes=sum(text.bytes for text in health_texts),
    )


def _load_all(
    tokenizers: Mapping[str, str | Loaded],
    subjects: Mapping[str, object],
    request: EvaluateRequest,
    context: Context,
) -> tuple[dict[str, Loaded], dict[str, str]]:
    """Return the tokenizers that load, and the reason for each baseline that does not.

    They load at the same time, so that several which cannot be reached cost only one wait.
    """
    loading = {
        name: in_background(partial(load_named, each, request.pattern, context))
        for name, each in tokenizers.items()
    }
    loaded, missing = {}, {}
    for name, future in loading.items():
        try:
            loaded[name] = wait_for(future, context.check)
        except Cancelled:
            raise
        except ToktuiError as error:
            if name in subjects or not request.skip_missing:
                refuse_data_file(name, request.reading, context)
                raise
            names_itself = isinstance(error, MissingBaselineError)
            missing[name] = str(error) if names_itself else f"{name}: {error}"
            context.warn(missing[name])
    return loaded, missing


def _measure(
    loaded: Mapping[str, Loaded], texts: list[Text], health_texts: list[Text], context: Context
) -> tuple[list[dict[str, Count]], dict[str, Health]]:
    """Return each text's token count by tokenizer, and the statistics of each vocabulary.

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
            by_tokenizer[name] = meter.count(
                text.lines or [text.content], blocks, for_health=text in health_texts
            )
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


def _column(
    name: str, tokenizer: Loaded, is_baseline: bool, is_on_record: bool, texts: Sequence[Text]
) -> EvaluatedTokenizer:
    run, documents = tokenizer.run, None
    if not (run and any(name in text.runs for text in texts)):
        documents = 0
    elif not any(source.limited for source in run.sources):
        documents = run.documents
    return EvaluatedTokenizer(
        name,
        tokenizer.vocabulary,
        is_baseline,
        run=run.name if run else None,
        training_text="known" if is_on_record else "not known",
        documents=documents,
    )


def _with_fairness(health: Health, costs: LanguageCosts) -> Health:
    return replace(
        health,
        language_gini=costs.gini,
        worst_language=costs.worst_language,
        worst_cost=costs.worst_cost,
    )


def _base(
    name: str, base_name: str, vocabulary: Vocabulary, texts: Sequence[Text], context: Context
) -> Base:
    meter = Meter(vocabulary, context.stop)
    tokens = {text.name: meter.count([text.content]).tokens for text in texts}
    return Base(base_name, tokens, new_rows=tuple(t.name for t in texts if name in t.runs))
