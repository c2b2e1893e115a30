"""Presets, which are named sets of defaults: for a new chat model, or to imitate another tool."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from toktui.engine.tokenizer import chatml
from toktui.engine.tokenizer.chat import NANOCHAT_SPECIALS
from toktui.engine.tokenizer.models import Matching


@dataclass(frozen=True, kw_only=True)
class Preset:
    description: str
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options that this preset changes. Tokens that the user gives are added to its own."""
    specials: tuple[str, ...] = NANOCHAT_SPECIALS
    specials_first: bool = False
    """Whether the special tokens take the first ids, if the alphabet is of characters."""
    separator_is_special: bool = False
    matching: Matching = "merges"
    whole_alphabet: bool = True
    """Whether the alphabet has every character of the sources, even of text beyond the limits."""


PRESETS = {
    "none": Preset(description="Byte-level BPE on all of the text"),
    "nanochat": Preset(
        description="What nanochat's tok_train makes",
        options={"doc_cap": 10_000, "max_chars": 2_000_000_000, "min_frequency": 1},
    ),
    "chat": Preset(
        description="For a new chat model that runs in transformers and llama.cpp",
        options={
            "pattern": "qwen35",
            "whole_characters": True,
            "word_cap": 3,
            "chat_template": chatml.NAME,
            "pad": "<|pad|>",
            "added_token": ("<think>", "</think>", "<tool_call>", "</tool_call>"),
            "token": ("system", "user", "assistant", "tool"),
        },
        specials=("<|endoftext|>", *chatml.SPECIALS),
    ),
    "tinystories": Preset(
        description="Characters and longest match, as the TinyStories tool has them",
        options={
            "alphabet": "chars",
            "pattern": "whitespace",
            "vocab_size": 8192,
            "sample_mb": 512.0,
            "min_frequency": 1,
        },
        specials=("<MASK>",),
        separator_is_special=True,
        matching="longest",
    ),
    "tkn": Preset(
        description="A small vocabulary of characters, to preload TKN's symbol table",
        options={
            "alphabet": "chars",
            "pattern": "words",
            "vocab_size": 2048,
            "max_docs": 100_000,
        },
        specials=("<unk>", "<pad>", "<s>", "</s>"),
        specials_first=True,
        whole_alphabet=False,
    ),
}

IMPLIED_PRESETS = {"fineweb-edu": "nanochat", "climbmix": "nanochat"}
"""The preset that a dataset is trained with, unless another is chosen."""
IMPLIED_SIZES = {"sample": 8192}
"""The vocabulary's default size for a dataset that is too small for the usual one."""
