"""The splits (pre-tokenizers) that are compiled into llama.cpp, and toktui's equivalent of each.

A GGUF file stores only the name of its split, never the regex. So a tokenizer can run in llama.cpp
only if it splits text as one of these does.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from toktui.engine.tokenizer.patterns import resolve_pattern
from toktui.engine.tokenizer.stages import AddedToken, SplitStep, Stages
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

PATTERNS_IT_HAS = (
    "gpt2, llama3, rustbpe, qwen2, qwen35, deepseek, and nanochat or multilingual with --digits 1"
)

PHI3_PLAIN = frozenset({"<unk>", "<s>", "<|endoftext|>"})
"""The special tokens of Phi-3 that do not strip the whitespace after them. All others do."""

_KIMI_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_KIMI_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
KIMI_PATTERN = (
    r"[\p{Han}]+"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{_KIMI_UPPER}*{_KIMI_LOWER}+{_CONTRACTION}"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{_KIMI_UPPER}+{_KIMI_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class Split(NamedTuple):
    """One of llama.cpp's pre-tokenizers, with the other behaviour that its name switches on."""

    name: str
    whole_words: bool = False
    """Whether llama.cpp skips merging for a word that is itself a token."""
    difference: str = ""
    """Describes any text that llama.cpp splits differently from toktui."""
    adds_bos: bool = False
    """Whether llama.cpp puts bos before each text, if the file does not say either way."""


_AT_THE_END = "whitespace that ends a text"
_BEYOND_ASCII = "combining marks, and changes of case outside ASCII"
_LLAMA3 = Split("llama-bpe", whole_words=True, adds_bos=True)

# llama.cpp's split for each pair of values of toktui's --pattern and --digits.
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
    ("tekken", None): Split("tekken", True, _BEYOND_ASCII, adds_bos=True),
}


def _regexes(*regexes: str) -> Stages:
    return Stages(steps=tuple(SplitStep("regex", regex) for regex in regexes))


_DEEPSEEK_CJK = r"[\x{0800}-\x{9fa5}\x{ac00}-\x{d7ff}]+"
# The regex of DeepSeek's first models lists every letter that has a case, except those in the
# ranges excluded here.
_DEEPSEEK_LETTER = (
    r"[\p{Lu}\p{Ll}\p{Lt}&&[^\x{560}-\x{588}\x{10c7}-\x{10ff}\x{1c80}-\x{1c8a}\x{2d00}-\x{2d2d}"
    r"\x{a790}-\x{a7ff}\x{ab30}-\x{ab6d}\x{10570}-\x{105bc}\x{10d50}-\x{10d85}\x{16e40}-\x{1dfff}]]"
)
_DEEPSEEK_MARK = r"[!-/:-~\x{ff01}-\x{ff0f}\x{ff1a}-\x{ff5e}\x{2018}-\x{201f}\x{3000}-\x{3002}]"

# The splits that come only with a model's tokenizer, since no --pattern names them.
_OF_MODELS = {
    Split("deepseek-llm"): _regexes(
        r"[\r\n]",
        rf"\s?{_DEEPSEEK_LETTER}+",
        rf"\s?{_DEEPSEEK_MARK}+",
        r"\s+\z",
        _DEEPSEEK_CJK,
        r"\p{N}+",
    ),
    Split("deepseek-coder"): _regexes(
        r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_CJK, r"\p{N}"
    ),
    Split("falcon"): Stages(
        steps=(
            SplitStep("punctuation", "", "Contiguous"),
            SplitStep("regex", _core.PATTERNS["gpt2"]),
            SplitStep("bytes"),
            SplitStep("digits", "", "Contiguous"),
            SplitStep("regex", "[0-9][0-9][0-9]"),
        )
    ),
    Split("kimi-k2", False, _BEYOND_ASCII): Stages(pattern=KIMI_PATTERN),
}

# llama.cpp's other names for each of those splits.
_ALIASES = {
    "gpt-2": "phi-2 mpt olmo jais trillion granite-docling gigachat jina-es jina-de a.x-4.0 mellum "
    "exaone4",
    "smollm": "starcoder refact command-r codeshell exaone minerva-7b mellum2",
    "llama-bpe": "llama3 llama-v3 falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano",
    "dbrx": "smaug-bpe chatglm-bpe",
    "glm4": "glm5",
    "qwen2": "deepseek-r1-qwen kormo f2llmv2 stablelm2 hunyuan solar-open megrez grok-2",
    "deepseek-v3": "hunyuan-dense joyai-llm hy_v4",
    "gpt-4o": "llama4 kanana2 talkie minimax-m2",
}


def _each_split() -> Iterator[tuple[Split, Stages]]:
    """Yield each of llama.cpp's splits with the `Stages` that describe it in toktui.

    A name may come several times. Its first entry is the one that real models of that name use.
    """
    for (name, digits), split in _SPLITS.items():
        yield split, Stages(pattern=resolve_pattern(name, digits))
    for split in (Split("dbrx"), Split("glm4", whole_words=True)):
        yield split, Stages(pattern=resolve_pattern("llama3"))
    yield from _OF_MODELS.items()


def split_named(name: str) -> tuple[Split, Stages] | None:
    """The split that a GGUF file names, if toktui has it."""
    name = next((usual for usual, others in _ALIASES.items() if name in others.split()), name)
    return next((known for known in _each_split() if known[0].name == name), None)


def split_of(vocabulary: Vocabulary) -> Split | None:
    if vocabulary.model.alphabet != "bytes" or vocabulary.stages.prefix_space != "never":
        return None
    for split, stages in _each_split():
        if (stages.pattern, stages.steps) == (vocabulary.pattern, vocabulary.stages.steps):
            is_merged_only = split.name == _LLAMA3.name and not vocabulary.model.whole_words
            return Split("dbrx", False, split.difference) if is_merged_only else split
    return None


def as_in_phi3(named: Mapping[str, int]) -> list[AddedToken]:
    """The tokens after which llama.cpp strips whitespace, if the model's name has "phi-3".

    A GGUF file has no flag for this, so llama.cpp goes by the name.
    """
    return [AddedToken(text, i, rstrip=True) for text, i in named.items() if text not in PHI3_PLAIN]


def advice(vocabulary: Vocabulary) -> str:
    """Advice on converting a model with this tokenizer to GGUF."""
    if vocabulary.model.alphabet != "bytes":
        return ""
    if (split := split_of(vocabulary)) is None:
        return "llama.cpp has no split like this tokenizer's."
    except_for = split.difference and f", which differs on {split.difference}"
    return f"For llama.cpp's converter, the pre-tokenizer's name is {split.name}{except_for}."
