"""An audit as sentences and tables, for a terminal, a report or a notebook to lay out.

A suspect is a token with one of the flags in `MEANINGS`. A traced token is one that the user asked
about with --token. A cure is a change to the training options that was tried by retraining.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import takewhile

from toktui.engine.audit.results import (
    FLAGS,
    NO_SCRIPT,
    PARTIAL_SCRIPT,
    Cure,
    Document,
    Flag,
    Results,
    TokenUse,
)
from toktui.engine.base.display import visible
from toktui.engine.base.tables import ReportTable, Tabular, numbers, words
from toktui.engine.base.units import format_bytes, format_count, plural

MEANINGS: dict[Flag, str] = {
    "concentrated": "five documents or fewer hold most of its use",
    "unreachable": "no text encodes to it",
    "unused": "never in the encoded text",
    "scaffold": "only a step to longer tokens",
    "rare": "hardly in the encoded text",
    "partial": "not whole characters",
}
CAVEAT = "Flags are signs that a model would under-train a token, not proof."

_SCRIPT_LABELS = {NO_SCRIPT: "No letters", PARTIAL_SCRIPT: "Partial letters"}
_SCRIPTS_SHOWN = 8
_CULPRITS_SHOWN = 5
_TOKENS_A_CULPRIT = 2
_WORST_SHOWN = 10
_OTHERS_SHOWN = 2
_LONGEST_TOKEN = 32


class Audit(Results, Tabular):
    """The result of an audit."""

    def headline(self) -> str:
        return "".join(self.headline_parts())

    def headline_parts(self) -> tuple[str, str]:
        """The headline in two parts: the verdict, which a screen may stress, and the rest."""
        read, name = self.sources, visible(self.tokenizer)
        what, ids = (f"what {name} adds", "new ids") if self.base_size else (name, "ids")
        weighed = ", weighed by the mix" * any(each.scale != 1 for each in read)
        return f"{self.wasted_share:.1%} of {what} is wasted", (
            f" on this text: {self.wasted:,} of {self.own_size:,} {ids}, over "
            f"{format_bytes(sum(each.bytes for each in read))}, "
            f"{plural(sum(each.documents for each in read), 'document')} and "
            f"{format_count(sum(each.tokens for each in read))} tokens{weighed}."
        )

    def tables(self) -> list[ReportTable]:
        if self.traced:
            return [table for token in self.highlights() for table in self._trace(token)]
        cure = [ReportTable.of("To remove the worst", [words("Command", [self.command or ""])])]
        suspects = [self._suspects()] if self.tokens else []
        return [*self.overview(), *suspects, *self.trials(), *(cure if self.command else ())]

    def trials(self, describe: Callable[[Cure], str] | None = None) -> list[ReportTable]:
        """A list with the table of the cures that were tried, or an empty list if none was.

        `describe` gives a cure's label. The default is its command-line flags.
        """
        if not (cures := self.cures):
            return []
        taken = self.suggested_cure
        costs = (f"{each.cost:+.2%}" for each in cures)
        verdicts = ("suggested" if c is taken else "helps" if c.helps else "no" for c in cures)
        series = [
            words("Recipe", ["as it is", *map(describe or _as_flags, cures)]),
            numbers("Concentrated", [self.flags["concentrated"], *(c.concentrated for c in cures)]),
            numbers("Wasted", [self.wasted, *(each.wasted for each in cures)]),
            words("Tokens", ["", *costs]),
            words("Verdict", ["", *verdicts]),
        ]
        notes = [] if taken else ["No cure helps enough. Change the sources or their shares."]
        text = "held-out text" if cures[0].is_held_out else "the audited text, junk aside"
        notes.append(f"Tokens is the change in the length of {text}.")
        return [ReportTable.of("Cures, each trained and audited", series, notes)]

    def overview(self) -> list[ReportTable]:
        """The summary tables: tokens by flag, by script, and by the document they come from."""
        return [self._waste(), self._scripts(), *([self._culprits()] if self.culprits else [])]

    def highlights(self) -> list[TokenUse]:
        """The tokens to show: the traced ones, or else the worst and a few for each other flag."""
        if self.traced:
            return list(self.tokens[: len(self.traced)])
        shown = list(self.tokens[:_WORST_SHOWN])
        for flag in FLAGS:
            if not any(token.flags[0] == flag for token in shown):
                shown += [token for token in self.tokens if token.flags[0] == flag][:_OTHERS_SHOWN]
        return shown

    def where(self, document: Document) -> str:
        """A document's file and place, without the folder that all the files share."""
        return visible(f"{self.short_path(document.source)}, {document.place}")

    def short_path(self, path: str) -> str:
        return path.removeprefix(self._folder) or path

    @cached_property
    def _folder(self) -> str:
        folders = (each.name.rstrip("/").split("/")[:-1] for each in self.sources)
        shared = takewhile(lambda parts: len(set(parts)) == 1, zip(*folders, strict=False))
        return "".join(f"{parts[0]}/" for parts in shared)

    def _waste(self) -> ReportTable:
        counts = [self.flags[flag] for flag in FLAGS]
        series = [
            words("Flag", FLAGS),
            numbers("Tokens", counts),
            numbers("Share", (count / max(self.own_size, 1) for count in counts), ".1%"),
            words("Meaning", (MEANINGS[flag] for flag in FLAGS)),
        ]
        notes = ["A token may have several. One that is only partial is not counted as waste."]
        return ReportTable.of(self.headline(), series, notes)

    def _scripts(self) -> ReportTable:
        by_weight = sorted(self.scripts, key=lambda s: -max(s.vocabulary_share, s.text_share))
        shown = [script for script in self.scripts if script in by_weight[:_SCRIPTS_SHOWN]]
        series = [
            words("Script", (_SCRIPT_LABELS.get(each.name, each.name) for each in shown)),
            numbers("Tokens", (each.tokens for each in shown)),
            numbers("Of tokens", (each.vocabulary_share for each in shown), ".2%"),
            numbers("Of text", (each.text_share or None for each in shown), ".2%"),
            numbers("Wasted", (each.wasted for each in shown)),
        ]
        if len(self.sources) > 1:
            series.append(words("Mostly in", (self.short_path(s.source or "–") for s in shown)))
        others = len(self.scripts) - len(shown)
        notes = [f"And {plural(others, 'smaller script')}."] if others else []
        return ReportTable.of("The vocabulary by script, beside the text", series, notes)

    def _culprits(self) -> ReportTable:
        shown = self.culprits[:_CULPRITS_SHOWN]
        by_id = {token.id: token for token in self.tokens}
        firsts = ([by_id[i] for i in each.tokens[:_TOKENS_A_CULPRIT]] for each in shown)
        series = [
            words("Document", map(self.where, shown)),
            numbers("Copies", (each.copies for each in shown)),
            numbers("Tokens", (len(each.tokens) for each in shown)),
            numbers("Uses", (each.uses for each in shown)),
            words("Such as", (" ".join(map(token_label, tokens)) for tokens in firsts)),
        ]
        return ReportTable.of("The documents behind the concentrated tokens", series)

    def _suspects(self) -> ReportTable:
        shown = self.highlights()
        firsts = [token.examples[0] if token.examples else None for token in shown]
        series = [
            words("Token", map(token_label, shown)),
            numbers("Id", (token.id for token in shown), "d"),
            numbers("Uses", (token.uses for token in shown)),
            numbers("Documents", (token.documents for token in shown)),
            words("Flags", (", ".join(token.flags) for token in shown)),
            words("Place", (self.where(each) if each else "" for each in firsts)),
            words("Snippet", (each.snippet if each else "" for each in firsts)),
        ]
        return ReportTable.of(
            f"{len(shown):,} of {plural(len(self.tokens), 'suspect')}", series, [CAVEAT]
        )

    def _trace(self, token: TokenUse) -> Iterable[ReportTable]:
        series = [
            words("Place", map(self.where, token.examples)),
            numbers("Copies", (each.copies for each in token.examples)),
            numbers("Uses", (each.uses for each in token.examples)),
            words("Snippet", (each.snippet for each in token.examples)),
        ]
        yield ReportTable.of(f"{token_label(token)}: {describe_use(token)}", series)
        yield from self.word_and_source_tables(token)

    def word_and_source_tables(self, token: TokenUse) -> Iterable[ReportTable]:
        """Yield tables of the words in which a token is formed, and of the sources that use it."""
        if token.words:
            spelled = [(visible(word, whitespace=True), count) for word, count in token.words]
            yield _counts(f"The words that make {token_label(token)}", "Word", spelled)
        if len(self.sources) > 1 and token.uses:
            uses = [(self.short_path(name), n) for name, n in token.uses_by_source.items()]
            yield _counts(f"The sources that use {token_label(token)}", "Source", uses)


def token_label(token: TokenUse) -> str:
    label = visible(token.data, whitespace=True)
    return label if len(label) <= _LONGEST_TOKEN else f"{label[: _LONGEST_TOKEN - 1]}…"


def _as_flags(cure: Cure) -> str:
    cap = [f"--word-cap {cure.word_cap}"] if cure.word_cap else []
    return ", ".join([*cap, *([f"{len(cure.forbid)} × --forbid"] if cure.forbid else [])])


def describe_use(token: TokenUse) -> str:
    use = f"id {token.id}"
    if token.uses:
        use += f", {plural(token.uses, 'use')} in {plural(token.documents, 'document')}"
    return ", ".join([use, *(token.flags or ["no flag"])])


def _counts(title: str, heading: str, rows: Sequence[tuple[str, int]]) -> ReportTable:
    texts, counts = zip(*rows, strict=True)
    return ReportTable.of(title, [words(heading, texts), numbers("Count", counts)])
