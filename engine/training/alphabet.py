"""Finding the characters that a character-level tokenizer starts from."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from toktui.engine.base.context import Context
from toktui.engine.counting.budget import longest_row
from toktui.engine.counting.inputs import Input
from toktui.engine.passes.reading import Pass
from toktui.engine.recipe.presets import PRESETS
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Corpus, Limits, LocatedBatch, ReadReport
from toktui.engine.training.plan import Plan
from toktui.rustbpe import _core


def complete_alphabet(plan: Plan, inputs: Sequence[Input], threads: int, context: Context) -> Plan:
    """Read the text once, and return the plan with the text's characters as its first tokens.

    A plan that starts from bytes is returned as it is. This scan may read training text that a
    limit keeps from being counted. Such text is recorded as seen, so that it is never scored as
    held out.
    """
    if plan.recipe.alphabet == "bytes":
        return plan
    context.enter("scanning")
    alphabet: set[str] = set()
    has_separators, seen = False, Seen()
    splitter, quiet = plan.start.splitter, context.muted()  # counting will warn of any faults

    def add(is_recorded: bool, located: LocatedBatch) -> None:
        nonlocal has_separators
        if is_recorded:
            seen.documents.add(located.batch)
        alphabet.update(located.batch.alphabet())
        if located.batch.separators:
            has_separators = True
        context.report((read := total_read()).text_bytes, read.estimated_bytes)

    def total_read() -> ReadReport:
        first, *rest = (text.report() for text in passes)
        return sum(rest, first)

    longest = longest_row(context.memory.limit)
    scans = [(each, *scan) for each in inputs for scan in _text_to_scan(each, plan.recipe)]
    passes = [
        Pass(corpus, splitter, quiet, limits, threads, max_row_bytes=longest)
        for _, corpus, limits in scans
    ]
    for text, (source, corpus, limits) in zip(passes, scans, strict=True):
        with text:
            text.run(partial(add, corpus is source.corpus and limits != source.limits))
    for saved in filter(None, (each.saved_counts(plan.start, quiet) for each in inputs)):
        counter = _core.Counter(splitter)
        has_separators |= saved.add_to(counter).documents > 1
        for word, _ in counter.words():
            alphabet.update(word.decode())
    plan = replace(plan, seen_before=plan.seen_before | seen)
    return plan.with_alphabet(alphabet, separated=has_separators or total_read().documents > 1)


def _text_to_scan(source: Input, recipe: Recipe) -> list[tuple[Corpus, Limits]]:
    """The corpora to search for characters, each with its limits.

    A preset may ask for every character that `encode` will meet, also in held-out text.
    """
    corpus = source.corpus
    if not PRESETS[recipe.preset or "none"].whole_alphabet:
        return [(corpus, replace(source.limits, sample_mb=0))]
    held_out = [corpus.held_out] if corpus.held_out and not recipe.validation else []
    return [(each, Limits()) for each in (corpus, *held_out)]
