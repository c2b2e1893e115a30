"""The rows of the recipe form. Most are named after a field of `Recipe` or `Resources`."""

from dataclasses import dataclass
from typing import get_args

from toktui.engine.recipe.presets import PRESETS
from toktui.engine.sources import INPUT_FORMATS, ON_ERROR
from toktui.engine.tokenizer.patterns import PATTERN_NAMES
from toktui.engine.tokenizer.vocabulary import Alphabet


@dataclass(frozen=True)
class Option:
    name: str
    label: str
    hint: str
    unset: str = "no limit"
    """What to show where the preset gives no value."""
    choices: tuple[str, ...] = ()


# fmt: off
COMMON = (
    Option("preset", "Preset", "", "none", tuple(PRESETS)),
    Option("vocab_size", "Vocabulary", "Every id: the bytes, the merges and the specials."),
    Option("pattern", "Pattern", "How text is first cut into words. No merge crosses a cut.",
           "nanochat", PATTERN_NAMES),
    Option("sample_mb", "Sample, MB", "Read only this much text. Tune measures how much is enough.",
           "all"),
    Option("mix", "Mix", "Each source's share of the training bytes, as in 60,30,10.", "by size"),
    Option("extend", "Extend", "Continue a tokenizer, keeping its ids: gpt2, gpt4, a run, a path.",
           "nothing"),
    Option("superword_from", "Superwords at", "From this many tokens on, merges may cross spaces. "
           "Try four fifths of the vocabulary.", "off"),
    Option("name", "Name", "The run's name. Left empty, it comes from the data.", "automatic"),
)
RARE = (
    Option("alphabet", "Alphabet", "Start from the 256 bytes, or from the text's characters.",
           choices=get_args(Alphabet)),
    Option("special", "Add specials", "Special tokens to add, with spaces between.", "none"),
    Option("no_specials", "Preset specials", "Whether to keep the preset's special tokens.",
           "yes", ("yes", "no")),
    Option("regex", "Own regex", "In place of the pattern. It must match every character.", "none"),
    Option("max_chars", "Max characters", "Stop after this many characters, as in 2B."),
    Option("doc_cap", "Document cap", "Crop each document to this many characters."),
    Option("max_docs", "Max documents", "Stop after this many documents."),
    Option("min_frequency", "Min frequency", "Stop merging when the best pair is rarer than this."),
    Option("max_token_bytes", "Max token bytes", "Make no token longer than this."),
    Option("validation", "Held-out source", "Text to measure on, not train on.", "automatic"),
    Option("input_format", "Input format", "What the files are, where their names mislead.",
           "auto", INPUT_FORMATS),
    Option("text_separator", "Separator", "What parts documents in plain text: \\n is a line end, "
           "and none keeps files whole."),
    Option("on_error", "Invalid UTF-8", "Replace it with U+FFFD, skip it, or fail.",
           choices=ON_ERROR),
    Option("threads", "Threads", "How many cores to use. The result is the same.", "all"),
    Option("max_memory", "Max memory", "Stop rather than use more than this, as in 8GB.",
           "automatic"),
)
# fmt: on
OPTIONS = {option.name: option for option in COMMON + RARE}
