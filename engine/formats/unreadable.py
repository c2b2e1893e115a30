"""Valid tokenizer files that toktui does not read. Each gets an error that says what to do."""

from typing import NoReturn

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.loader import Candidate, Loader, LoaderContext

_WORDPIECE_MARKS = {b"[PAD]", b"[UNK]", b"[CLS]"}


def _refuse_wordpiece_list(file: Candidate, how: LoaderContext) -> NoReturn:
    raise ToktuiError(
        f"{file.path} is a bare WordPiece vocabulary, which toktui does not read.",
        "Give the model's tokenizer.json. If it has none, transformers writes one: "
        "AutoTokenizer.from_pretrained(FOLDER).save_pretrained(OUT).",
    )


LOADER = Loader(
    in_folders=("vocab.txt",),
    recognises=lambda file: not _WORDPIECE_MARKS.isdisjoint(file.head.splitlines()),
    read=_refuse_wordpiece_list,
)
