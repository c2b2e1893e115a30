"""Writes nanochat's `tokenizer/` folder.

It holds a pickled `tiktoken.Encoding`, and a torch tensor of each token's length in bytes.
"""

import io
import pickle
import struct
from collections.abc import Sequence
from pathlib import Path

from toktui.engine.base.files import nanochat_base
from toktui.engine.formats import npy, pickled, ranks
from toktui.engine.formats.base import Format, Verification, needs_bytes
from toktui.engine.formats.checks import installed_version
from toktui.engine.hub import model_files
from toktui.engine.tokenizer.vocabulary import Vocabulary

PICKLE_NAME = model_files.PICKLE
LENGTHS_NAME = "token_bytes.pt"


def default_folder() -> Path:
    return nanochat_base() / "tokenizer"


def int32_tensor(values: bytes) -> bytes:
    """Build a file that `torch.load` reads as a flat tensor of these little-endian int32 values."""
    import zipfile

    records = {
        "data.pkl": _tensor_pickle(len(values) // 4),
        "byteorder": b"little",
        "data/0": values,
        "version": b"3\n",
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in records.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), content)  # dated 1980: repeatable
    return buffer.getvalue()


def _tensor_pickle(length: int) -> bytes:
    """A pickle of `_rebuild_tensor_v2(storage, 0, (length,), (1,), False, OrderedDict())`."""

    def text(value: bytes) -> bytes:
        return pickle.BINUNICODE + struct.pack("<I", len(value)) + value

    def number(value: int) -> bytes:
        return pickle.BININT + struct.pack("<i", value)

    def name(module: bytes, attribute: bytes) -> bytes:
        return pickle.GLOBAL + module + b"\n" + attribute + b"\n"

    def group(*items: bytes) -> bytes:
        return pickle.MARK + b"".join(items) + pickle.TUPLE

    kind = name(b"torch", b"IntStorage")
    storage = group(text(b"storage"), kind, text(b"0"), text(b"cpu"), number(length))
    hooks = name(b"collections", b"OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE
    shape, stride = group(number(length)), group(number(1))
    arguments = group(storage + pickle.BINPERSID, number(0), shape, stride, pickle.NEWFALSE, hooks)
    call = name(b"torch._utils", b"_rebuild_tensor_v2") + arguments + pickle.REDUCE
    return pickle.PROTO + b"\2" + call + pickle.STOP


def _write(vocabulary: Vocabulary) -> list[bytes]:
    lengths = npy.packed_lengths(ranks.with_every_byte(vocabulary))
    return [pickled.dumps(vocabulary), int32_tensor(lengths)]


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if obstacle := needs_bytes(vocabulary):
        return obstacle
    if "<|bos|>" not in vocabulary.specials:
        return "nanochat needs the special token <|bos|>, which this one lacks"
    return None


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    summary = pickled.verify(files, vocabulary, texts).summary
    if not (version := installed_version("torch")):
        return Verification(
            bool(texts), f"{summary} {LENGTHS_NAME} was not loaded: torch is not installed."
        )
    import torch

    npy.check_lengths(torch.load(files[1], weights_only=True).tolist(), vocabulary, texts)
    return Verification(bool(texts), f"{summary} torch {version} loads {LENGTHS_NAME}.")


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
from toktui import RustBPETokenizer  # or from nanochat.tokenizer
tokenizer = RustBPETokenizer.from_directory({str(path)!r})"""


FORMAT = Format(
    name="nanochat",
    readers="nanochat",
    holds="its tokenizer/ folder",
    default_name="tokenizer",
    file_names=(PICKLE_NAME, LENGTHS_NAME),
    write=_write,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
    caveat=ranks.added_bytes_caveat,
    warnings=ranks.warnings,
)
