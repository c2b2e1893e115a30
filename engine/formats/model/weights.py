"""A model's safetensors files. Tensors are handled as raw bits, since NumPy has no bfloat16."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors

from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.base.lfs import refuse_lfs_pointer
from toktui.engine.formats.parsing import DamagedError

Array = Any

# For each type's code in a file: its name in the safetensors library, and its size in bytes.
_TYPES = {
    "F64": ("float64", 8),
    "F32": ("float32", 4),
    "F16": ("float16", 2),
    "BF16": ("bfloat16", 2),
    "I64": ("int64", 8),
    "I32": ("int32", 4),
    "I16": ("int16", 2),
    "I8": ("int8", 1),
    "U64": ("uint64", 8),
    "U32": ("uint32", 4),
    "U16": ("uint16", 2),
    "U8": ("uint8", 1),
    "BOOL": ("bool", 1),
}


class QuantisedError(ToktuiError):
    def __init__(self, model: object, sign: str) -> None:
        super().__init__(
            f"The weights of {model} are quantised ({sign}).",
            "Give the float32, float16 or bfloat16 model as --model, and quantise the export.",
        )


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]

    @property
    def is_float(self) -> bool:
        return "F" in self.dtype

    @property
    def item_bytes(self) -> int:
        return _TYPES[self.dtype][1]

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.item_bytes


@dataclass(frozen=True)
class WeightFile:
    """The header of one safetensors file, and access to its tensors."""

    path: Path
    tensors: tuple[Tensor, ...]
    """The tensors in the order in which the file stores them."""
    metadata: dict[str, str] | None

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the header, which the library checks against the file."""
        refuse_lfs_pointer(path)
        try:
            with safetensors.safe_open(path, "numpy") as file:
                slices = {name: file.get_slice(name) for name in file.offset_keys()}
                tensors = [
                    Tensor(n, s.get_dtype(), tuple(s.get_shape())) for n, s in slices.items()
                ]
                metadata = file.metadata()
        except OSError as error:
            raise explain_os_error(error, "read", path) from error
        except safetensors.SafetensorError as error:
            raise DamagedError(path, f"it is not whole safetensors ({error})") from error
        for tensor in tensors:
            # Masks and positions are whole numbers in any model, but weights are not.
            is_packed = not tensor.is_float and tensor.name.endswith(("weight", "blocks"))
            if is_packed or tensor.dtype not in _TYPES:
                raise QuantisedError(path.parent, f"{tensor.name} is {tensor.dtype}")
        return cls(path, tuple(tensors), metadata)

    @property
    def bytes(self) -> int:
        return sum(tensor.bytes for tensor in self.tensors)

    @property
    def values(self) -> int:
        return sum(math.prod(tensor.shape) for tensor in self.tensors)

    def map(self) -> dict[str, Array]:
        """Memory-map the file, and return each tensor's raw bits by its name."""
        data = np.asarray(np.memmap(self.path, np.uint8, "r"))
        arrays, start = {}, len(data) - self.bytes  # the tensors lie end to end after the header
        for tensor in self.tensors:
            raw = data[start : start + tensor.bytes]
            arrays[tensor.name] = raw.view(f"<u{tensor.item_bytes}").reshape(tensor.shape)
            start += tensor.bytes
        return arrays

    def write(self, path: Path, replacements: Mapping[str, Array]) -> None:
        """Write a copy of the file to `path`, with the tensors in `replacements` swapped in."""
        arrays = {**self.map(), **replacements}
        specs = {
            tensor.name: safetensors.TensorSpec(
                dtype=_TYPES[tensor.dtype][0],
                shape=arrays[tensor.name].shape,
                data_ptr=arrays[tensor.name].ctypes.data,
                data_len=arrays[tensor.name].nbytes,
            )
            for tensor in self.tensors
        }
        path.touch()
        usual_mode = path.stat().st_mode
        try:
            safetensors.serialize_file(specs, path, self.metadata)
        except safetensors.SafetensorError as error:
            raise ToktuiError(f"Cannot write {path.name}: {error}.", "Free some space.") from error
        path.chmod(usual_mode)  # the library's file is readable by its owner alone


def to_floats(bits: Array, dtype: str) -> Array:
    if dtype == "BF16":  # the upper half of a float32
        return (bits.astype("<u4") << 16).view("<f4")
    return bits.view(f"<f{bits.itemsize}")


def to_bits(floats: Array, dtype: str) -> Array:
    if dtype == "BF16":  # round to the nearest value, and a tie to the even one
        wide = floats.astype("<f4").view("<u4")
        return ((wide + 0x7FFF + (wide >> 16 & 1)) >> 16).astype("<u2")
    size = _TYPES[dtype][1]
    return floats.astype(f"<f{size}").view(f"<u{size}")
