"""Valid tokenizer files that toktui does not read. Each gets an error that says what to do."""

import re
from collections.abc import Callable
from typing import NoReturn

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.loader import Candidate, Loader, LoaderContext

# A protocol buffer that opens with a piece: its text, and then its score.
_FIRST_PIECE = re.compile(rb"\n[\x07-\x7f]\n([\x01-\x7f])", re.DOTALL)
_WORDPIECE_MARKS = {b"[PAD]", b"[UNK]", b"[CLS]"}


def _is_sentencepiece(file: Candidate) -> bool:
    piece = _FIRST_PIECE.match(file.head)
    return piece is not None and file.head[piece.end() + piece[1][0] :].startswith(b"\x15")


def _refusal(
    what: str, remedy: str, *, in_folders: tuple[str, ...], recognises: Callable[[Candidate], bool]
) -> Loader:
    def refuse(file: Candidate, how: LoaderContext) -> NoReturn:
        raise ToktuiError(f"{file.path} is {what}, which toktui does not read.", remedy)

    return Loader(in_folders=in_folders, recognises=recognises, read=refuse)


_CONVERT = (
    "Give the model's tokenizer.json. If it has none, transformers writes one: "
    "AutoTokenizer.from_pretrained(FOLDER{}).save_pretrained(OUT)."
)

SENTENCEPIECE = _refusal(
    "a SentencePiece model",
    _CONVERT.format(""),
    in_folders=("*.model", "*.model.v*"),
    recognises=_is_sentencepiece,
)
GGUF = _refusal(
    "a GGUF file",
    _CONVERT.format(", gguf_file=NAME"),
    in_folders=("*.gguf",),
    recognises=lambda file: file.head.startswith(b"GGUF"),
)
WORDPIECE_LIST = _refusal(
    "a bare WordPiece vocabulary",
    _CONVERT.format(""),
    in_folders=("vocab.txt",),
    recognises=lambda file: not _WORDPIECE_MARKS.isdisjoint(file.head.splitlines()),
)
