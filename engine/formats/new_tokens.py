"""Writes `new_tokens.json`, which lists the tokens that `--extend` added to a base tokenizer.

Each comes with the base's ids that spell it, from which its embedding can be initialised.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toktui.engine.base.records import StoredFormat
from toktui.engine.formats.base import Format, MismatchError, Verification
from toktui.engine.tokenizer.ancestry import spell
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class _NewToken:
    id: int
    text: str
    """The token's text, with an escape for each byte that is only part of a character."""
    special: bool
    old_ids: list[int]


@dataclass(frozen=True, kw_only=True)
class _NewTokens:
    base_size: int
    tokens: list[_NewToken]


_STORED = StoredFormat(record=_NewTokens, version=1, remedy="Export it again.")


def _base_size(vocabulary: Vocabulary) -> int:
    """The size of the tokenizer that this one extends, or 0."""
    return vocabulary.lineage.first_new_id if vocabulary.lineage else 0


def old_ids(vocabulary: Vocabulary) -> dict[int, list[int]]:
    """For each new id, the base's ids for its bytes or its text, encoded as one word."""
    size = _base_size(vocabulary)
    base = vocabulary.renumbered({rank: rank for rank in range(size)})
    new = (*vocabulary.ranks.values(), *vocabulary.specials.values())
    return {rank: spell(vocabulary.token_bytes(rank), base) for rank in sorted(new) if rank >= size}


def _write(vocabulary: Vocabulary) -> list[bytes]:
    specials = set(vocabulary.specials.values())
    tokens = [
        _NewToken(
            id=rank,
            text=vocabulary.token_bytes(rank).decode(errors="backslashreplace"),
            special=rank in specials,
            old_ids=ids,
        )
        for rank, ids in old_ids(vocabulary).items()
    ]
    return [_STORED.dumps(_NewTokens(base_size=_base_size(vocabulary), tokens=tokens))]


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if vocabulary.lineage and not _base_size(vocabulary):
        return "it lists the tokens that --extend added, and id-map is the format after pruning"
    if not _base_size(vocabulary):
        return "it lists the tokens that --extend added, and this tokenizer extends none"
    return None


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    rows = [row for row in _STORED.read(files[0]).tokens if row.old_ids]
    for row in rows:
        if vocabulary.encoder.decode(row.old_ids) != vocabulary.token_bytes(row.id):
            raise MismatchError(f"the old ids of token {row.id} spell something else")
    return Verification(True, f"The old ids spell each of {len(rows):,} new tokens.")


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
import json
with open({str(path)!r}) as file:
    old_ids = {{token["id"]: token["old_ids"] for token in json.load(file)["tokens"]}}
# for new, old in old_ids.items(): embeddings[new] = embeddings[old].mean(0)"""


FORMAT = Format(
    name="new-tokens",
    readers="Your model's code",
    holds="the old ids of each new token",
    default_name="new_tokens.json",
    write=_write,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
)
