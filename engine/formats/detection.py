"""Reading a file or folder in whichever format it is."""

from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.loader import Candidate, Loader, LoaderContext
from toktui.engine.hub import model_files
from toktui.engine.tokenizer.vocabulary import Vocabulary

_READABLE = (
    "toktui reads a run, toktui.json, tokenizer.json, tekken.json, a pickled tiktoken.Encoding, "
    "a rank file, a SentencePiece model, a GGUF file, vocab.json beside merges.txt, "
    "and tokenizer_bpe.json."
)

_LOADER_MODULES = (
    *("native", "hf", "pickled", "bpe_json", "gpt2", "tekken", "ranks", "sentencepiece", "gguf"),
    "unreadable",
)
"""The formats that can be read. If a folder holds several, the first in this order is used."""


def loaders() -> Iterator[Loader]:
    """Each format's loader in turn. Its module is imported only if the search gets that far."""
    for name in _LOADER_MODULES:
        yield import_module(f"toktui.engine.formats.{name}").LOADER


def read(path: Path, how: LoaderContext) -> Vocabulary:
    file = Candidate(_file_in(path) if path.is_dir() else path)
    if file.path == path / model_files.TOKENIZER and (path / model_files.PICKLE).exists():
        other = f"The {model_files.PICKLE} beside it may be another tokenizer."
        how.context.note(f"Using {file.path}. {other}")
    for loader in loaders():
        if loader.recognises(file):
            return loader.read(file, how)
    raise ToktuiError(f"{file.path} is not a tokenizer that toktui can read.", _READABLE)


def files_of(path: Path) -> tuple[Path, ...]:
    """The files that make up the tokenizer at `path`, as far as their names tell."""
    file = _file_in(path) if path.is_dir() else path
    names = (name for each in loaders() if file.name in each.file_names for name in each.file_names)
    return tuple(filter(Path.is_file, (file, *map(file.with_name, names))))


def start_reader(name: str) -> Callable[[BinaryIO, Path], object] | None:
    """A function that reads the tokenizer from only the start of a file with this name.

    GGUF files have one, since their weights follow the tokenizer. For other formats this is None.
    """
    file = Path(name.lower())
    fitting = (each for each in loaders() if any(map(file.match, each.in_folders)))
    return next((each.read_start for each in fitting if each.read_start), None)


def _file_in(folder: Path) -> Path:
    for glob in (glob for loader in loaders() for glob in loader.in_folders):
        match sorted(folder.glob(glob)):
            case [file]:
                return file
            case [first, second, *_]:
                cause = f"{folder} holds several tokenizers ({first.name}, {second.name})."
                raise ToktuiError(cause, "Give the file.")
    raise ToktuiError(f"{folder} holds no tokenizer.", f"Give the file. {_READABLE}")
