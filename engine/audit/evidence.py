"""Turns an audit's counts and flags into the findings that people read.

These are examples of each flagged or traced token, the culprits, and figures for each writing
system (script). A token's holders are the five documents that use it most. A token is concentrated
if they have most of its uses, and a culprit is a document with much of the use of such a token. A
traced token is one that the user asked about with --token.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from toktui.engine.audit.flags import Judge
from toktui.engine.audit.results import (
    NO_SCRIPT,
    PARTIAL_SCRIPT,
    Culprit,
    Example,
    Script,
    TokenUse,
)
from toktui.engine.audit.tracing import words_making
from toktui.engine.audit.usage import Holder, Usage
from toktui.engine.base.context import Context
from toktui.engine.sources import Corpus
from toktui.engine.tokenizer.inspection import is_partial
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

# How many examples a token gets. Concentrated and traced tokens get one from each holder.
_EXAMPLES = 3
_SIDE_CHARS = 40
_RESPONSIBLE_SHARE = 0.2
_MOST_CULPRITS = 100


class Evidence:
    """Builds the findings about tokens, culprits and scripts for one audit."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        corpora: Sequence[Corpus],
        usage: Usage,
        judge: Judge,
        traced: Sequence[int],
        context: Context,
    ) -> None:
        self._vocabulary, self._usage, self._judge, self._traced = vocabulary, usage, judge, traced
        self._by_source = [*zip((c.name for c in corpora), usage.uses_by_source, strict=True)]
        self._holders = {i: self._find_holders(i) for i in (*traced, *judge.flags)}
        keys = (holder.key for holders in self._holders.values() for holder in holders)
        self._places = usage.index.name(keys, corpora[0].options, context)

    def tokens(self) -> tuple[TokenUse, ...]:
        words = self._usage.auditor.words()
        return tuple(self._token(token_id, words) for token_id in self._holders)

    def culprits(self) -> tuple[Culprit, ...]:
        """Find the documents that hold a fifth or more of the uses of a concentrated token."""
        by_document: defaultdict[int, dict[int, Holder]] = defaultdict(dict)
        for token_id, flags in self._judge.flags.items():
            for holder in self._holders[token_id] if "concentrated" in flags else ():
                scale = self._usage.scales[self._usage.index.sources[holder.key.file]]
                if scale * holder.uses >= _RESPONSIBLE_SHARE * self._usage.uses[token_id]:
                    by_document[holder.hash][token_id] = holder
        culprits = map(self._culprit, by_document.values())
        ranked = sorted(culprits, key=lambda each: -each.uses)
        return tuple(ranked[:_MOST_CULPRITS])

    def scripts(self) -> tuple[Script, ...]:
        """Describe each writing system, those with the most tokens first."""
        text_bytes = self._usage.script_bytes
        members: dict[str, list[int]] = {name: [] for name in sorted(text_bytes)}
        for token_id in self._judge.judged:
            members.setdefault(self._script(token_id), []).append(token_id)
        scripts = (
            Script(
                name=name,
                tokens=len(ids),
                vocabulary_share=len(ids) / max(len(self._judge.judged), 1),
                text_share=text_bytes.get(name, 0) / sum(text_bytes.values()),
                wasted=len(self._judge.wasted.intersection(ids)),
                source=self._largest_source(ids),
            )
            for name, ids in members.items()
        )
        return tuple(sorted(scripts, key=lambda each: (-each.tokens, -each.text_share)))

    def _shown_by(self, token_id: int) -> int:
        """The token whose examples are shown: this one or, if it is unused, one built on it."""
        is_used = self._usage.uses[token_id]
        return token_id if is_used else self._judge.part_of.get(token_id, token_id)

    def _find_holders(self, token_id: int) -> list[Holder]:
        holders = self._usage.holders(self._shown_by(token_id))
        shows_all = token_id in self._traced or "concentrated" in self._judge.flags[token_id]
        return holders if shows_all else holders[:_EXAMPLES]

    def _token(self, token_id: int, words: Sequence[tuple[bytes, int]]) -> TokenUse:
        usage, vocabulary = self._usage, self._vocabulary
        data, uses = vocabulary.token_bytes(token_id), usage.uses[token_id]
        whole = vocabulary.token_bytes(self._shown_by(token_id))
        return TokenUse(
            id=token_id,
            data=data,
            uses=sum(each[token_id] for _, each in self._by_source),
            weighted_uses=uses,
            documents=usage.documents[token_id],
            flags=self._judge.flags.get(token_id, ()),
            script=self._script(token_id),
            concentration=min(usage.held[token_id][0] / uses, 1.0) if uses else 0.0,
            uses_by_source={name: n for name, each in self._by_source if (n := each[token_id])},
            examples=tuple(self._example(each, data, whole) for each in self._holders[token_id]),
            part_of=self._judge.part_of.get(token_id),
            words=words_making(vocabulary, token_id, words) if token_id in self._traced else (),
        )

    def _example(self, holder: Holder, data: bytes, whole: bytes) -> Example:
        """Show the token `data` in a document that uses `whole`, which is or contains it."""
        head, _, tail = whole.partition(data)
        before, after = holder.before + head, tail + holder.after
        # Broken characters are dropped, so the span covers all of a character that the token
        # splits.
        text = (before + data + after).decode(errors="ignore")
        start = len(before.decode(errors="ignore"))
        end = len(text) - len(after.decode(errors="ignore"))
        skipped = max(start - _SIDE_CHARS, 0)
        source, document, place = self._places[holder.key]
        return Example(
            source=source,
            document=document,
            place=place,
            copies=holder.copies,
            uses=holder.uses,
            snippet=text[skipped : end + _SIDE_CHARS],
            span=(start - skipped, end - skipped),
        )

    def _culprit(self, holders: Mapping[int, Holder]) -> Culprit:
        fullest = max(holders.values(), key=lambda holder: holder.copies)
        source, document, place = self._places[fullest.key]
        return Culprit(
            source=source,
            document=document,
            place=place,
            copies=fullest.copies,
            tokens=tuple(holders),
            uses=sum(holder.uses for holder in holders.values()),
        )

    def _script(self, token_id: int) -> str:
        data = self._vocabulary.token_bytes(token_id)
        script = _core.script_name(data)
        return PARTIAL_SCRIPT if script == NO_SCRIPT and is_partial(data) else script

    def _largest_source(self, ids: Sequence[int]) -> str | None:
        scaled = zip(self._by_source, self._usage.scales, strict=True)
        totals = {name: scale * sum(map(uses.__getitem__, ids)) for (name, uses), scale in scaled}
        return max(totals, key=totals.__getitem__) if any(totals.values()) else None
