"""The tokenizers of a comparison. They are loaded one at a time, so that memory stays flat."""

from dataclasses import dataclass, replace

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.comparing.request import RECENT_RUNS, CompareRequest
from toktui.engine.evaluation.loading import by_name, load_named, refuse_data_file
from toktui.engine.runs.cutting import cut_tokenizer
from toktui.engine.runs.folders import list_runs
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import RunSummary
from toktui.engine.runs.screening import Records
from toktui.engine.tokenizer.cutting import cut_and_renumber
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True)
class Entrant:
    """A tokenizer in the comparison: its name, size and run, and where to load it from again."""

    name: str
    """The tokenizer's name or path, as the user gave it."""
    source: str | Loaded
    """The name or path to load the tokenizer from again. For a hub model, its downloaded folder."""
    pattern: str | None
    size: int
    run: RunSummary | None
    is_training_known: bool
    has_record: bool
    """Whether it recorded any of the text it was trained on. Runs of early releases did not."""

    def load(self, context: Context) -> Loaded:
        """Load the tokenizer again, without repeating the warnings of the first loading."""
        return load_named(self.source, self.pattern, context.muted())

    def vocabulary(self, size: int | None, context: Context) -> Vocabulary:
        """Load the tokenizer, and cut it to `size` if that is given."""
        loaded = self.load(context)
        if size in (None, self.size):
            return loaded.vocabulary
        try:
            if loaded.vocabulary.model.table.has_list and not loaded.vocabulary.lineage:
                return cut_and_renumber(loaded.vocabulary, size)
            return cut_tokenizer(loaded, size)
        except ToktuiError as error:
            raise ToktuiError(
                f"--equal-size cannot cut {self.name} to {size:,} ids. {error.cause}",
                "Leave it out, or make it smaller with `toktui prune` first.",
            ) from error


def load_entrants(request: CompareRequest, context: Context) -> tuple[list[Entrant], Records]:
    """Load each tokenizer in turn. Return the entrants, and the records of their training text.

    A record tells which documents a tokenizer was trained on. Equal records are returned once.
    """
    given = request.tokenizers or [run.reference for run in list_runs()[:RECENT_RUNS]]
    if not given:
        raise ToktuiError("There is no run yet.", "Make some with `toktui train`, or name others.")
    named = by_name(given, {})
    entrants, records, digests = [], {}, set()
    for done, (name, tokenizer) in enumerate(named.items()):
        context.check()
        context.report(done, len(named), "tokenizers")
        try:
            loaded = load_named(tokenizer, request.pattern, context)
        except Cancelled:
            raise
        except ToktuiError as error:
            if not request.skip_missing:
                refuse_data_file(name, request.reading, context)
                raise
            context.warn(f"Leaving out {name}. {error}")
            continue
        record = loaded.seen
        if (digest := record.digest()) not in digests:
            records[name] = record
            digests.add(digest)
        entrants.append(
            Entrant(
                name=name,
                source=str(loaded.path) if loaded.path and loaded is not tokenizer else tokenizer,
                pattern=request.pattern,
                size=loaded.vocabulary.size,
                # The copy drops the vocabulary and the record that the run has cached, to free
                # them.
                run=loaded.run and replace(loaded.run, frequencies=(), memory_curve=()),
                is_training_known=record.is_complete,
                has_record=bool(record.readings),
            )
        )
    if not entrants:
        raise ToktuiError("None of the tokenizers could be loaded.", "The warnings say why.")
    return entrants, records
