"""Each id's length in bytes, for bits per byte, as a NumPy array."""

import struct
from collections.abc import Sequence
from pathlib import Path

from toktui.engine.formats.base import Format, MismatchError, Verification
from toktui.engine.formats.checks import installed_version, not_installed
from toktui.engine.tokenizer.vocabulary import Vocabulary


def token_lengths(vocabulary: Vocabulary) -> list[int]:
    """Raw lengths, so that a partial character counts what it holds. Specials and gaps are 0."""
    lengths = [len(token or b"") for token in vocabulary.tokens]
    return lengths + [0] * (vocabulary.size - len(lengths))


def packed_lengths(vocabulary: Vocabulary) -> bytes:
    return struct.pack(f"<{vocabulary.size}i", *token_lengths(vocabulary))


def check_lengths(lengths: Sequence[int], vocabulary: Vocabulary, texts: Sequence[str]) -> None:
    for text in texts:
        if sum(lengths[rank] for rank in vocabulary.encoder.encode(text)) != len(text.encode()):
            raise MismatchError(f"its lengths do not add up to the size of {text[:60]!r}")


def _write(vocabulary: Vocabulary) -> list[bytes]:
    fields = f"{{'descr': '<i4', 'fortran_order': False, 'shape': ({vocabulary.size},), }}"
    header = fields.ljust(117).encode() + b"\n"  # the data starts at 128
    return [b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + packed_lengths(vocabulary)]


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    if not (version := installed_version("numpy")):
        return not_installed("numpy", "pip install numpy")
    import numpy

    check_lengths(numpy.load(files[0]).tolist(), vocabulary, texts)
    return Verification(
        True, f"numpy {version} loads it, and the lengths add up on {len(texts):,} texts."
    )


FORMAT = Format(
    name="npy",
    readers="NumPy: each id's length in bytes, for bits per byte",
    default_name="token_bytes.npy",
    write=_write,
    verify=_verify,
    usage=lambda path, vocabulary: f"import numpy\ntoken_bytes = numpy.load({str(path)!r})",
    caveat=lambda vocabulary: (
        "This array holds each id's length in bytes (int32, 0 for special tokens). "
        "For a corpus as .npy, use `toktui encode`."
    ),
)
