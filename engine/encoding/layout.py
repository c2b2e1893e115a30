"""The three ways to store a flat run of little-endian ids: `.npy`, bare `.bin`, and llm.c's."""

import ast
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from toktui.engine.base.errors import ToktuiError

Container = Literal["npy", "bin", "llmc", "parquet"]
Dtype = Literal["uint16", "uint32"]
Width = Literal[2, 4]

WIDTHS: dict[Dtype, Width] = {"uint16": 2, "uint32": 4}
LLMC_MOST_TOKENS = 2**31 - 1

_HEADER_BYTES = {"npy": 128, "bin": 0, "llmc": 1024, "parquet": 0}  # Parquet is made from bare ids
_NPY_MAGIC = b"\x93NUMPY"
_NPY_LONGEST_HEADER = 10_000
_NPY_DTYPES: dict[str, Dtype] = {"<u2": "uint16", "<u4": "uint32", "<i4": "uint32"}
_LLMC_MAGIC: dict[Dtype, bytes] = {
    "uint16": struct.pack("<ii", 20240520, 1),
    "uint32": struct.pack("<ii", 20240801, 7),
}


@dataclass(frozen=True)
class Layout:
    container: Container
    dtype: Dtype

    @property
    def width(self) -> Width:
        return WIDTHS[self.dtype]

    def offset(self, tokens: int) -> int:
        """The byte offset after the header and `tokens` ids. The header's size is fixed."""
        return _HEADER_BYTES[self.container] + tokens * self.width

    def header(self, tokens: int) -> bytes:
        size = self.offset(0)
        if self.container == "npy":
            fields = (
                f"{{'descr': '<u{self.width}', 'fortran_order': False, 'shape': ({tokens},), }}"
            )
            start = _NPY_MAGIC + struct.pack("<BBH", 1, 0, size - 10)
            return (start + fields.encode()).ljust(size - 1) + b"\n"
        if self.container == "llmc":
            return (_LLMC_MAGIC[self.dtype] + struct.pack("<i", tokens)).ljust(size, b"\0")
        return b""


def smallest_dtype(vocabulary_size: int) -> Dtype:
    return "uint16" if vocabulary_size <= 2**16 else "uint32"


def read_header(file: BinaryIO, path: Path) -> tuple[Dtype, int] | None:
    """Read the ids' type and number from the header, or return None if there is no header.

    `file` is left at the first id.
    """
    start = file.read(12)
    try:
        if start.startswith(_NPY_MAGIC) or path.suffix.lower() == ".npy":
            return _read_npy_header(file, start, path)
        for dtype, magic in _LLMC_MAGIC.items():
            if start.startswith(magic):
                file.seek(_HEADER_BYTES["llmc"])
                return dtype, struct.unpack_from("<i", start, len(magic))[0]
    except (ValueError, SyntaxError, TypeError, LookupError, RecursionError, struct.error):
        raise ToktuiError(f"{path} has a damaged header.", "Encode the corpus again.") from None
    file.seek(0)
    return None


def _read_npy_header(file: BinaryIO, start: bytes, path: Path) -> tuple[Dtype, int]:
    size_format = "<8xH" if start[len(_NPY_MAGIC)] == 1 else "<8xI"
    (size,) = struct.unpack_from(size_format, start)
    if not start.startswith(_NPY_MAGIC) or size > _NPY_LONGEST_HEADER:
        raise ValueError
    file.seek(struct.calcsize(size_format))
    fields = ast.literal_eval(file.read(size).decode().strip())
    kind, shape = str(fields["descr"]), fields["shape"]
    if kind not in _NPY_DTYPES or len(shape) != 1:
        raise ToktuiError(
            f"{path} holds {kind} in the shape {shape}, not a flat run of 16- or 32-bit ids.",
            "Save it with numpy.save(path, ids.ravel().astype('uint32')).",
        )
    return _NPY_DTYPES[kind], int(shape[0])
