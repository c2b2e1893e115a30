"""Reading a file or folder in whichever format it is."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.formats import bpe_json, gpt2, hf, hf_reader, nanochat, native, pickled, ranks
from toktui.engine.formats.base import UnsupportedError, id_table, read_json
from toktui.engine.hub import baselines
from toktui.engine.tokenizer.vocabulary import Vocabulary

# A folder's tokenizer is the first of these that it holds.
_IN_FOLDERS = (
    native.FILE_NAME,
    hf.TOKENIZER_NAME,
    nanochat.PICKLE_NAME,
    bpe_json.FILE_NAME,
    gpt2.VOCAB_NAME,
    "encoder.json",
)
_VOCAB_FOR_MERGES = {gpt2.MERGES_NAME: gpt2.VOCAB_NAME, "vocab.bpe": "encoder.json"}
TIKTOKEN_NAMES = {"gpt2": "gpt2", "r50k_base": "gpt2", "cl100k_base": "gpt4", "o200k_base": "o200k"}
_READABLE = (
    "toktui reads a run, toktui.json, tokenizer.json, a pickled tiktoken.Encoding, a rank file, "
    "vocab.json beside merges.txt, and tokenizer_bpe.json."
)


class Reading:
    """`pattern_for(default)` gives the regex for a format that stores none."""

    def __init__(
        self, pattern_for: Callable[[str], str], note: Callable[[str], None], context: Context
    ) -> None:
        self._pattern_for = pattern_for
        self._note = note
        self._context = context

    def read(self, path: Path) -> Vocabulary:
        file = _file_in(path) if path.is_dir() else path
        if (
            path.is_dir()
            and file.name == hf.TOKENIZER_NAME
            and (path / nanochat.PICKLE_NAME).exists()
        ):
            self._note(
                f"Using {file}. The {nanochat.PICKLE_NAME} beside it may be another tokenizer."
            )
        if file.name in _VOCAB_FOR_MERGES:
            return self._read_gpt2(file.with_name(_VOCAB_FOR_MERGES[file.name]), file)
        head = _head(file).removeprefix(b"\xef\xbb\xbf").lstrip()
        if file.suffix == ".json" or head.startswith(b"{"):
            return self._read_json(file)
        if file.suffix in (".pkl", ".pickle") or head.startswith(b"\x80"):
            return self._read_pickle(file)
        if file.suffix in (".tiktoken", ".smtkn") or ranks.looks_like_ranks(head):
            return baselines.recognise(file) or ranks.read(file, self._pattern_for("nanochat"))
        raise ToktuiError(f"{file} is not a tokenizer that toktui can read.", _READABLE)

    def _read_json(self, file: Path) -> Vocabulary:
        document = read_json(file)
        if _is_flat(document):
            names = {vocab: merges for merges, vocab in _VOCAB_FOR_MERGES.items()}
            merges = file.with_name(names.get(file.name, gpt2.MERGES_NAME))
            if merges.exists():
                return self._read_gpt2(file, merges)
            raise ToktuiError(f"{file} is a vocabulary with no {merges.name} beside it.", _READABLE)
        if "model" in document:
            vocabulary = hf_reader.from_json(document, file)
            for part in hf_reader.left_out(document, file):
                self._note(f"toktui does not apply the {part} of {file}.")
            return vocabulary
        if "vocab" in document:
            return bpe_json.from_json(document, file)
        if ("tokens" in document and "format_version" in document) or file.name == native.FILE_NAME:
            return native.from_json(document, file)
        if file.name in _VOCAB_FOR_MERGES.values():
            id_table(document, "it", file)  # names the fault
        raise ToktuiError(f"{file} is not a tokenizer that toktui can read.", _READABLE)

    def _read_gpt2(self, vocab: Path, merges: Path) -> Vocabulary:
        return gpt2.read(vocab, merges, self._pattern_for("gpt2"))

    def _read_pickle(self, file: Path) -> Vocabulary:
        content = pickled.read(file)
        if isinstance(content, Vocabulary):
            return content
        if content not in TIKTOKEN_NAMES:
            raise UnsupportedError(file, f"only the name of an encoding ({content!r})")
        return baselines.load(TIKTOKEN_NAMES[content], self._context)


def _is_flat(document: dict[str, Any]) -> bool:
    return len(document) > 1 and all(type(value) is int for value in document.values())


def _file_in(folder: Path) -> Path:
    for name in _IN_FOLDERS:
        if (folder / name).exists():
            return folder / name
    rank_files = [*folder.glob("*.tiktoken"), *folder.glob("*.smtkn")]
    if len(rank_files) != 1:
        cause = "several rank files" if rank_files else "no tokenizer"
        raise ToktuiError(f"{folder} holds {cause}.", f"Give the file. {_READABLE}")
    return rank_files[0]


def _head(file: Path) -> bytes:
    if file.exists() and not file.is_file():
        raise ToktuiError(f"{file} is not a regular file.", "Save the tokenizer to a file first.")
    try:
        with file.open("rb") as opened:
            return opened.read(4096)
    except OSError as error:
        raise explain_os_error(error, "read", file) from error
