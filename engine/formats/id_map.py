"""Writes `id_map.json`, which maps the ids of an extended or pruned tokenizer to its base's.

The base is the original tokenizer from which this one was made by extending or pruning. For each
id, the file lists the base's ids that spell the same bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toktui.engine.base.records import StoredFormat
from toktui.engine.formats.base import Format, MismatchError, Verification
from toktui.engine.tokenizer.ancestry import base_of, fingerprint, old_ids, spellings_by_id
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class _IdMap:
    base: str | None
    """The base's name, if it is known."""
    base_fingerprint: str = ""
    base_size: int
    vocab_size: int
    old_ids: list[list[int]]
    """For each id, the base's ids that spell it. The list is empty if there are none."""


_STORED = StoredFormat(record=_IdMap, version=1, remedy="Export it again.")


def _write(vocabulary: Vocabulary) -> list[bytes]:
    lineage = vocabulary.lineage
    assert lineage
    base = base_of(vocabulary, lineage)
    record = _IdMap(
        base=lineage.name or None,
        base_fingerprint=fingerprint(base),
        base_size=lineage.size,
        vocab_size=vocabulary.size,
        old_ids=old_ids(vocabulary, base),
    )
    return [_STORED.dumps(record)]


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if vocabulary.lineage is None:
        return "it maps ids to those of a base, and this tokenizer is neither extended nor pruned"
    return None


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    lineage = vocabulary.lineage
    assert lineage
    old, rows = spellings_by_id(base_of(vocabulary, lineage)), _STORED.read(files[0]).old_ids
    for rank, (token, ids) in enumerate(zip(spellings_by_id(vocabulary), rows, strict=True)):
        if ids and b"".join(old[each] or b"" for each in ids) != token:
            raise MismatchError(f"the old ids of token {rank} spell something else")
    return Verification(True, f"The old ids spell each of {sum(map(bool, rows)):,} tokens.")


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
import json
with open({str(path)!r}) as file:
    old_ids = json.load(file)["old_ids"]
# rows = [embeddings[old].mean(0) if old else embeddings.mean(0) for old in old_ids]"""


FORMAT = Format(
    name="id-map",
    readers="Your model's code",
    holds="the base's ids for each id",
    default_name="id_map.json",
    write=_write,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
)
