"""For an extended tokenizer, the old ids that spell each new token, to start its embedding."""

import json
from collections.abc import Sequence
from pathlib import Path

from toktui.engine.formats.base import Format, MismatchError, Verification, read_json
from toktui.engine.tokenizer.ancestry import spell
from toktui.engine.tokenizer.vocabulary import Vocabulary

FORMAT_VERSION = 1


def _base_size(vocabulary: Vocabulary) -> int:
    """The size of the tokenizer that this one extends, or 0."""
    return vocabulary.lineage.first_new_id if vocabulary.lineage else 0


def old_ids(vocabulary: Vocabulary) -> dict[int, list[int]]:
    """Each new id's bytes (for a special, its text) as the base encodes them, unsplit."""
    size = _base_size(vocabulary)
    base = vocabulary.renumbered({rank: rank for rank in range(size)})
    new = (rank for rank in (*vocabulary.ranks.values(), *vocabulary.specials.values()))
    return {rank: spell(vocabulary.token_bytes(rank), base) for rank in sorted(new) if rank >= size}


def _write(vocabulary: Vocabulary) -> list[bytes]:
    specials = set(vocabulary.specials.values())
    rows = (
        {
            "id": rank,
            "text": vocabulary.token_bytes(rank).decode(errors="backslashreplace"),
            "special": rank in specials,
            "old_ids": ids,
        }
        for rank, ids in old_ids(vocabulary).items()
    )
    header = f'"format_version": {FORMAT_VERSION}, "base_size": {_base_size(vocabulary)}'
    lines = ",\n".join(json.dumps(row) for row in rows)
    return [f'{{{header}, "tokens": [\n{lines}\n]}}\n'.encode()]


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if vocabulary.lineage and not _base_size(vocabulary):
        return "it lists the tokens that --extend added, and id-map is the format after pruning"
    if not _base_size(vocabulary):
        return "it lists the tokens that --extend added, and this tokenizer extends none"
    return None


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    rows = [row for row in read_json(files[0])["tokens"] if row["old_ids"]]
    for row in rows:
        if vocabulary.encoder.decode(row["old_ids"]) != vocabulary.token_bytes(row["id"]):
            raise MismatchError(f"the old ids of token {row['id']} spell something else")
    return Verification(True, f"The old ids spell each of {len(rows):,} new tokens.")


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
import json
with open({str(path)!r}) as file:
    old_ids = {{token["id"]: token["old_ids"] for token in json.load(file)["tokens"]}}
# for new, old in old_ids.items(): embeddings[new] = embeddings[old].mean(0)"""


FORMAT = Format(
    name="new-tokens",
    readers="Your model's code: the old ids that spell each token --extend added",
    default_name="new_tokens.json",
    write=_write,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
)
