"""The result of encoding, and the JSON file that records it beside the ids."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.encoding.layout import WIDTHS, Container, Dtype, Layout
from toktui.engine.encoding.options import Delimiter

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Shard:
    path: Path
    tokens: int
    sha256: str | None = None
    """Of the whole file. A single file has none, as hashing it would hold all cores up."""


@dataclass(frozen=True, kw_only=True)
class Encoded:
    manifest: Path
    tokenizer_sha256: str
    inputs_sha256: str
    """Of the tokenizer, the options, and each source's path, size and time of change."""
    vocab_size: int
    container: Container
    dtype: Dtype
    delimiter: Delimiter | None
    documents: int
    text_bytes: int
    tokens: int
    dropped: int
    """Characters left out because the tokenizer has no token for them."""
    files: tuple[Shard, ...]
    seconds: float = field(default=0.0, compare=False)

    def is_on_disk(self) -> bool:
        layout = Layout(self.container, self.dtype)
        return all(
            shard.path.is_file() and shard.path.stat().st_size == layout.offset(shard.tokens)
            for shard in self.files
        )


def dump_manifest(encoded: Encoded) -> bytes:
    """Holds no duration and no folder, so that repeating a run repeats its manifest."""
    record = asdict(encoded)
    del record["manifest"], record["seconds"]
    record["files"] = [
        {"name": shard.path.name, "tokens": shard.tokens, "sha256": shard.sha256}
        for shard in encoded.files
    ]
    return dump_record(record)


def read_manifest(path: Path) -> Encoded:
    remedy = "If it is the manifest of the ids, remove it or encode the corpus again."
    with reading_record(path, remedy) as record:
        files = tuple(
            Shard(path.with_name(each["name"]), int(each["tokens"]), each["sha256"])
            for each in record["files"]
        )
        delimiter = record["delimiter"] and Delimiter(**record["delimiter"])
        if record["dtype"] not in WIDTHS:
            raise ValueError
        record.update(manifest=path, files=files, delimiter=delimiter)
        return Encoded(**record)


def dump_record(record: dict[str, Any]) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, **record}, indent=2).encode() + b"\n"


@contextmanager
def reading_record(path: Path, remedy: str) -> Iterator[dict[str, Any]]:
    """Load what `dump_record` wrote. A field that the block misses means that it is damaged."""
    try:
        record = json.loads(path.read_bytes())
        if (version := record.pop("format_version")) > FORMAT_VERSION:
            cause = f"{path} has format version {version}; this toktui reads {FORMAT_VERSION}."
            raise ToktuiError(cause, "Upgrade toktui.")
        yield record
    except OSError as error:
        raise explain_os_error(error, "read", path) from error
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise ToktuiError(f"{path} is damaged, or not from toktui encode.", remedy) from None
