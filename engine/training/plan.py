"""From a recipe to the layout of the ids: where merging starts, its stages, and what follows."""

from dataclasses import dataclass, field, replace
from typing import Self

from toktui.engine.base.context import Context
from toktui.engine.counting.inputs import split_of
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.presets import PRESETS
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.seen import Seen
from toktui.engine.tokenizer.forcing import forced_word
from toktui.engine.tokenizer.models import Bpe, LongestMatch
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.engine.training import extension
from toktui.engine.training.chat_template import read_template, warn_of_missing_specials
from toktui.rustbpe import _core


@dataclass(frozen=True)
class Stage:
    """Merge within the pieces of `pattern` until there are `end` ids."""

    pattern: str
    end: int


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    """Its `vocab_size` is the total, also where `--add` was given."""
    start: Vocabulary
    """The bytes, the alphabet or the tokenizer to extend."""
    chat_template: str | None = None
    seen_before: Seen = field(default_factory=Seen, compare=False)
    """The text that the tokenizer to extend has seen."""

    @classmethod
    def prepare(cls, recipe: Recipe, context: Context, base: Loaded | None = None) -> Self:
        """Plan as far as can be done without the text. Characters need `with_alphabet` next.

        `base` is the tokenizer that `recipe.extend` names, where it is in memory already.
        """
        if recipe.extend is None:
            return cls.starting_from(_alphabet(recipe), recipe, context)
        from toktui.engine.runs.loading import load_tokenizer  # the formats are slow to import

        base = base or load_tokenizer(recipe.extend, context, pattern=recipe.pattern)
        plan = cls.starting_from(extension.as_base(base, recipe), recipe, context)
        return replace(plan, seen_before=base.seen)

    @classmethod
    def starting_from(cls, start: Vocabulary, recipe: Recipe, context: Context) -> Self:
        template = None if recipe.chat_template is None else read_template(recipe.chat_template)
        if recipe.extend is not None:
            recipe = extension.with_total_size(recipe, start)
        plan = cls(recipe, start, template)
        untrained = plan.finish(plan.start)
        for text in recipe.token:
            forced_word(untrained, text)
        warn_of_missing_specials(template or "", untrained.named, recipe.special, context)
        return plan

    def with_alphabet(self, alphabet: set[str], *, separated: bool) -> Self:
        """Start from these characters. `separated` says that the text has several documents."""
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
    def trailing_specials(self) -> list[str]:
        return self.recipe.specials_beside(self.start.named)

    @property
    def merges(self) -> int:
        return self.recipe.vocab_size - self.start.size - len(self.trailing_specials)

    @property
    def stages(self) -> tuple[Stage, ...]:
        words, end = self.start.pattern, self.start.size + self.merges
        if not self.recipe.superword_from:
            return (Stage(words, end),)
        phrases = _core.phrase_pattern(words)
        if phrases is None:
            cause = f"cannot tell how the pattern of {self.recipe.extend} should span words."
            raise invalid("superword_from", cause, "Extend it without superwords.")
        return Stage(words, self.recipe.superword_from), Stage(phrases, end)

    def finish(self, merged: Vocabulary) -> Vocabulary:
        finished = merged.with_specials(self.trailing_specials).with_roles(**self.recipe.roles)
        template = self.chat_template or finished.chat_template
        return replace(
            finished.with_stages(pattern=self.stages[-1].pattern), chat_template=template
        )


def _alphabet(recipe: Recipe) -> Vocabulary:
    if recipe.alphabet == "bytes":
        return split_of(recipe).with_tokens(BYTE_TOKENS)
    is_longest = PRESETS[recipe.preset or "none"].matching == "longest"
    return replace(split_of(recipe), model=(LongestMatch if is_longest else Bpe)(alphabet="chars"))
