"""The files that tell a trainer where documents end: Megatron's, and datatrove's for nanotron."""

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import sub
from pathlib import Path
from typing import Literal

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.encoding.layout import Width
from toktui.engine.hub import HUB_PREFIX, model_files
from toktui.engine.runs.loaded import Loaded

IndexKind = Literal["megatron", "datatrove"]

END_BYTES = 8

_MEGATRON_MAGIC = b"MMIDIDX\0\0"
# Megatron's type codes by width in bytes: uint8 (for a mask), uint16 and int32. Megatron has no
# uint32, and no id needs the top bit.
_MEGATRON_TYPES = {1: 1, 2: 8, 4: 4}
_FIELD_ENDS = re.compile(r"[|\r\n]")  # characters that end a field in datatrove's .metadata
_DOCUMENTS_AT_ONCE = 1 << 16


def ends_path(ids: Path) -> Path:
    """The path of the file that holds the offset, in tokens, at which each document ends.

    The file is in the format of datatrove's index, and Megatron's index is made from it.
    """
    return ids.with_name(f"{ids.name}.index")


def index_paths(kind: IndexKind | None, ids: Path) -> tuple[Path, ...]:
    """The paths of the index files that belong to the file `ids`."""
    if kind == "megatron":
        return (ids.with_suffix(".idx"),)
    return (ends_path(ids), ids.with_name(f"{ids.name}.metadata")) if kind else ()


def pack(code: str, numbers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}{code}", *numbers)


@dataclass(frozen=True)
class Index:
    kind: IndexKind
    tokenizer_name: str
    """What nanotron will pass to `AutoTokenizer`."""

    def write(self, ids: Path, width: Width, tokens: int, documents: int) -> None:
        """Write Megatron's .idx or datatrove's .metadata for the finished file `ids`."""
        path = index_paths(self.kind, ids)[-1]
        if self.kind == "datatrove":
            lines = f"{self.tokenizer_name}|{width}\n{tokens}\n{_metric(tokens)}T"
            path.write_bytes(lines.encode(errors="surrogateescape"))
            return
        with path.open("wb") as file:
            try:
                file.writelines(_megatron(ends_path(ids), width, documents))
            except struct.error:
                cause = "A document has over 2 billion tokens, which Megatron cannot index."
                raise ToktuiError(cause, "Check --text-separator, or pass --doc-cap.") from None


def name_for_nanotron(tokenizer: Loaded, context: Context) -> str:
    """The name by which transformers can load the tokenizer: a model on the hub, or a folder."""
    label, path = tokenizer.label, tokenizer.path
    # transformers takes only OWNER/NAME, without a revision or a file name.
    is_hub_name = label.startswith(HUB_PREFIX) and "@" not in label and label.count("/") < 2
    if is_hub_name or (label == "gpt2" and path is None):
        return label.removeprefix(HUB_PREFIX)
    from toktui.engine.formats import hf  # only a .ds file needs it

    folders = [path, path / hf.FORMAT.default_name] if path and path.is_dir() else []
    if path and path.name == model_files.TOKENIZER:
        folders = [path.parent]
    names = (str(each.absolute()) for each in folders if (each / model_files.TOKENIZER).is_file())
    name = next(names, "")
    if name and not _FIELD_ENDS.search(name):
        return name
    name = _FIELD_ENDS.sub("_", label) or "Unknown Tokenizer"
    context.note(
        f"The .ds.metadata names the tokenizer {name}, which nanotron cannot load. For nanotron, "
        "export it with --format hf, and encode with that folder."
    )
    return name


def _megatron(ends: Path, width: Width, documents: int) -> Iterator[bytes]:
    """Megatron's .idx: a header, the documents' lengths and offsets in bytes, then 0, 1, 2..."""
    yield _MEGATRON_MAGIC + struct.pack(
        "<QBQQ", 1, _MEGATRON_TYPES[width], documents, documents + 1
    )
    for starts, stops in _spans(ends):
        yield pack("i", list(map(sub, stops, starts)))
    for starts, _ in _spans(ends):
        yield pack("q", [start * width for start in starts])
    for first in range(0, documents + 1, _DOCUMENTS_AT_ONCE):
        yield pack("q", range(first, min(first + _DOCUMENTS_AT_ONCE, documents + 1)))


def _spans(ends: Path) -> Iterator[tuple[Iterable[int], Sequence[int]]]:
    """Yield the documents' start and end offsets from the file `ends`, a block at a time."""
    start = 0
    with ends.open("rb") as file:
        while block := file.read(_DOCUMENTS_AT_ONCE * END_BYTES):
            stops = struct.unpack(f"<{len(block) // END_BYTES}Q", block)
            yield chain([start], stops[:-1]), stops
            start = stops[-1]


def _metric(count: int) -> str:
    """A number with three digits and a metric prefix, as in `12.3 M`."""
    thousands, power = divmod(int(f"{count:.2e}".partition("e")[2]), 3)
    return f"{count / 1000**thousands:.{2 - power}f} {' kMGTPE'[thousands].strip()}"
