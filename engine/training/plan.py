"""From a recipe to the layout of the ids: where merging starts and ends, and what follows."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from toktui.engine.base.context import Context, Notice
from toktui.engine.chat.template_file import missing_tokens, read_template
from toktui.engine.counting.inputs import pin_latest, split_of
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.presets import PRESETS
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.seen import Seen
from toktui.engine.tokenizer.forcing import forced_word
from toktui.engine.tokenizer.models import Bpe, LongestMatch
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.engine.training import extension, like
from toktui.rustbpe import _core

if TYPE_CHECKING:
    from toktui.engine.training.search_text import SearchText


class Level(NamedTuple):
    """One level of merging: within the matches of `pattern`, until there are `end` ids.

    The first level merges within words. With superwords, a second merges within phrases.
    """

    pattern: str
    end: int


@dataclass(frozen=True)
class Plan:
    """What a training needs besides its text: its recipe, and the tokenizer that it starts from."""

    given: Recipe
    """The recipe as the user gave it, which the run stores."""
    recipe: Recipe
    """The recipe in effect: `--add` is turned into `vocab_size`, and computed shares into `mix`."""
    start: Vocabulary
    """The tokenizer before any new merge: bytes, characters, or what is kept of another one."""
    chat_template: str | None = None
    warnings: tuple[Notice, ...] = ()
    seen_before: Seen = field(default_factory=Seen, compare=False)
    """The record of text that shaped the tokenizer before counting, such as its base's text."""
    base_source: str = ""
    """The path or name that loads the base, the tokenizer that `--extend` or `--like` names.

    If a base to extend was itself made from another tokenizer, this names the earliest of them.
    """
    base_files: tuple[Path, ...] = ()
    """The files of the recipe's base, and any others in its folder."""
    search: "SearchText | None" = field(default=None, compare=False)
    """The parallel text of `--balance` or `--searched-on`. `shares.with_search_text` sets it."""

    @classmethod
    def starting_from(cls, start: Vocabulary, given: Recipe) -> Self:
        template = None if given.chat_template is None else read_template(given.chat_template)
        recipe = given if given.extend is None else extension.with_total_size(given, start)
        if recipe.like is not None:
            like.check(start, recipe)
        plan = cls(given, recipe, start, template)
        untrained = plan.finish(start)
        for text in recipe.token:
            forced_word(untrained, text)  # raises if the text cannot be one token
        for text in (text for text in recipe.added_token if text in start.specials):
            cause = f"{text!r} is a special token of {recipe.base}."
            raise invalid("added_token", cause, "Leave it out.")
        if missing := missing_tokens(template or "", untrained.named):
            warning = (
                f"The chat template uses {', '.join(missing)}, which will be encoded as ordinary "
                "text. Give each as --special."
            )
            fix = {"special": [*recipe.special, *missing]}
            return replace(plan, warnings=(Notice("warning", warning, fix),))
        return plan

    def with_shares(self, mix: tuple[float, ...]) -> Self:
        return replace(self, recipe=replace(self.recipe, mix=mix, temperature=0.0))

    def with_alphabet(self, alphabet: set[str], *, separated: bool) -> Self:
        """The plan with these characters as its first tokens.

        `separated` says that the text has several documents, so that their separator gets a token.
        """
        recipe, preset = self.recipe, PRESETS[self.recipe.preset or "none"]
        leading = recipe.preset_specials if preset.specials_first else ()
        separator = recipe.separator_special if separated else ""
        forced = self.start.splitter.normalize("".join(recipe.token))
        tokens = [char.encode() for char in sorted(alphabet | set(separator) | set(forced))]
        start = self.start.with_tokens((*[None] * len(leading), *tokens)).with_stages(
            specials={text: index for index, text in enumerate(leading)}
        )
        plan = replace(self, start=start.with_specials([separator] if separator else []))
        if plan.merges < 0:
            least = recipe.vocab_size - plan.merges
            cause = f"{recipe.vocab_size:,} has no room for the text's {len(tokens):,} characters"
            remedy = f"Give at least {least:,}, or use --alphabet bytes."
            raise invalid("vocab_size", f"{cause} and the special tokens.", remedy)
        return plan

    @property
    def reads(self) -> tuple[Path, ...]:
        """The files that the options name. Like the sources, no output may replace them."""
        searched = self.search.files if self.search else ()
        own = (self.given.origin.file,) if self.given.origin else ()
        return (*own, *self.recipe.option_files, *self.base_files, *searched)

    @property
    def trailing_specials(self) -> list[str]:
        return self.recipe.specials_beside(self.start.named)

    @property
    def merges(self) -> int:
        return self.recipe.vocab_size - self.start.size - len(self.trailing_specials)

    @property
    def levels(self) -> tuple[Level, ...]:
        words, end = self.start.pattern, self.start.size + self.merges
        if not self.recipe.superword_from:
            return (Level(words, end),)
        phrases = _core.phrase_pattern(words)
        if phrases is None:
            cause = f"cannot tell how the pattern of {self.recipe.base} should span words."
            raise invalid("superword_from", cause, "Leave it out.")
        return Level(words, self.recipe.superword_from), Level(phrases, end)

    @property
    def splits(self) -> list[Vocabulary]:
        """For each level, a tokenizer that splits text as that level does. Counting uses them."""
        phrases = (self.start.with_stages(pattern=level.pattern) for level in self.levels[1:])
        words = like.for_counting(self.start, self.recipe) if self.recipe.like else self.start
        return [words, *phrases]

    def finish(self, merged: Vocabulary) -> Vocabulary:
        """Add what follows the merges: the added tokens, their roles and the chat template."""
        finished = merged.with_specials(self.trailing_specials, matched=self.recipe.added_token)
        finished = finished.with_roles(**self.recipe.roles)
        template = self.chat_template or finished.chat_template
        return replace(
            finished.with_stages(pattern=self.levels[-1].pattern), chat_template=template
        )


def make_plan(recipe: Recipe, context: Context, base: Loaded | None = None) -> Plan:
    """Make as much of the plan as is possible without reading the text.

    A tokenizer of characters also needs `with_alphabet`, once its characters are known.

    `base` is the tokenizer that `recipe.base` names, if it is in memory already.
    """
    recipe = pin_latest(recipe)
    if recipe.base is None:
        return Plan.starting_from(_alphabet(recipe), recipe)
    from toktui.engine.runs.loading import load_tokenizer  # the formats are slow to import

    is_like = recipe.like is not None
    base = base or load_tokenizer(recipe.base, context, pattern=recipe.pattern, stages_only=is_like)
    beside = filter(Path.is_file, base.path.glob("*")) if base.path else ()
    files = (*base.files, *beside)
    if is_like:  # it keeps no merge, and so nothing of the base's training text
        plan = Plan.starting_from(like.untrained(base.vocabulary, recipe), recipe)
        return replace(plan, base_source=base.reference, base_files=files)
    plan = Plan.starting_from(extension.as_base(base, recipe), recipe)
    source = plan.start.lineage.source if plan.start.lineage else ""
    return replace(plan, seen_before=base.seen, base_source=source, base_files=files)


def _alphabet(recipe: Recipe) -> Vocabulary:
    if recipe.alphabet == "bytes":
        return split_of(recipe).with_tokens(BYTE_TOKENS)
    is_longest = PRESETS[recipe.preset or "none"].matching == "longest"
    return replace(split_of(recipe), model=(LongestMatch if is_longest else Bpe)(alphabet="chars"))
