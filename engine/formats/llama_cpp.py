"""The splits that are compiled into llama.cpp. Its files hold a split's name, never its regex."""

from dataclasses import dataclass

from toktui.engine.tokenizer.patterns import resolve_pattern
from toktui.engine.tokenizer.vocabulary import Vocabulary

PATTERNS_IT_HAS = (
    "gpt2, llama3, rustbpe, qwen2, qwen35, deepseek, and nanochat or multilingual with --digits 1"
)


@dataclass(frozen=True)
class Split:
    name: str
    whole_words: bool = False
    """Whether the name also makes llama.cpp use a word that is a token without merging."""
    difference: str = ""
    """Describes any text that llama.cpp splits differently from toktui."""


_AT_THE_END = "whitespace that ends a text"
_BEYOND_ASCII = "combining marks, and changes of case outside ASCII"
_LLAMA3 = Split("llama-bpe", whole_words=True)

# By toktui's pattern and its --digits.
_SPLITS = {
    ("gpt2", None): Split("gpt-2"),
    ("gpt2", "1"): Split("smollm"),
    ("llama3", None): _LLAMA3,
    ("rustbpe", None): _LLAMA3,
    ("qwen2", None): Split("qwen2"),
    ("rustbpe", "1"): Split("qwen2"),
    ("qwen35", None): Split("qwen35"),
    ("multilingual", "1"): Split("qwen35"),
    ("deepseek", None): Split("deepseek-v3"),
    ("gpt4", None): Split("llama-bpe", True, _AT_THE_END),
    ("gpt4", "1"): Split("qwen2", False, _AT_THE_END),
    ("o200k", None): Split("gpt-4o", False, _BEYOND_ASCII),
    ("tekken", None): Split("tekken", True, _BEYOND_ASCII),
}


def split_of(vocabulary: Vocabulary) -> Split | None:
    if vocabulary.model.alphabet != "bytes" or vocabulary.stages.prefix_space != "never":
        return None
    for (name, digits), split in _SPLITS.items():
        if resolve_pattern(name, digits) == vocabulary.pattern:
            is_merged_only = split.name == _LLAMA3.name and not vocabulary.model.whole_words
            return Split("dbrx", False, split.difference) if is_merged_only else split
    return None


def advice(vocabulary: Vocabulary) -> str:
    """Advice on converting a model with this tokenizer to GGUF."""
    if vocabulary.model.alphabet != "bytes":
        return ""
    if (split := split_of(vocabulary)) is None:
        return "llama.cpp has no split like this tokenizer's."
    except_for = split.difference and f", which differs on {split.difference}"
    return f"For llama.cpp's converter, the pre-tokenizer's name is {split.name}{except_for}."
