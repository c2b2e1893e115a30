"""Audits one tokenizer: encodes a corpus with it, and flags the suspect tokens.

`flags.py` defines the flags, such as "concentrated" for a token that a few documents use.
"""

from collections.abc import Sequence
from typing import NamedTuple

from toktui.engine.audit.cure import what_to_forbid
from toktui.engine.audit.evidence import Evidence
from toktui.engine.audit.flags import FEWEST_DOCUMENTS, Judge
from toktui.engine.audit.request import AuditRequest
from toktui.engine.audit.results import FLAGS, SourceRead
from toktui.engine.audit.tables import Audit
from toktui.engine.audit.texts import AuditedText, find_text
from toktui.engine.audit.tracing import find_tokens
from toktui.engine.audit.usage import Usage, measure_usage
from toktui.engine.base.context import Context
from toktui.engine.base.units import format_count, listed, plural
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.vocabulary import Vocabulary

_ENOUGH_USES_A_TOKEN = 100


class Examined(NamedTuple):
    audit: Audit
    """The findings so far. `workflows.audit` then adds the cures, which need retraining."""
    run: Run | None
    text: AuditedText


def examine(request: AuditRequest, context: Context) -> Examined:
    context.enter("loading")
    loaded = load_tokenizer(request.tokenizer, context, pattern=request.pattern)
    vocabulary = loaded.vocabulary
    vocabulary.require_bpe("audited")
    traced = find_tokens(vocabulary, request.token, context)
    text = find_text(request, loaded, context)
    context.enter("encoding")
    usage = measure_usage(vocabulary, text, traced, context)
    context.enter("judging")
    return Examined(_judge(loaded, text, usage, traced, context), loaded.run, text)


def recheck(vocabulary: Vocabulary, text: AuditedText, context: Context) -> tuple[int, int, float]:
    """Audit a retrained tokenizer on the same text.

    Returns the number of concentrated tokens, the number of wasted tokens, and the weighted total
    of all tokens' uses.
    """
    judge = Judge(vocabulary, measure_usage(vocabulary, text, (), context))
    concentrated = sum("concentrated" in flags for flags in judge.flags.values())
    return concentrated, len(judge.wasted), judge.total_uses


def _judge(
    loaded: Loaded, text: AuditedText, usage: Usage, traced: Sequence[int], context: Context
) -> Audit:
    vocabulary, run = loaded.vocabulary, loaded.run
    judge = Judge(vocabulary, usage)
    _warn_of_weak_evidence(text, usage, judge, context)
    evidence = Evidence(vocabulary, text.corpora, usage, judge, traced, context)
    read = zip(text.corpora, usage.reports, usage.uses_by_source, usage.scales, strict=True)
    return Audit(
        tokenizer=loaded.label,
        vocab_size=vocabulary.size,
        base_size=judge.base_size,
        judged=len(judge.judged),
        sources=tuple(
            SourceRead(
                name=corpus.name,
                documents=it.documents,
                bytes=it.text_bytes,
                tokens=sum(uses),
                scale=scale,
            )
            for corpus, it, uses, scale in read
        ),
        wasted=len(judge.wasted),
        flags={flag: sum(flag in each for each in judge.flags.values()) for flag in FLAGS},
        scripts=evidence.scripts(),
        culprits=evidence.culprits(),
        tokens=evidence.tokens(),
        traced=tuple(traced),
        forbid=what_to_forbid(run, text, usage, judge, context) if run else (),
    )


def _warn_of_weak_evidence(text: AuditedText, usage: Usage, judge: Judge, context: Context) -> None:
    if dropped := usage.auditor.dropped():
        context.warn(f"Left out {plural(dropped, 'character')} that no token spells.")
    if judge.total_documents < FEWEST_DOCUMENTS:
        context.warn(
            f"The text is only {plural(judge.total_documents, 'document')}, too few to call "
            "any token concentrated. In plain text, --text-separator divides documents."
        )
    elif names := [text.corpora[source].name for source in judge.undivided]:
        context.warn(
            f"There are too few documents in {listed(names)} to call their tokens "
            "concentrated. In plain text, --text-separator divides documents."
        )
    if (tokens := sum(map(sum, usage.uses_by_source))) < _ENOUGH_USES_A_TOKEN * len(judge.judged):
        context.note(
            f"{format_count(tokens)} tokens of text are few for this vocabulary, "
            "so good tokens will look rare or unused too."
        )
