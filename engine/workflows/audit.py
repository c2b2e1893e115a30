"""Audits a tokenizer, and then tries cures for its concentrated tokens.

A token is concentrated if most of its uses are in a few documents. A cure is a `--word-cap` or a
`--forbid`. Each is trained and audited before it is suggested.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from toktui.engine.audit import Audit, AuditRequest, Cure
from toktui.engine.audit.auditing import examine, recheck
from toktui.engine.audit.texts import AuditedText, require_rereadable, shares_of
from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.units import format_bytes
from toktui.engine.counting.inputs import find_inputs
from toktui.engine.recipe.keywords import command_line
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.ancestry import spell
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training.scoring import PROBE_BYTES, Probe
from toktui.engine.workflows.train import TrainRequest, train

_WORD_CAPS = (3, 1)
"""The values of `--word-cap` to try, the gentlest first."""
_LEAST_GAIN = 0.05
"""The share of the concentrated tokens that a cure must remove."""
_MOST_COST = 0.01
"""The largest fraction by which a cure may increase the number of tokens in the text."""
_QUICK_BYTES = 1_000_000_000
"""Cures are not tried if the run trained on more bytes than this, and than the audit read."""


def audit(request: AuditRequest, context: Context) -> Audit:
    found, run, text = examine(request, context)
    recipe = run and run.training_recipe
    if request.no_cure or found.traced or not (run and recipe and found.flags["concentrated"]):
        return found
    context.enter("trying cures")
    try:
        _require_quick(run, found)
        trials = _Trials(run, recipe, found, text, request.resources, context)
        cures = tuple(trials.try_all())
    except Cancelled:
        raise
    except ToktuiError as error:
        context.note(f"No cure was tried. {error.cause}")
        return found
    is_refuted = any(cure.forbid and not cure.helps for cure in cures)
    found = replace(found, cures=cures, forbid=() if is_refuted else found.forbid)
    if trials.best == recipe:
        return found
    return replace(found, recipe=trials.best, command=command_line(trials.best))


def _require_quick(run: Run, found: Audit) -> None:
    trained = sum(source.text_bytes for source in run.sources)
    if trained > max(_QUICK_BYTES, sum(source.bytes for source in found.sources)):
        raise ToktuiError(f"Each would read {format_bytes(trained)}, more than the audit did.")


class _Trials:
    """Trains with each `--word-cap`, and then with `--forbid` added to the best recipe so far."""

    def __init__(
        self,
        run: Run,
        recipe: Recipe,
        found: Audit,
        text: AuditedText,
        resources: Resources,
        context: Context,
    ) -> None:
        self.best, self._best_vocabulary = recipe, run.vocabulary
        self._concentrated, self._wasted = found.flags["concentrated"], found.wasted
        self._found, self._text, self._resources, self._context = found, text, resources, context
        require_rereadable(recipe, text, context)
        inputs = find_inputs(recipe, context.muted())
        has_counts = any(each.corpus.counts for each in inputs)  # saved counts cannot be recapped
        lower = (cap for cap in _WORD_CAPS if not recipe.word_cap or cap < recipe.word_cap)
        self._caps = [] if has_counts else list(lower)
        probe = partial(Probe.to_remix, seen=run.seen, size=PROBE_BYTES, context=context.muted())
        shares = shares_of(run) or [1.0] * len(inputs)
        self._probes = [
            (share, probe(each, own_held_out=True))
            for each, share in zip(inputs, shares, strict=True)
            if each.corpus.files
        ]
        are_held_out = all(probe.held_out for _, probe in self._probes)
        self._held_out_before = self._tokens_per_byte(run.vocabulary) if are_held_out else 0
        self._tried = 0

    def try_all(self) -> Iterator[Cure]:
        for cap in self._caps:
            if 2 * self._concentrated > self._found.flags["concentrated"]:
                yield self._try(cap, ())
        if forbid := self._still_tokens(self._found.forbid):
            yield self._try(self.best.word_cap, forbid)

    def _still_tokens(self, entries: Sequence[str]) -> tuple[str, ...]:
        """The `--forbid` entries that are regexes, or are still in a token of the best trial."""
        tokens = b"\xff".join(filter(None, self._best_vocabulary.tokens))
        return tuple(e for e in entries if e.startswith("regex:") or e.encode() in tokens)

    def _try(self, word_cap: int, forbid: tuple[str, ...]) -> Cure:
        """Train with this cure and audit the result. If it helps, its recipe becomes `best`."""
        self._context.report(self._tried, len(self._caps) + bool(self._found.forbid), "cures")
        self._tried += 1
        recipe = replace(self.best, word_cap=word_cap, forbid=(*self.best.forbid, *forbid))
        request = TrainRequest(recipe, self._resources, save=False)
        vocabulary = train(request, self._context.muted()).vocabulary
        concentrated, wasted, uses = recheck(vocabulary, self._text, self._context.muted())
        if self._held_out_before:
            cost = self._tokens_per_byte(vocabulary) / self._held_out_before - 1
        else:
            cost = self._cost_beside_junk(vocabulary, uses)
        helps = (
            concentrated < self._concentrated
            and concentrated <= (1 - _LEAST_GAIN) * self._concentrated
            and wasted <= self._wasted
            and cost <= _MOST_COST
        )
        if helps:
            self.best, self._best_vocabulary = recipe, vocabulary
            self._concentrated, self._wasted = concentrated, wasted
        return Cure(
            word_cap=word_cap,
            forbid=forbid,
            concentrated=concentrated,
            wasted=wasted,
            cost=cost,
            is_held_out=bool(self._held_out_before),
            helps=helps,
        )

    def _cost_beside_junk(self, vocabulary: Vocabulary, uses: float) -> float:
        """The fraction by which a cure's `vocabulary` increases the tokens of the audited text.

        `uses` is its number of tokens on that text. Breaking up a concentrated token is the aim and
        not a cost, so its pieces count as one token in the documents where it was concentrated.
        """
        pieces = sum(
            each.weighted_uses * each.concentration * len(spell(each.data, vocabulary)[1:])
            for each in self._found.tokens
            if "concentrated" in each.flags
        )
        before = sum(source.scale * source.tokens for source in self._found.sources)
        return (uses - pieces) / before - 1

    def _tokens_per_byte(self, vocabulary: Vocabulary) -> float:
        stop = self._context.stop
        scores = ((share, each.bytes_per_token(vocabulary, stop)) for share, each in self._probes)
        return sum(share / bytes_per_token for share, bytes_per_token in scores if bytes_per_token)
