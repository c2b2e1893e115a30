"""The programs that train models, such as nanoGPT, and the files of token ids that each reads."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Trainer:
    name: str
    files: str
    file_name: str
    options: dict[str, Any] = field(default_factory=dict)
    """The options of `toktui encode` that write this trainer's files."""


TRAINERS = (
    Trainer("Plain ids", "one NumPy array of ids", "tokens.npy"),
    Trainer("nanoGPT", "bare ids, as .bin", "train.bin"),
    Trainer("llm.c", "a .bin with its header", "llmc.bin", {"header": "llmc"}),
    Trainer("Megatron", "a .bin and its .idx", "megatron.bin", {"index": "megatron"}),
    Trainer("nanotron", "datatrove's three .ds files", "tokens.ds"),
    Trainer("Fine-tuning", "chats and masks, as .parquet", "sft.parquet", {"chat": True}),
)
