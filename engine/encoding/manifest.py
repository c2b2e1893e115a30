"""The result of encoding, and the JSON file that records it beside the ids."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import get_args

from toktui.engine.base.records import RecordFormat
from toktui.engine.base.tables import Table, Tabular, numbers, words
from toktui.engine.base.units import plural
from toktui.engine.encoding.index import IndexKind, index_paths
from toktui.engine.encoding.layout import WIDTHS, Container, Dtype, Layout
from toktui.engine.encoding.options import Delimiter

_FORMAT = RecordFormat(
    newest=2, remedy="If it is the manifest of the ids, remove it or encode the corpus again."
)


@dataclass(frozen=True)
class Shard:
    path: Path
    tokens: int
    sha256: str | None = None
    """Of the whole file. A single file has none, as hashing it would hold all cores up."""
    documents: int | None = None
    """Known only where there is an index."""


@dataclass(frozen=True, kw_only=True)
class Encoded(Tabular):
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
    index: IndexKind | None = None
    seconds: float = field(default=0.0, compare=False)

    def tables(self) -> list[Table]:
        series = [
            words("File", (str(shard.path) for shard in self.files)),
            numbers("Tokens", (shard.tokens for shard in self.files)),
        ]
        title = f"{plural(self.documents, 'document')} as {self.tokens:,} {self.dtype} ids"
        return [Table.of(title, series)]

    def paths(self, shard: Shard) -> tuple[Path, ...]:
        """A shard's ids, and its index files."""
        return shard.path, *index_paths(self.index, shard.path)

    def is_as_written(self, shard: Shard) -> bool:
        size = Layout(self.container, self.dtype).offset(shard.tokens)
        return shard.path.is_file() and shard.path.stat().st_size == size

    def is_on_disk(self) -> bool:
        return all(
            self.is_as_written(shard) and all(map(Path.is_file, self.paths(shard)))
            for shard in self.files
        )


def dump_manifest(encoded: Encoded) -> bytes:
    """Holds no duration and no folder, so that repeating a run repeats its manifest.

    Version 2 adds the index.
    """
    record = asdict(encoded)
    del record["manifest"], record["seconds"]
    record["files"] = [
        {"name": shard.path.name, "tokens": shard.tokens, "sha256": shard.sha256}
        for shard in encoded.files
    ]
    if encoded.index is None:
        del record["index"]
        return _FORMAT.dumps(record)
    for entry, shard in zip(record["files"], encoded.files, strict=True):
        entry["documents"] = shard.documents
        entry["index_files"] = [path.name for path in index_paths(encoded.index, shard.path)]
    return _FORMAT.dumps(record, version=2)


def read_manifest(path: Path) -> Encoded:
    with _FORMAT.reading(path) as record:
        files = tuple(
            Shard(path.with_name(f["name"]), int(f["tokens"]), f["sha256"], f.get("documents"))
            for f in record["files"]
        )
        delimiter = record["delimiter"] and Delimiter(**record["delimiter"])
        known = record["dtype"] in WIDTHS and record["container"] in get_args(Container)
        if not (known and files):
            raise ValueError
        record.update(manifest=path, files=files, delimiter=delimiter)
        return Encoded(**record)
