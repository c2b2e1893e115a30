"""For an extended tokenizer, the old ids that spell each new token, to start its embedding."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toktui.engine.formats.base import Format, MismatchError, Verification, read_json
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

FORMAT_VERSION = 1


def old_ids(vocabulary: Vocabulary) -> dict[int, list[int]]:
    """Each new id's bytes (for a special, its text) as the base encodes them, unsplit."""
    size = vocabulary.base_size
    old_merges = {rank: pair for rank, pair in vocabulary.known_merges.items() if rank < size}
    base = replace(
        vocabulary, tokens=vocabulary.tokens[:size], specials={}, known_merges=old_merges
    )
    new = (rank for rank in (*vocabulary.ranks.values(), *vocabulary.specials.values()))
    spellings = {}
    for rank in sorted(rank for rank in new if rank >= size):
        try:
            spellings[rank] = base.encoder.encode_word(vocabulary.token_bytes(rank))
        except _core.TextError:  # a byte that the base lacked
            spellings[rank] = []
    return spellings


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
    header = f'"format_version": {FORMAT_VERSION}, "base_size": {vocabulary.base_size}'
    lines = ",\n".join(json.dumps(row) for row in rows)
    return [f'{{{header}, "tokens": [\n{lines}\n]}}\n'.encode()]


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if not vocabulary.base_size:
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
