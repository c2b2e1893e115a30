"""Rank files, `.tiktoken` and `.smtkn`: a token in base64 and its id on each line."""

import binascii
import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats import published
from toktui.engine.formats.base import Format, Verification, missing_bytes, needs_bytes
from toktui.engine.formats.checks import compare_ids
from toktui.engine.formats.hf import settings
from toktui.engine.formats.loader import Candidate, Loader, LoaderContext
from toktui.engine.formats.parsing import DamagedError, checked, explaining_faults, read_bytes
from toktui.engine.hub import baselines, model_files
from toktui.engine.tokenizer.models import Bpe
from toktui.engine.tokenizer.stages import Stages
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import _core

if TYPE_CHECKING:
    import tiktoken

_EMPTY = b"="
"""The empty token, as Whisper's file spells it."""


def dumps(vocabulary: Vocabulary) -> bytes:
    return b"".join(
        b"%s %d\n" % (binascii.b2a_base64(token, newline=False) or _EMPTY, rank)
        for token, rank in with_every_byte(vocabulary).ranks.items()
    )


def read(path: Path, pattern: str) -> Vocabulary:
    return _with_pattern(parse_ranks(read_bytes(path), path), pattern, path)


def _with_pattern(table: _core.TokenTable, pattern: str, path: Path) -> Vocabulary:
    return checked_for_tiktoken(Vocabulary(Stages(pattern=pattern), Bpe(table)), path)


def _recognises(file: Candidate) -> bool:
    is_named_so = file.path.suffix.lower() in (".tiktoken", ".smtkn")
    return is_named_so or re.match(rb"\s*(?:[A-Za-z0-9+/=]{4})+[ \t]\d+\s", file.head) is not None


def _load(file: Candidate, how: LoaderContext) -> Vocabulary:
    if baseline := baselines.recognise(file.path):
        return baseline
    data = read_bytes(file.path)
    as_published = b"\n".join(data.removeprefix(b"\xef\xbb\xbf").splitlines()).strip() + b"\n"
    table = parse_ranks(data, file.path)
    if complete := published.BY_SHA256.get(hashlib.sha256(as_published).hexdigest()):
        return complete(table, file.path)
    try:
        pattern = how.pattern_for("nanochat")
    except ToktuiError:
        # Report any damage first, so that nobody looks for the pattern of an unusable file.
        _with_pattern(table, _core.PATTERNS["gpt2"], file.path)
        raise
    return _with_pattern(table, pattern, file.path)


def parse_ranks(data: bytes, path: Path) -> _core.TokenTable:
    with explaining_faults(path):
        return _core.TokenTable.from_ranks(data)


def checked_for_tiktoken(vocabulary: Vocabulary, path: Path) -> Vocabulary:
    if missing := missing_bytes(checked(vocabulary, path)):
        raise DamagedError(path, f"it has no token for {missing}")
    return vocabulary


def with_every_byte(vocabulary: Vocabulary) -> Vocabulary:
    """Give new ids to the bytes that have none, because tiktoken panics when it meets one."""
    missing = [token for token in BYTE_TOKENS if token not in vocabulary.ranks]
    if not missing:
        return vocabulary
    gap = [None] * (vocabulary.size - len(vocabulary.tokens))
    return vocabulary.with_tokens((*vocabulary.tokens, *gap, *missing))


def added_bytes_caveat(vocabulary: Vocabulary) -> str | None:
    missing = missing_bytes(vocabulary)
    return missing and (
        f"The tokenizer has no token for {missing}, and this format needs them all. "
        f"They get new ids from {vocabulary.size:,}, which a trained model does not know."
    )


def caveat(vocabulary: Vocabulary) -> str:
    reminder = "A rank file holds neither the pattern nor the special tokens: its loader does."
    return " ".join(filter(None, (reminder, added_bytes_caveat(vocabulary))))


def warnings(vocabulary: Vocabulary, path: Path) -> Iterator[str]:
    """The warnings that apply to every format that tiktoken reads."""
    for shorter, longer in pairwise(sorted(vocabulary.specials)):
        if longer.startswith(shorter):
            yield (
                f"The special token {longer!r} begins with another, {shorter!r}. Where both are "
                "allowed, toktui takes the longer, but tiktoken may take the shorter."
            )
            return


def to_encoding(vocabulary: Vocabulary) -> "tiktoken.Encoding":
    import tiktoken

    return tiktoken.Encoding(
        "rustbpe",
        pat_str=vocabulary.pattern,
        mergeable_ranks=dict(vocabulary.ranks),
        special_tokens=dict(vocabulary.specials),
    )


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    # Not `load_tiktoken_bpe`: it would leave a copy in the user's cache, keyed by this path.
    encoding = to_encoding(read(files[0], vocabulary.pattern))
    return compare_ids("tiktoken", encoding.encode_ordinary, vocabulary, texts)


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    specials = "".join(f"    {text!r}: {rank},\n" for text, rank in vocabulary.specials.items())
    return f"""\
import hashlib, pathlib, tiktoken, tiktoken.load
path = {str(path)!r}
# Without the hash, tiktoken may load its cached copy of an older export.
digest = hashlib.sha256(pathlib.Path(path).read_bytes()).hexdigest()
ranks = tiktoken.load.load_tiktoken_bpe(path, expected_hash=digest)
pattern = {vocabulary.pattern!r}
specials = {{
{specials}}}
tokenizer = tiktoken.Encoding(
    path, pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials
)"""


FORMAT = Format(
    name="tiktoken",
    readers="tiktoken and its ports",
    holds="ranks only",
    default_name="tokenizer.tiktoken",
    write=lambda vocabulary: [dumps(vocabulary)],
    verify=_verify,
    usage=_usage,
    obstacle=needs_bytes,
    caveat=caveat,
    warnings=warnings,
)

LOADER = Loader(
    in_folders=("*.tiktoken", "*.smtkn", model_files.RANKS),
    file_names=(model_files.RANKS, *settings.FILE_NAMES),
    recognises=_recognises,
    read=_load,
)
