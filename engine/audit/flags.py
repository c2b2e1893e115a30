"""Decides which tokens are suspect, and ranks them. docs/auditing.md defines each flag.

A use is one occurrence of a token in the encoded text. The worst flag is "concentrated": five
documents hold most of the token's uses.
"""

from collections.abc import Iterator
from itertools import islice

from toktui.engine.audit.results import FLAGS, Flag
from toktui.engine.audit.usage import Usage
from toktui.engine.tokenizer.inspection import is_partial
from toktui.engine.tokenizer.reach import is_unreachable
from toktui.engine.tokenizer.vocabulary import Vocabulary

FEWEST_DOCUMENTS = 25
"""In a text with fewer documents no token is called concentrated, as five are much of it."""

_LONG_DOCUMENT_BYTES = 65_536
_CONCENTRATED_SHARE = 0.8
_CONCENTRATED_USES = 20
_ORDINARY_DOCUMENTS = 20
_ORDINARY_SHARE = 0.001
_DOUBTED_USES = 50  # added to a token's uses for ranking, so that 5,000 of 5,001 beats 20 of 20
_RARE_USES = 10
_RARE_RATE = 1e-7
_SCAFFOLD_RATE = 5e-6
_SCAFFOLD_SHARE = 0.1


class Judge:
    """Flags and ranks a vocabulary's tokens by their `Usage`. The results are its attributes."""

    def __init__(self, vocabulary: Vocabulary, usage: Usage) -> None:
        self._vocabulary, self._usage = vocabulary, usage
        self.total_uses = sum(usage.uses)
        self.total_documents = sum(report.documents for report in usage.reports)
        self.undivided = [
            source
            for source, read in enumerate(usage.reports)
            if 0 < read.documents < FEWEST_DOCUMENTS
            and read.text_bytes > _LONG_DOCUMENT_BYTES * read.documents
        ]
        """The sources that are a few long documents, such as one plain file for a language.

        Even the commonest word of such a source is in few documents, so that is no sign of junk.
        """
        lineage = vocabulary.lineage
        self.base_size = lineage.first_new_id if lineage else 0
        own = islice(enumerate(vocabulary.tokens), self.base_size, None)
        self.judged = [i for i, data in own if data and len(data) > 1]
        """The ids that may be flagged.

        If the tokenizer extends another, the other's tokens are left out, because its model learned
        them from other text.
        """
        self.formed = list(usage.uses)
        """How often encoding forms each token, including as a step towards a longer token."""
        self.part_of: dict[int, int] = {}
        """For each token, the id of the most used longer token that is merged from it."""
        self._follow_merges()
        flags = {token_id: tuple(self._flags(token_id)) for token_id in self.judged}
        suspects = [token_id for token_id in self.judged if flags[token_id]]
        suspects.sort(key=lambda token_id: self._rank(token_id, flags[token_id][0]))
        self.flags: dict[int, tuple[Flag, ...]] = {i: flags[i] for i in suspects}
        """The flags of each suspect token, with the worst token first."""
        self.wasted = {i for i, found in self.flags.items() if found != ("partial",)}

    def _follow_merges(self) -> None:
        """Fill `formed` and `part_of` by following each token down to its halves.

        Long tokens go first, since a token's count is added to those of its halves.
        """
        uses, merges = self._usage.uses, self._vocabulary.merges
        for token_id in sorted(merges, key=lambda i: -len(self._vocabulary.tokens[i] or b"")):
            if not self.formed[token_id]:
                continue
            heir = max(token_id, self.part_of.get(token_id, token_id), key=uses.__getitem__)
            for half in merges[token_id]:
                self.formed[half] += self.formed[token_id]
                if half not in self.part_of or uses[heir] > uses[self.part_of[half]]:
                    self.part_of[half] = heir

    def _flags(self, token_id: int) -> Iterator[Flag]:
        uses, formed = self._usage.uses[token_id], self.formed[token_id]
        if self._is_concentrated(token_id):
            yield "concentrated"
        if not formed and is_unreachable(self._vocabulary, token_id):
            yield "unreachable"
        if not uses:
            yield "unused"
        if uses < _SCAFFOLD_SHARE * formed and uses < _SCAFFOLD_RATE * self.total_uses:
            yield "scaffold"
        if 0 < uses < max(_RARE_USES, _RARE_RATE * self.total_uses):
            yield "rare"
        if is_partial(self._vocabulary.tokens[token_id] or b""):
            yield "partial"

    def _is_concentrated(self, token_id: int) -> bool:
        usage = self._usage
        uses, (held, holders) = usage.uses[token_id], usage.held[token_id]
        for source in self.undivided:
            held -= usage.scales[source] * usage.uses_by_source[source][token_id]
        if uses < _CONCENTRATED_USES or held < _CONCENTRATED_SHARE * uses:
            return False
        # A common word stays common, however often one document repeats it.
        ordinary = max(_ORDINARY_DOCUMENTS, _ORDINARY_SHARE * self.total_documents)
        others = usage.documents[token_id] - holders
        return others < ordinary and self.total_documents >= FEWEST_DOCUMENTS

    def _rank(self, token_id: int, worst: Flag) -> tuple[int, float]:
        uses, (held, _) = self._usage.uses[token_id], self._usage.held[token_id]
        within = -held / (uses + _DOUBTED_USES) if worst == "concentrated" else uses
        return FLAGS.index(worst), within
