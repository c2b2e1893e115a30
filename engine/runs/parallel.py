"""Parallel text, which says the same in several languages, and what each language costs in it.

A language's cost is the number of tokens that it takes, relative to a reference language.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import Self

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.files import user_path
from toktui.engine.base.units import listed, plural
from toktui.engine.hub import ntrex
from toktui.engine.runs.scoring import Scorer
from toktui.engine.sources import Corpus, ReadOptions, read_texts, resolve
from toktui.rustbpe import _core

_LINE_END = re.compile(r"\r*\n|\r")
_ENGLISH = re.compile(r"(en|eng|english)([-_]\w+)?", re.IGNORECASE)
_NOT_LANGUAGES = ("readme", "license", "licence")
_WHOLE_FILES = ReadOptions(text_separator="", on_error="fail")
_REMEDY = "Give a folder with a file for each language, such as eng.txt and hin.txt, or ntrex."


@dataclass(frozen=True)
class LanguageCosts:
    """How many tokens one tokenizer needs for each language of a parallel text."""

    tokens: Mapping[str, int | None]
    """Each language's token count. None if its text cannot be encoded, or too much is `[UNK]`."""

    @cached_property
    def reference(self) -> str | None:
        """The language whose cost is 1: English if it is there, and otherwise the cheapest."""
        known = self._known
        english = min(filter(_ENGLISH.fullmatch, known), key=len, default=None)
        return english or min(known, key=known.__getitem__, default=None)

    @cached_property
    def costs(self) -> dict[str, float | None]:
        """Each language's tokens as a multiple of the reference's."""
        unit = self._known.get(self.reference or "", 1)
        return {name: count / unit if count else None for name, count in self.tokens.items()}

    @property
    def worst_language(self) -> str:
        """The language with the most tokens. One that cannot be encoded counts as the worst."""
        return max(self.tokens, key=lambda name: self.tokens[name] or float("inf"))

    @property
    def worst_cost(self) -> float | None:
        return self.costs[self.worst_language]

    @property
    def gini(self) -> float | None:
        """The Gini coefficient, which is 0 if all cost the same. None if a count is missing."""
        counts = list(self._known.values())
        if len(counts) < len(self.tokens):
            return None
        return sum(abs(a - b) for a in counts for b in counts) / (2 * len(counts) * sum(counts))

    @property
    def _known(self) -> dict[str, int]:
        return {name: count for name, count in self.tokens.items() if count}


@dataclass(frozen=True)
class ParallelText:
    name: str
    """The folder or the dataset, as the user gave it."""
    lines: Mapping[str, Sequence[str]] = field(repr=False)
    """Each language's lines, without their line ends. All have the same number.

    A line that is blank in one language is blank in all, or that language would seem cheaper.
    """
    stored: Mapping[str, Sequence[str]] = field(repr=False)
    """The lines as each language's file has them, with their line ends."""
    credit: str = ""
    """The authors and the licence of a published dataset, to be shown with its figures."""

    def only(self, languages: Collection[str]) -> Self:
        return replace(self, lines={k: v for k, v in self.lines.items() if k in languages})

    def as_stored(self, language: str) -> str:
        """All the lines with their line ends, which is how a training would have read them."""
        return "".join(self.stored[language])

    def costs(self, scorer: Scorer) -> LanguageCosts:
        """Count each language's tokens, line by line so that line ends do not count."""
        return LanguageCosts({name: _tokens(scorer, each) for name, each in self.lines.items()})


def read_parallel(spec: str, context: Context) -> ParallelText:
    """Read a folder with a file for each language, or `ntrex`, or `ntrex:eng,hin,tam`."""
    is_dataset = ntrex.is_named(spec) and not os.path.lexists(spec)
    if is_dataset:
        paths = ntrex.fetch(spec, context)
        files = {name: resolve([str(path)], _WHOLE_FILES, context) for name, path in paths.items()}
    else:
        files = _files_by_language(spec, context)
    if len(files) < 2:
        cause = f"{spec} has {plural(len(files), 'language')}, and costs need two or more."
        raise ToktuiError(cause, _REMEDY)
    lines, stored = {}, {}
    for language, corpus in files.items():
        lines[language], end = _read_lines(corpus, context)
        stored[language] = [line + end for line in lines[language]]
    _check_aligned({files[language].files[0].name: len(each) for language, each in lines.items()})
    credit = ntrex.CREDIT if is_dataset else ""
    return ParallelText(spec, _without_untranslated(spec, lines, context), stored, credit)


def language_of(path: str) -> str:
    """A file's stem: `hin` for data/hin.txt and for data/hin.jsonl.gz."""
    return PurePath(path).name.partition(".")[0]


def _files_by_language(folder: str, context: Context) -> dict[str, Corpus]:
    if not user_path(folder).is_dir():
        fault = "is not a folder" if user_path(folder).exists() else "does not exist"
        raise ToktuiError(f"{folder} {fault}.", _REMEDY)
    whole = resolve([folder], _WHOLE_FILES, context.muted(), hold_out=False)
    files: dict[str, Corpus] = {}
    for file in whole.files:
        language = language_of(file.path)
        if language.lower() in _NOT_LANGUAGES:
            continue
        if language in files:
            raise ToktuiError(
                f"{files[language].name} and {file.name} are both the language {language!r}.",
                "Keep one file for each language, and begin its name with the language.",
            )
        files[language] = replace(whole, files=(replace(file, in_folder=False),), names=())
    return files


def _read_lines(corpus: Corpus, context: Context) -> tuple[list[str], str]:
    """Return a file's lines, and their line end. In a table or JSON Lines, each row is a line."""
    lines, line_end = read_texts(corpus, context), "\n"
    if len(lines) == 1:
        text = lines[0].removeprefix("\ufeff")
        lines, line_end = _LINE_END.split(text), "\r\n" if "\r\n" in text else "\n"
    while lines and not lines[-1].strip():
        lines.pop()
    if not lines:
        raise ToktuiError(f"{corpus.name} has no text.", "Remove it from the parallel text.")
    return lines, line_end


def _check_aligned(lines_by_file: Mapping[str, int]) -> None:
    usual = Counter(lines_by_file.values()).most_common(1)[0][0]
    model = next(name for name, count in lines_by_file.items() if count == usual)
    if odd := [f"{name} has {count:,}" for name, count in lines_by_file.items() if count != usual]:
        raise ToktuiError(
            f"{model} has {plural(usual, 'line')}, but {listed(odd)}.",
            "Every file of a parallel text needs the same lines, in the same order.",
        )


def _without_untranslated(
    spec: str, lines: dict[str, list[str]], context: Context
) -> dict[str, list[str]]:
    blanks = Counter(at for each in lines.values() for at, x in enumerate(each) if not x.strip())
    if untranslated := sorted(at for at, count in blanks.items() if count < len(lines)):
        context.note(
            f"Dropped {plural(len(untranslated), 'line')} of {spec} that only some languages have. "
            f"The first is line {untranslated[0] + 1:,}."
        )
    return {
        language: ["" if at in blanks else line for at, line in enumerate(each)]
        for language, each in lines.items()
    }


def _tokens(scorer: Scorer, lines: Sequence[str]) -> int | None:
    try:
        score = scorer.score(_core.Batch.from_strings(lines))
    except _core.TextError:
        return None
    return score.tokens if score.is_comparable else None
