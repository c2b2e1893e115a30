"""`Format`, which describes an export format, and checks of whether one can hold a tokenizer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from toktui.engine.base.context import Context
from toktui.engine.recipe.kinds import COUNT, NAME, SWITCH
from toktui.engine.recipe.options import option
from toktui.engine.tokenizer.vocabulary import Vocabulary


class Verification(NamedTuple):
    """The outcome of checking the files of an export."""

    verified: bool
    """True only if the library that the format is meant for read the files."""
    summary: str
    """Sentences for the user on which checks ran, and what they showed."""

    def and_also(self, other: "Verification") -> "Verification":
        return Verification(self.verified and other.verified, f"{self.summary} {other.summary}")


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    """The options of an export. Only the `model` format uses them."""

    model: str | None = option(
        None, NAME, "Options", "Model",
        "For --format model: the base model's folder or hf:OWNER/NAME.",
        metavar="MODEL", unset="where the base tokenizer came from",
    )  # fmt: skip
    pad_to: int = option(
        0, COUNT, "Options", "Pad to", "For --format model: round the rows up to a multiple of N."
    )
    untested_model: bool = option(
        False, SWITCH, "Options", "Untested model",
        "For --format model: prune a type of model on which pruning was not tested.",
    )  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Format:
    """A file format that tokenizers can be exported to, with the functions that write it."""

    name: str
    readers: str
    """The programs that read this format, in a few words."""
    holds: str
    """What its files hold, in a few words."""
    default_name: str
    file_names: tuple[str, ...] = ()
    """The files of a format that is a folder. `{size}` stands for the vocabulary's size."""
    write: Callable[[Vocabulary], Sequence[bytes]] = lambda vocabulary: ()
    """Returns the content of each file, in the order of `file_names`."""
    build: Callable[[Path, Vocabulary, ExportSettings, Context], None] | None = None
    """Fills an empty folder. A format too large for memory has this instead of `write`."""
    inputs: Callable[[Vocabulary, ExportSettings], Iterable[Path]] = lambda vocabulary, settings: ()
    """The files and folders that `build` reads, which must not be written over."""
    superseded: Callable[[Path], Iterable[Path]] = lambda folder: ()
    """Lists the files of an earlier export in a folder, which `--force` removes."""
    read_beside: Callable[[Path], Iterable[Path]] = lambda folder: ()
    """Lists the other files in a folder that readers also load. Verification includes them."""
    check_ready: Callable[[Vocabulary, Context], None] = lambda vocabulary, context: None
    """Called before training, to raise early if `build` would fail afterwards."""
    verify: Callable[[Sequence[Path], Vocabulary, Sequence[str]], Verification]
    """Loads the written files and tries them on texts. Raises `MismatchError` if they differ."""
    usage: Callable[[Path, Vocabulary], str]
    """Returns Python code that loads the export at a path."""
    obstacle: Callable[[Vocabulary], str | None] = lambda vocabulary: None
    """Says why the format cannot hold a tokenizer, or None. It is also asked before training."""
    caveat: Callable[[Vocabulary], str | None] = lambda vocabulary: None
    """Returns a note for the user about a tokenizer that the format can hold, or None."""
    warnings: Callable[[Vocabulary, Path], Iterable[str]] = lambda vocabulary, path: ()
    """Lists the ways in which readers of an export at a path will differ from toktui."""

    @property
    def is_folder(self) -> bool:
        return bool(self.file_names or self.build)

    def files(self, path: Path, size: int) -> tuple[Path, ...]:
        return tuple(path / name.format(size=size) for name in self.file_names) or (path,)


class MismatchError(Exception):
    """A written file does not behave as the tokenizer does."""


def missing_bytes(vocabulary: Vocabulary, *, in_text: bool = False) -> str | None:
    """Describe the bytes that have no token, if any. `in_text` ignores those not used in UTF-8."""
    unused = (0xC0, 0xC1, *range(0xF5, 0x100)) if in_text else ()
    missing = [f"0x{b:02x}" for b in vocabulary.model.table.missing_bytes() if b not in unused]
    if not missing:
        return None
    examples = ", ".join(missing[:3]) + (", …" if len(missing) > 3 else "")
    return f"{len(missing)} of the 256 bytes ({examples})"


def needs_bpe(vocabulary: Vocabulary) -> str | None:
    """Why a format for BPE cannot hold this tokenizer, or None."""
    model = vocabulary.model
    return None if model.is_bpe else f"it holds BPE tokenizers, and this is a {model.name} model"


def needs_plain(vocabulary: Vocabulary) -> str | None:
    """Why a format with only a pattern, tokens and specials cannot hold this tokenizer, or None."""
    if obstacle := needs_bpe(vocabulary):
        return obstacle
    stages = " or ".join(list(vocabulary.beyond_tiktoken.values())[:2])
    return f"it has no place for {stages}, so its readers would give other ids" if stages else None


def needs_bytes(vocabulary: Vocabulary) -> str | None:
    """Why a format that tiktoken reads cannot hold this tokenizer, or None."""
    return needs_plain(vocabulary) or needs_merging(vocabulary)


def needs_merging(vocabulary: Vocabulary) -> str | None:
    """Why a format for byte-level BPE cannot hold this tokenizer, or None."""
    if vocabulary.model.alphabet != "bytes":
        return "it holds byte-level tokenizers, and this one is built on characters"
    if vocabulary.model.matching != "merges":
        return "it encodes by merging, and this tokenizer takes the longest match"
    return None
