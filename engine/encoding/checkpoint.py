"""The checkpoint of `toktui encode`. All the ids that it lists are on the disk."""

from dataclasses import dataclass
from functools import partial

from toktui.engine.base.outputs import START_AGAIN
from toktui.engine.base.records import Record, StoredFormat
from toktui.engine.encoding.reading import Tally
from toktui.engine.encoding.writer import StagedShard
from toktui.engine.passes.reading import Position


@dataclass(frozen=True)
class SavedSet:
    """The state of the training ids, or of the held-out ids."""

    tally: Tally
    shards: list[StagedShard]


@dataclass(frozen=True)
class EncodeCheckpoint:
    inputs: dict[str, str]
    training: SavedSet
    held_out: SavedSet | None = None

    @property
    def position(self) -> Position:
        return self.training.tally.position


def checkpoint_format(shard_tokens: int) -> StoredFormat[EncodeCheckpoint]:
    """The stored format of a checkpoint. Version 1 lists no sizes, so it needs `shard_tokens`."""
    upgrade = partial(_upgrade, shard_tokens)
    return StoredFormat(record=EncodeCheckpoint, version=3, remedy=START_AGAIN, upgrade=upgrade)


def _upgrade(shard_tokens: int, old: Record, version: int) -> Record:
    """Convert a checkpoint of version 1 or 2, which has flat fields and no held-out ids."""
    if version == 1:
        shards = _equal_shards(old["tokens"], old["digests"], shard_tokens)
    else:
        shards = old["shards"]
    tally = {
        "position": {"parts": old["parts"], "done": old["parts_done"], "summary": old["result"]},
        "tokens": sum(shard["tokens"] for shard in shards),
        "dropped": old["result"]["dropped"],
    }
    return {"inputs": old["inputs"], "training": {"tally": tally, "shards": shards}}


def _equal_shards(tokens: int, digests: list[str], shard_tokens: int) -> list[Record]:
    """Rebuild the shards of version 1 from its total of tokens and its full shards' digests."""
    shards: list[Record] = []
    for digest in digests:
        shards.append({"tokens": min(tokens, shard_tokens), "sha256": digest})
        tokens -= shards[-1]["tokens"]
    return [*shards, {"tokens": tokens}] if tokens else shards
