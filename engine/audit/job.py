"""The audit of one tokenizer on a corpus."""

import os
from collections.abc import Sequence
from dataclasses import replace

from toktui.engine.audit.cure import what_to_forbid
from toktui.engine.audit.evidence import Evidence
from toktui.engine.audit.flags import FEWEST_DOCUMENTS, Judge
from toktui.engine.audit.results import FLAGS, Read
from toktui.engine.audit.tables import Audit
from toktui.engine.audit.texts import named_texts, own_texts
from toktui.engine.audit.tracing import find_tokens
from toktui.engine.audit.usage import Survey, Usage
from toktui.engine.base.errors import UsageError
from toktui.engine.base.jobs import Job
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_count, plural
from toktui.engine.recipe.keywords import command_line
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.folders import LATEST
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.sources import NO_LIMITS, Corpus, Limits, ReadOptions

_ENOUGH_USES_A_TOKEN = 100


class AuditJob(Job[Audit]):
    """Its phases are loading, encoding and judging."""

    title = "Auditing"

    def __init__(
        self,
        tokenizer: str | os.PathLike[str] | Loaded = LATEST,
        data: Sequence[str] = (),
        token: Sequence[str | int] = (),
        resources: Resources | None = None,
        *,
        reading: ReadOptions | None = None,
        limits: Limits = NO_LIMITS,
        pattern: str | None = None,
    ) -> None:
        """`data` takes the place of the run's sources. `token` has texts or ids to trace.

        `limits` apply to each source. `pattern` is for formats that store none.
        """
        self._resources = resources or Resources()
        super().__init__(offline=self._resources.offline)
        for each in token:
            if each == "" or not isinstance(each, str | int):
                remedy = "Give a token's text, or #ID."
                raise UsageError(f"--token cannot be {each!r:.60}.", remedy, "token")
        self._tokenizer, self._data, self._wanted = tokenizer, data, token
        self._reading, self._limits, self._pattern = reading or ReadOptions(), limits, pattern
        self._survey: Survey | None = None

    def snapshot(self) -> Progress:
        if step := self.context.step:
            return step()
        survey = self._survey
        done, total = survey.progress() if survey else (0, None)
        return replace(super().snapshot(), done=done, total=total)

    def _work(self) -> Audit:
        context = self.context
        context.enter("loading")
        loaded = self._load()
        vocabulary = loaded.vocabulary
        vocabulary.require_bpe("audited")
        traced = find_tokens(vocabulary, self._wanted, context)
        if self._data:
            corpora = named_texts(self._data, self._reading, self._limits, context)
        else:
            corpora = own_texts(loaded, self._reading, context)
        context.enter("encoding")
        try:
            self._survey = Survey(vocabulary, corpora, [*map(vocabulary.token_bytes, traced)])
            usage = self._survey.run(self._limits, self._resources.threads, context)
        finally:
            self._survey = None  # it holds the cache of words, and a job may be kept for long
        context.enter("judging")
        return self._judge(loaded, corpora, usage, traced)

    def _load(self) -> Loaded:
        if isinstance(self._tokenizer, Loaded):
            return self._tokenizer
        return load_tokenizer(self._tokenizer, self.context, pattern=self._pattern)

    def _judge(
        self, loaded: Loaded, corpora: Sequence[Corpus], usage: Usage, traced: Sequence[int]
    ) -> Audit:
        vocabulary, run = loaded.vocabulary, loaded.run
        judge = Judge(vocabulary, usage)
        self._remark_on(usage, judge)
        evidence = Evidence(vocabulary, corpora, usage, judge, traced, self.context)
        forbid: tuple[str, ...] = ()
        recipe = None
        if run and (forbid := what_to_forbid(run, vocabulary, usage, judge, not self._data)):
            recipe = replace(run.recipe, forbid=(*run.recipe.forbid, *forbid))
        read = zip(corpora, usage.reports, usage.uses_by_source, strict=True)
        return Audit(
            tokenizer=loaded.label,
            vocab_size=vocabulary.size,
            base_size=judge.base_size,
            judged=len(judge.judged),
            sources=tuple(
                Read(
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

    def _remark_on(self, usage: Usage, judge: Judge) -> None:
        if dropped := usage.auditor.dropped():
            self.context.warn(f"Left out {plural(dropped, 'character')} that no token spells.")
        if judge.total_documents < FEWEST_DOCUMENTS:
            self.context.warn(
                f"The text is only {plural(judge.total_documents, 'document')}, too few to call "
                "any token concentrated. In plain text, --text-separator divides documents."
            )
        if judge.total_uses < _ENOUGH_USES_A_TOKEN * len(judge.judged):
            self.context.note(
                f"{format_count(judge.total_uses)} tokens of text are few for this vocabulary, "
                "so good tokens will look rare or unused too."
            )
