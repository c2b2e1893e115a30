"""The audit of one tokenizer on a corpus."""

from collections.abc import Sequence
from dataclasses import replace

from toktui.engine.audit.cure import what_to_forbid
from toktui.engine.audit.evidence import Evidence
from toktui.engine.audit.flags import FEWEST_DOCUMENTS, Judge
from toktui.engine.audit.request import AuditRequest
from toktui.engine.audit.results import FLAGS, SourceRead
from toktui.engine.audit.tables import Audit
from toktui.engine.audit.texts import named_texts, own_texts
from toktui.engine.audit.tracing import find_tokens
from toktui.engine.audit.usage import Usage, measure_usage
from toktui.engine.base.context import Context
from toktui.engine.base.units import format_count, plural
from toktui.engine.recipe.keywords import command_line
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.sources import Corpus

_ENOUGH_USES_A_TOKEN = 100


def audit(request: AuditRequest, context: Context) -> Audit:
    context.enter("loading")
    loaded = load_tokenizer(request.tokenizer, context, pattern=request.pattern)
    vocabulary = loaded.vocabulary
    vocabulary.require_bpe("audited")
    traced = find_tokens(vocabulary, request.token, context)
    if request.data:
        corpora = named_texts(request.data, request.reading, request.limits, context)
    else:
        corpora = own_texts(loaded, request.reading, context)
    context.enter("encoding")
    threads = request.resources.threads
    usage = measure_usage(vocabulary, corpora, traced, request.limits, threads, context)
    context.enter("judging")
    return _judge(loaded, corpora, usage, traced, context, is_own_text=not request.data)


def _judge(
    loaded: Loaded,
    corpora: Sequence[Corpus],
    usage: Usage,
    traced: Sequence[int],
    context: Context,
    *,
    is_own_text: bool,
) -> Audit:
    vocabulary, run = loaded.vocabulary, loaded.run
    judge = Judge(vocabulary, usage)
    _warn_of_weak_evidence(usage, judge, context)
    evidence = Evidence(vocabulary, corpora, usage, judge, traced, context)
    forbid: tuple[str, ...] = ()
    recipe = None
    if run and (trained_by := run.training_recipe):
        forbid = what_to_forbid(run, vocabulary, usage, judge, is_own_text)
        recipe = replace(trained_by, forbid=(*trained_by.forbid, *forbid)) if forbid else None
    read = zip(corpora, usage.reports, usage.uses_by_source, strict=True)
    return Audit(
        tokenizer=loaded.label,
        vocab_size=vocabulary.size,
        base_size=judge.base_size,
        judged=len(judge.judged),
        sources=tuple(
            SourceRead(
                name=corpus.name, documents=it.documents, bytes=it.text_bytes, tokens=sum(uses)
            )
            for corpus, it, uses in read
        ),
        wasted=len(judge.wasted),
        flags={flag: sum(flag in each for each in judge.flags.values()) for flag in FLAGS},
        scripts=evidence.scripts(),
        culprits=evidence.culprits(),
        tokens=evidence.tokens(),
        traced=tuple(traced),
        forbid=forbid,
        recipe=recipe,
        command=command_line(recipe) if recipe and recipe.sources else None,
    )


def _warn_of_weak_evidence(usage: Usage, judge: Judge, context: Context) -> None:
    if dropped := usage.auditor.dropped():
        context.warn(f"Left out {plural(dropped, 'character')} that no token spells.")
    if judge.total_documents < FEWEST_DOCUMENTS:
        context.warn(
            f"The text is only {plural(judge.total_documents, 'document')}, too few to call "
            "any token concentrated. In plain text, --text-separator divides documents."
        )
    if judge.total_uses < _ENOUGH_USES_A_TOKEN * len(judge.judged):
        context.note(
            f"{format_count(judge.total_uses)} tokens of text are few for this vocabulary, "
            "so good tokens will look rare or unused too."
        )
