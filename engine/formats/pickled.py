"""Reads and writes a pickled `tiktoken.Encoding`. Reading never runs code that the pickle names."""

import io
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats import published, ranks
from toktui.engine.formats.base import Format, Verification, needs_bytes
from toktui.engine.formats.checks import compare_ids
from toktui.engine.formats.loader import Candidate, Loader, LoaderContext
from toktui.engine.formats.parsing import (
    DamagedError,
    UnsupportedError,
    id_table,
    is_text,
    read_bytes,
    tokens_by_id,
)
from toktui.engine.hub import baselines
from toktui.engine.tokenizer.vocabulary import Vocabulary

TIKTOKEN_NAMES = {"gpt2": "gpt2", "r50k_base": "gpt2", "cl100k_base": "gpt4", "o200k_base": "o200k"}
"""toktui's name for each of tiktoken's built-in encodings."""

_ENCODING = ("tiktoken.core", "Encoding")


class _Shell:
    """Takes the place of `Encoding`, so that its state can be checked before it is used."""

    state: object = None

    def __setstate__(self, state: object) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def __init__(self, path: Path) -> None:
        super().__init__(io.BytesIO(read_bytes(path)))
        self._path = path

    def find_class(self, module: str, name: str) -> type[_Shell]:
        if (module, name) != _ENCODING:
            raise ToktuiError(
                f"Refused to load {self._path}: it names {f'{module}.{name}'!r}, "
                "and a pickle can run code. None of it was run.",
                "toktui reads only a pickled tiktoken.Encoding.",
            )
        return type("Encoding", (_Shell,), {})  # a fresh subclass, as a pickle can alter a class


def dumps(vocabulary: Vocabulary) -> bytes:
    """Pickle the tokenizer as an `Encoding`, without the cost of building a real one."""
    state = {
        "name": "rustbpe",
        "pat_str": vocabulary.pattern,
        "mergeable_ranks": ranks.with_every_byte(vocabulary).ranks,
        "special_tokens": dict(vocabulary.specials),
    }
    # Protocol 3 has no frames, so the pickled state can be spliced between hand-written opcodes.
    whole = pickle.dumps(state, protocol=3)
    header, body = whole[:2], whole[2:-1]
    new = (
        pickle.GLOBAL + "{}\n{}\n".format(*_ENCODING).encode() + pickle.EMPTY_TUPLE + pickle.NEWOBJ
    )
    return header + new + body + pickle.BUILD + pickle.STOP


def read(path: Path) -> Vocabulary | str:
    """Read the pickled tokenizer, or only its name if it is one of tiktoken's own encodings."""
    try:
        loaded = _Unpickler(path).load()
    except ToktuiError:
        raise
    except Exception as error:  # pickle documents that bad input may raise anything
        raise DamagedError(path, "it is not a whole pickle of a tiktoken.Encoding") from error
    state = loaded.state if isinstance(loaded, _Shell) else None
    if isinstance(state, str):
        return state
    if not isinstance(state, dict):
        raise DamagedError(path, "it holds something other than a tiktoken.Encoding")
    return from_state(state, path)


def _load(file: Candidate, how: LoaderContext) -> Vocabulary:
    content = read(file.path)
    if isinstance(content, Vocabulary):
        return content
    if content == "o200k_harmony":
        return published.harmony(baselines.load("o200k", how.context))
    if content not in TIKTOKEN_NAMES:
        raise UnsupportedError(file.path, f"only the name of an encoding ({content!r})")
    return baselines.load(TIKTOKEN_NAMES[content], how.context)


def from_state(state: dict[str, Any], path: Path) -> Vocabulary:
    """Build a tokenizer from the keyword arguments of `tiktoken.Encoding`."""
    mergeable = state.get("mergeable_ranks")
    if not isinstance(mergeable, dict) or not all(type(token) is bytes for token in mergeable):
        raise DamagedError(path, "its mergeable_ranks do not map bytes to ids")
    if not is_text(state.get("pat_str")):
        raise DamagedError(path, "it has no pattern")
    vocabulary = Vocabulary.plain(
        tokens_by_id(mergeable.items(), path),
        state["pat_str"],
        id_table(state.get("special_tokens"), "special_tokens", path),
    )
    return ranks.checked_for_tiktoken(vocabulary, path)


def verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    import tiktoken

    class Unpickler(_Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            super().find_class(module, name)
            return tiktoken.Encoding

    return compare_ids("tiktoken", Unpickler(files[0]).load().encode_ordinary, vocabulary, texts)


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
import pickle
with open({str(path)!r}, "rb") as file:
    tokenizer = pickle.load(file)  # a tiktoken.Encoding"""


FORMAT = Format(
    name="pickle",
    readers="Python with tiktoken",
    holds="a pickled Encoding",
    default_name="tokenizer.pkl",
    write=lambda vocabulary: [dumps(vocabulary)],
    verify=verify,
    usage=_usage,
    obstacle=needs_bytes,
    caveat=ranks.added_bytes_caveat,
    warnings=ranks.warnings,
)

LOADER = Loader(
    in_folders=(FORMAT.default_name,),
    recognises=lambda file: file.path.suffix in (".pkl", ".pickle") or file.head[:1] == b"\x80",
    read=_load,
)
