"""Digests that tell whether a source has changed: by its content, or cheaply by its times."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import explain_os_error
from toktui.engine.recipe.origin import FINGERPRINT_DIGITS, fingerprint
from toktui.engine.recipe.selection import TextSelection
from toktui.engine.sources.corpus import Corpus, SourceFile
from toktui.engine.sources.files import remote
from toktui.engine.sources.files.resolving import resolve

_BLOCK_BYTES = 1 << 20
_MOST_BYTES = 2 << 30


def files_of(source: str, selection: TextSelection, context: Context) -> Corpus:
    """List the files that one source's fingerprint covers, without downloads or notices."""
    return resolve(
        [source],
        selection.reading,
        context.muted(),
        validation=selection.validation,
        holdout=selection.holdout,
        download=False,
    )


def content_fingerprint(corpus: Corpus, check: Callable[[], None]) -> str:
    """A digest of the files to train on, which is the same for a copy with other names and times.

    It covers every file's size. So that it takes only seconds, it covers evenly spaced blocks of a
    source above 2 GiB, and none of a remote file. A pipe has no fingerprint, which gives "".
    """
    files = _files_of(corpus)
    if any(file.size is None for file in files):
        return ""
    digest = hashlib.sha256(str([file.size for file in files]).encode())
    stride = _BLOCK_BYTES * (sum(file.size or 0 for file in files) // _MOST_BYTES + 1)
    position = 0  # an offset in all the files joined; one block is read every `stride` bytes
    for file in files:
        size = file.size or 0
        starts = range(-(position % stride), size, stride)
        spans = [(max(start, 0), start + _BLOCK_BYTES) for start in starts if start > -_BLOCK_BYTES]
        position += size
        if not spans or remote.is_remote(file.path):
            continue
        try:
            with Path(file.path).open("rb") as stream:
                for start, end in spans:
                    check()
                    stream.seek(start)
                    digest.update(stream.read(end - start))
        except OSError as error:
            raise explain_os_error(error, "read", file.path) from error
    return digest.hexdigest()[:FINGERPRINT_DIGITS]


def times_fingerprint(corpora: Iterable[Corpus]) -> str:
    """A digest of the files' sizes and modification times, whichever corpus each file is in."""
    stamps = {(file.size or 0, file.modified_ns) for each in corpora for file in _files_of(each)}
    return fingerprint(str(sorted(stamps)).encode())


def last_modified(corpus: Corpus) -> float:
    """When the newest file was written, in seconds since the epoch."""
    return max((file.modified_ns for file in _files_of(corpus)), default=0) / 1e9


def _files_of(corpus: Corpus) -> tuple[SourceFile, ...]:
    return (*corpus.files, *corpus.counts)
