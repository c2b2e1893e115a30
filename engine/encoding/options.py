"""The options of `toktui encode`, and how they choose the file format and the delimiter."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.records import describe
from toktui.engine.encoding.index import IndexKind
from toktui.engine.encoding.layout import LLMC_MOST_TOKENS, WIDTHS, Dtype, Layout, smallest_dtype
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.kinds import COUNT, FRACTION, NAME, NAMES, SWITCH, TEXT
from toktui.engine.recipe.options import changed_options, check_options, option
from toktui.engine.tokenizer.vocabulary import Vocabulary

_TOKENS_OF_TURNS = {
    *("<|im_start|>", "<|im_end|>"),  # ChatML
    "<|assistant_end|>",  # nanochat
    *("<|end|>", "<|return|>"),  # Phi and gpt-oss
    *("<|eot_id|>", "<|eom_id|>", "<|eot|>"),  # Llama
    *("<end_of_turn>", "<turn|>"),  # Gemma
    "<|END_OF_TURN_TOKEN|>",  # Command R
}
"""Tokens that begin or end chat turns. If bos or eos is one, documents get another delimiter."""

_ENDS_OF_TEXT = (
    "<|endoftext|>", "<|end_of_text|>", "<|eos|>", "</s>", "<eos>", "<EOS_TOKEN>", "[EOS]",
)  # fmt: skip


@dataclass(frozen=True)
class Delimiter:
    """The token that marks where documents begin or end.

    With the position "separator", it is written only where the text has the text separator.
    """

    token: str
    id: int
    position: Literal["before", "after", "both", "separator"]

    @property
    def digest_text(self) -> str:
        """The delimiter as stored digests include it, so this wording must never change."""
        return describe("Delimiter", token=self.token, id=self.id, position=self.position)


@dataclass(frozen=True)
class DelimiterPair(Delimiter):
    """The position "both": `token` goes before each document, and `end_token` after it."""

    end_token: str
    end_id: int

    @property
    def digest_text(self) -> str:
        return f"{super().digest_text} {self.end_id}"


@dataclass(frozen=True, kw_only=True)
class ChatSettings:
    """The settings that result from `--chat` and its options."""

    template: str | None
    """The text of the template to use in place of the tokenizer's own, if any."""
    column: str | None
    max_tokens: int
    cuts: bool
    skips_bad_rows: bool


@dataclass(frozen=True, kw_only=True)
class EncodeOptions:
    dtype: Dtype | None = option(
        None, NAME, "Options", "Type", "The ids' type.",
        metavar="TYPE", choices=tuple(WIDTHS), unset="the smaller that fits",
    )  # fmt: skip
    header: Literal["none", "llmc"] = option(
        "none", NAME, "Options", "Header", "For a .bin: none for nanoGPT, llmc for llm.c.",
        metavar="KIND", choices=("none", "llmc"),
    )  # fmt: skip
    index: Literal["none", "megatron"] = option(
        "none", NAME, "Options", "Index", "For a .bin: megatron also writes its .idx.",
        metavar="KIND", choices=("none", "megatron"),
    )  # fmt: skip
    shard_tokens: int = option(
        0, COUNT, "Options", "Shard size",
        "Split the output into files of N tokens, as 100M. With an index, each ends its document.",
        unset="one file",
    )  # fmt: skip
    delimiter: str | None = option(
        None, TEXT, "Documents", "Delimiter", "The special token that marks documents, or none.",
        metavar="TOKEN",
        unset="eos with an index; else the text separator where it stands, if it is special; "
        "else bos",
    )  # fmt: skip
    delimiter_position: Literal["before", "after", "both"] | None = option(
        None, NAME, "Documents", "Delimiter position",
        "Which side of each document it goes on; both writes bos, the document and eos.",
        metavar="SIDE", choices=("before", "after", "both"),
        unset="after with an index, else before",
    )  # fmt: skip
    validation: tuple[str, ...] = option(
        (), NAMES, "Documents", "Held-out source",
        "Encode this text apart, as train.val.bin, and leave its files out of the sources.",
        metavar="SOURCE",
    )  # fmt: skip
    holdout: float = option(
        0.0, FRACTION, "Documents", "Hold out",
        "Encode this share of the documents apart, as in 1%: the same ones that train holds out.",
    )  # fmt: skip
    chat: bool = option(
        False, SWITCH, "Conversations", "Chat",
        "Write each row with the chat template, and a mask of the tokens to learn.",
    )  # fmt: skip
    chat_template: str | None = option(
        None, NAME, "Conversations", "Chat template", "chatml or a Jinja file.",
        metavar="NAME|FILE", unset="the tokenizer's own",
    )  # fmt: skip
    max_tokens: int = option(
        0, COUNT, "Conversations", "Max tokens", "The most tokens that a conversation may have.",
        unset="no limit",
    )  # fmt: skip
    too_long: Literal["drop", "cut"] = option(
        "drop", NAME, "Conversations", "Too long", "What to do with a longer conversation.",
        metavar="ACTION", choices=("drop", "cut"),
    )  # fmt: skip

    def __post_init__(self) -> None:
        check_options(self)
        self._check_chat()
        if self.delimiter_position and self.delimiter == "none":
            cause = "--delimiter none has no position."
            raise UsageError(cause, "Leave out --delimiter-position.", "delimiter_position")
        if self.holdout and self.validation:
            cause = "--holdout and --validation both choose the held-out text."
            raise UsageError(cause, "Give one of them.", "holdout")
        if self.header == "llmc" and self.index == "megatron":
            cause = "Megatron reads ids with no header, so --header llmc cannot go with --index."
            raise UsageError(cause, "Leave one of them out.", "index")
        if self.header == "llmc" and self.shard_tokens > LLMC_MOST_TOKENS:
            cause = f"An llm.c file holds at most {LLMC_MOST_TOKENS:,} tokens."
            raise UsageError(cause, "Try --shard-tokens 100M.", "shard_tokens")

    def _check_chat(self) -> None:
        for name in changed_options(self):
            if name in ("chat_template", "max_tokens", "too_long") and not self.chat:
                raise invalid(name, "is for conversations.", "Add --chat.")
            if name in ("delimiter", "delimiter_position") and self.chat:
                raise invalid(name, "cannot go with --chat.", "The template marks conversations.")
        if self.too_long == "cut" and not self.max_tokens:
            raise invalid("too_long", "needs a limit.", "Give --max-tokens too.")

    def index_for(self, out: Path | None) -> IndexKind | None:
        """The kind of index to write beside `out`. Raises if an option misfits its suffix."""
        suffix = out.suffix.lower() if out else ".bin"
        for name in ("header", "index"):
            if (value := getattr(self, name)) != "none" and suffix != ".bin":
                raise UsageError(f"--{name} {value} is for .bin files.", "Change --out.", name)
        if suffix == ".parquet" and not self.chat:
            raise UsageError("Only --chat writes Parquet.", "Add it, or write .npy or .bin.", "out")
        if suffix == ".parquet" and self.dtype:
            raise invalid("dtype", "is for .npy and .bin files.", "Parquet's ids are int32.")
        if suffix == ".ds" and self.chat:
            remedy = "Name the output like sft.parquet, sft.npy or sft.bin."
            raise UsageError("--chat does not write .ds files.", remedy, "out")
        if suffix == ".ds":
            return "datatrove"
        return "megatron" if self.index == "megatron" else None

    def layout(self, out: Path | None, vocabulary: Vocabulary) -> Layout:
        needed = smallest_dtype(vocabulary.size)
        dtype = self.dtype or needed
        if WIDTHS[dtype] < WIDTHS[needed]:
            cause = f"{dtype} cannot hold this tokenizer's highest id, {vocabulary.size - 1:,}."
            raise UsageError(cause, f"Use --dtype {needed}.", "dtype")
        if out and out.suffix.lower() == ".parquet":
            return Layout("parquet", dtype)
        if out and out.suffix.lower() == ".npy":
            return Layout("npy", dtype)
        return Layout("llmc" if self.header == "llmc" else "bin", dtype)

    def named_delimiter(self, vocabulary: Vocabulary, *, indexed: bool) -> Delimiter | None:
        """The delimiter that `--delimiter` names, if it names one."""
        if self.delimiter in (None, "none"):
            return None
        try:
            return self._delimiter(vocabulary, vocabulary.special_id(self.delimiter or ""), indexed)
        except ToktuiError as error:
            raise UsageError(error.cause, error.remedy, "delimiter") from None

    def default_delimiter(
        self, vocabulary: Vocabulary, separator: str, *, indexed: bool, separated: bool
    ) -> Delimiter | None:
        """The delimiter to use when `--delimiter` names none.

        `separated` says that `separator` divides the documents, rather than rows or files.
        """
        separator_id = vocabulary.specials.get(separator)
        if separator_id is not None and separated and not (indexed or self.delimiter_position):
            return Delimiter(separator, separator_id, "separator")
        start, end = _for_plain_text(vocabulary, "bos"), _for_plain_text(vocabulary, "eos")
        if self.delimiter_position == "both":
            if start is None or end is None:
                role = "bos" if start is None else "eos"
                cause = f"--delimiter-position both needs a {role} token, and there is none."
                remedy = "Choose one side, or name a token for both sides with --delimiter."
                raise UsageError(cause, remedy, "delimiter_position")
            return _pair(vocabulary, start, end)
        candidates = (end if indexed else start, separator_id)
        token_id = next((each for each in candidates if each is not None), None)
        return None if token_id is None else self._delimiter(vocabulary, token_id, indexed)

    def _delimiter(self, vocabulary: Vocabulary, token_id: int, indexed: bool) -> Delimiter:
        if self.delimiter_position == "both":
            return _pair(vocabulary, token_id, token_id)
        usual: Literal["before", "after"] = "after" if indexed else "before"
        return Delimiter(_text_of(vocabulary, token_id), token_id, self.delimiter_position or usual)


def _for_plain_text(vocabulary: Vocabulary, role: Literal["bos", "eos"]) -> int | None:
    """The id of the bos or eos token to use as the delimiter of plain documents.

    If the tokenizer's own bos or eos marks chat turns, an end-of-text token is used instead, or
    else bos, which is all that nanochat puts between documents.
    """
    own = vocabulary.find_special(role)
    if own is None or _text_of(vocabulary, own) not in _TOKENS_OF_TURNS:
        return own
    others = (*map(vocabulary.specials.get, _ENDS_OF_TEXT), vocabulary.find_special("bos"))
    found = (each for each in others if each is not None)
    return next((n for n in found if _text_of(vocabulary, n) not in _TOKENS_OF_TURNS), own)


def _pair(vocabulary: Vocabulary, start: int, end: int) -> DelimiterPair:
    return DelimiterPair(_text_of(vocabulary, start), start, "both", _text_of(vocabulary, end), end)


def _text_of(vocabulary: Vocabulary, token_id: int) -> str:
    return next(text for text, each in vocabulary.named.items() if each == token_id)
