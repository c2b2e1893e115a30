"""Reads the parallel text on which `--balance` compares languages to choose the sources' shares.

The tokenizer depends on that text through the shares, so it is recorded as seen in training.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from toktui.engine.base.context import Context, Notice
from toktui.engine.base.errors import Cancelled, ToktuiError, UsageError
from toktui.engine.base.files import user_path
from toktui.engine.base.units import listed
from toktui.engine.hub import ntrex
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.balance_report import BalanceReport
from toktui.engine.runs.parallel import LanguageCosts, ParallelText, language_of, read_parallel
from toktui.engine.runs.seen import Seen
from toktui.rustbpe import _core

_FEWEST_LINES = 50


@dataclass(frozen=True)
class SearchText:
    seen: Seen
    """The record of all the text that `--balance` and `--searched-on` name."""
    files: tuple[Path, ...] = ()
    """The files in the folders that those options name. No output may replace them."""
    warnings: tuple[Notice, ...] = ()
    parallel: ParallelText | None = None
    """The text of `--balance` in the sources' languages, and in English if it has that."""
    languages: tuple[str | None, ...] = ()
    """The language of each source, or None for a source that keeps its share."""
    report: BalanceReport | None = None
    """The result of the search for shares, or None until it is done."""


def read_search_text(recipe: Recipe, context: Context) -> SearchText:
    seen, warnings = Seen(), []
    folders = map(user_path, filter(None, (*recipe.searched_on, recipe.balance)))
    files = tuple(file for folder in folders for file in folder.glob("*") if file.is_file())
    for name in recipe.searched_on:
        try:
            _record(read_parallel(name, context), seen)
        except Cancelled:
            raise
        except ToktuiError as error:  # the shares are known, so the merges do not need it
            seen.is_complete = False
            text = f"{error.cause} The shares were searched on it, so unseen text is not known."
            warnings.append(Notice("warning", text))
    if recipe.balance is None:
        return SearchText(seen, files, tuple(warnings))
    whole = read_parallel(ntrex.narrowed(recipe.balance, map(language_of, recipe.sources)), context)
    _record(whole, seen)
    languages = _languages_of(recipe.sources, whole)
    warnings += _about_partners(recipe.sources, languages, whole)
    searched = set(filter(None, languages))
    # With equal counts, the reference is English if that is there, and otherwise the first.
    reference = LanguageCosts(dict.fromkeys([*sorted(searched), *whole.lines], 1)).reference
    parallel = whole.only({*searched, reference or ""})
    return SearchText(seen, files, tuple(warnings), parallel, languages)


def about_overlap(parallel: ParallelText, trained_on: Seen) -> Iterator[Notice]:
    """Warn if the training text includes the parallel text, whose token counts are then too low."""
    included = []
    for language, lines in parallel.lines.items():
        batch = _core.Batch.from_strings([parallel.as_stored(language), *lines])
        has_file, *has_lines = trained_on.documents.find(batch)
        if has_file or sum(has_lines) > len(lines) / 2:
            included.append(language)
    if included:
        text = (
            f"The sources include text of {parallel.name} ({listed(included)}), so the shares "
            "fit that text and its costs are too low. Balance on lines that training does not read."
        )
        yield Notice("warning", text)


def _record(parallel: ParallelText, seen: Seen) -> None:
    """Add the parallel text to `seen` by file and by line, as either may be read as a document."""
    for language, lines in parallel.lines.items():
        documents = [parallel.as_stored(language), *filter(str.strip, lines)]
        seen.documents.add(_core.Batch.from_strings(documents))


def _languages_of(sources: Sequence[str], parallel: ParallelText) -> tuple[str | None, ...]:
    by_stem = {language.lower(): language for language in parallel.lines}
    languages = tuple(by_stem.get(language_of(source).lower()) for source in sources)
    if len(found := set(filter(None, languages))) < 2:
        how_many = f"only {found.pop()}" if found else "none"
        raise UsageError(
            f"--balance needs sources in two or more of the languages of {parallel.name} "
            f"({listed(list(parallel.lines))}), and these have {how_many}.",
            "Give each language as a source that is named after it, as in corpus/*.txt.",
            "balance",
        )
    return languages


def _about_partners(
    sources: Sequence[str], languages: Sequence[str | None], parallel: ParallelText
) -> Iterator[Notice]:
    pairs = zip(sources, languages, strict=True)
    if alone := [source for source, language in pairs if language is None]:
        text = f"{parallel.name} has no language for {_all(alone)}, so the share of each stays."
        yield Notice("warning", text)
    if unused := [language for language in parallel.lines if language not in languages]:
        text = f"These languages of {parallel.name} have no source, and are not balanced"
        yield Notice("warning", f"{text}: {_all(unused)}.")
    if (lines := len(next(iter(parallel.lines.values())))) < _FEWEST_LINES:
        text = f"{parallel.name} has only {lines} lines, so the shares may fit its accidents."
        yield Notice("warning", f"{text} Give it a few hundred.")


def _all(names: Iterable[str]) -> str:
    return ", ".join(names)
