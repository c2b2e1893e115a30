"""Completes the tokenizers that Llama 3, Llama 4, Qwen, Kimi and gpt-oss publish as rank files.

A rank file, which is tiktoken's format, lists only the ordinary tokens. The split pattern, the
normaliser and the special tokens are in the maker's code, so they are repeated here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toktui.engine.formats.hf import processors, reading, settings
from toktui.engine.formats.llama_cpp import KIMI_PATTERN
from toktui.engine.formats.parsing import DamagedError
from toktui.engine.hub import model_files
from toktui.engine.tokenizer.models import Bpe
from toktui.engine.tokenizer.stages import Normalization, Stages
from toktui.engine.tokenizer.vocabulary import ModelConfig, Vocabulary
from toktui.rustbpe import _core


@dataclass(frozen=True)
class Published:
    """The parts of one published tokenizer that its rank file lacks."""

    pattern_name: str
    special_names: Callable[[], list[str]]
    """The special tokens, whose ids follow the last rank. Each is written `<|name|>`."""
    normalization: Normalization | None = None
    bos: str | None = None
    """The token that its model expects before each text."""

    def complete(self, table: _core.TokenTable, path: Path) -> Vocabulary:
        pattern = _core.PATTERNS[self.pattern_name]
        vocabulary = Vocabulary(
            Stages(pattern=pattern, normalization=self.normalization), Bpe(table)
        )
        vocabulary = beginning_with(self.bos, vocabulary) if self.bos else vocabulary
        return vocabulary.with_specials(f"<|{name}|>" for name in self.special_names())


def beginning_with(bos: str, vocabulary: Vocabulary) -> Vocabulary:
    """Add a post-processor, so that the tokenizer's exports put `bos` before each text."""
    components = {"post_processor": processors.template(bos)}
    return replace(vocabulary, config=ModelConfig(components, token_texts=(bos,)))


def _fill(names: str, count: int, filler: str, numbers: Sequence[int] = range(2048)) -> list[str]:
    """Expand the space-separated `names` to a list of `count` names of special tokens.

    Each `*`, and each place after the last name, becomes `filler` with the next of `numbers`.
    """
    slots, unused = names.split(), iter(numbers)
    slots += ["*"] * (count - len(slots))
    return [f"{filler}_{next(unused)}" if name == "*" else name for name in slots]


def _llama3() -> list[str]:
    names = (
        "begin_of_text end_of_text * * finetune_right_pad_id step_id start_header_id "
        "end_header_id eom_id eot_id python_tag image"
    )
    return _fill(names, 256, "reserved_special_token")


def _llama4() -> list[str]:
    basic = "begin_of_text end_of_text fim_prefix fim_middle fim_suffix"
    chat = "header_start header_end eom eot step * * * * * * python_start python_end"
    vision = "image_start image_end * * tile_x_separator tile_y_separator * * * * image * patch"
    reasoning = "* " * 8 + "reasoning_thinking_start reasoning_thinking_end"
    chat_numbers = [*range(6), *range(8, 69)]
    return [
        *basic.split(),
        *_fill(
            f"{chat} finetune_right_pad", 75, "text_post_train_reserved_special_token", chat_numbers
        ),
        *_fill(vision, 1054, "vision_reserved_special_token"),
        *_fill(reasoning, 10, "reasoning_reserved_special_token"),
        *_fill("", 904, "reserved_special_token"),
    ]


def _kimi(table: _core.TokenTable, path: Path) -> Vocabulary:
    """Build Kimi's tokenizer from its ranks. The model's settings name some of the next 256 ids."""
    is_a_models = path.name == model_files.RANKS
    beside = settings.read(path.parent) if is_a_models else settings.TokenizerSettings()
    config = path.with_name(settings.CONFIG_NAME)
    names = {rank: f"<|reserved_token_{rank}|>" for rank in range(len(table), len(table) + 256)}
    added = reading.checked_added_tokens(beside.added_tokens, config)
    names |= {token["id"]: token["content"] for token in added}
    if min(names) < len(table) or len(set(names.values())) < len(names):
        raise DamagedError(config, f"its added tokens do not fit the ranks in {path.name}")
    specials = {text: rank for rank, text in names.items()}
    vocabulary = Vocabulary(Stages(pattern=KIMI_PATTERN, specials=specials), Bpe(table))
    return settings.configure(vocabulary, beside, beside.roles)


BY_SHA256: dict[str, Callable[[_core.TokenTable, Path], Vocabulary]] = {
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": Published(
        "llama3", _llama3, bos="<|begin_of_text|>"
    ).complete,
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed": Published(
        "o200k", _llama4, bos="<|begin_of_text|>"
    ).complete,
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": Published(
        "qwen2", lambda: _fill("endoftext im_start im_end", 208, "extra"), "nfc"
    ).complete,
    "b6c497a7469b33ced9c38afb1ad6e47f03f5e5dc05f15930799210ec050c5103": _kimi,
}


def harmony(o200k: Vocabulary) -> Vocabulary:
    """Add gpt-oss's special tokens to the o200k tokenizer.

    One id then has two names, `<|endofprompt|>` and `<|reserved_200018|>`.
    """
    names = "startoftext endoftext * * return constrain * channel start end message * * * call"
    slots = names.split() + ["*"] * 1075
    specials = {
        f"<|reserved_{rank}|>" if name == "*" else f"<|{name}|>": rank
        for rank, name in enumerate(slots, len(o200k.tokens))
    }
    return o200k.with_stages(specials={**o200k.specials, **specials})
