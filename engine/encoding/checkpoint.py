"""What an unfinished encoding records, so that it can go on. All that it lists is on the disk."""

from dataclasses import asdict, dataclass
from pathlib import Path

from toktui.engine.base.records import RecordFormat
from toktui.engine.encoding.writer import StagedShard
from toktui.engine.passes.reading import Position, Reading
from toktui.engine.passes.workspace import START_AGAIN
from toktui.engine.sources import Finding, ReadReport

_FORMAT = RecordFormat(newest=2, remedy=START_AGAIN)


@dataclass(frozen=True)
class Checkpoint:
    inputs: dict[str, str]
    """A description of each thing that decides the output, by the name that users know it by."""
    position: Position
    shards: list[StagedShard]
    dropped: int

    def dumps(self) -> bytes:
        """Version 2 lists the shards, since with an index their sizes differ."""
        position = self.position
        record = {
            "inputs": self.inputs,
            "parts": position.parts,
            "parts_done": position.done,
            "shards": [asdict(shard) for shard in self.shards],
            "result": {**asdict(position.reading), "dropped": self.dropped},
        }
        return _FORMAT.dumps(record, version=2)


def read_checkpoint(path: Path, shard_tokens: int) -> Checkpoint:
    with _FORMAT.reading(path) as record:
        result = record["result"]
        findings = tuple(Finding(*each) for each in result["findings"])
        reading = Reading(ReadReport(**result["read"]), findings)
        position = Position(int(record["parts"]), int(record["parts_done"]), reading)
        if "shards" in record:
            shards = [StagedShard(**shard) for shard in record["shards"]]
        else:
            shards = _equal_shards(int(record["tokens"]), record["digests"], shard_tokens)
        return Checkpoint(dict(record["inputs"]), position, shards, int(result["dropped"]))


def _equal_shards(tokens: int, digests: list[str], shard_tokens: int) -> list[StagedShard]:
    """Version 1 has only the total, and the digests of the shards that are complete."""
    shards = []
    for digest in digests:
        shards.append(StagedShard(min(tokens, shard_tokens), sha256=digest))
        tokens -= shards[-1].tokens
    return [*shards, StagedShard(tokens)] if tokens else shards
