"""Writes each token's length in bytes as a NumPy array, which is used to compute bits per byte."""

import struct
from collections.abc import Sequence
from pathlib import Path

from toktui.engine.formats.base import Format, MismatchError, Verification, needs_bpe
from toktui.engine.formats.checks import installed_version, not_installed
from toktui.engine.tokenizer.vocabulary import Vocabulary


def token_lengths(vocabulary: Vocabulary) -> list[int]:
    """Each token's length in bytes, even for part of a character. Specials and gaps have 0."""
    lengths = [len(token or b"") for token in vocabulary.tokens]
    lengths += [0] * (vocabulary.size - len(lengths))
    for token in vocabulary.stages.always_matched:
        lengths[token.id] = len(vocabulary.token_bytes(token.id))
    return lengths


def packed_lengths(vocabulary: Vocabulary) -> bytes:
    return struct.pack(f"<{vocabulary.size}i", *token_lengths(vocabulary))


def check_lengths(lengths: Sequence[int], vocabulary: Vocabulary, texts: Sequence[str]) -> None:
    specials = set(vocabulary.specials.values())  # such as <unk>
    for text in texts:
        ids = [rank for rank in vocabulary.encoder.encode(text) if rank not in specials]
        # A normaliser or a prefix space changes the text, so then compare with the decoded text.
        data = text.encode() if vocabulary.is_plain else vocabulary.encoder.decode(ids)
        if sum(lengths[rank] for rank in ids) != len(data):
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
    readers="NumPy",
    holds="each id's length in bytes",
    default_name="token_bytes.npy",
    write=_write,
    verify=_verify,
    usage=lambda path, vocabulary: f"import numpy\ntoken_bytes = numpy.load({str(path)!r})",
    obstacle=needs_bpe,
    caveat=lambda vocabulary: (
        "This array holds each id's length in bytes (int32, 0 for special tokens). "
        "For a corpus as .npy, use `toktui encode`."
    ),
)
