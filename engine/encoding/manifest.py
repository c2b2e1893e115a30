"""The result of encoding, and the manifest: the JSON file that records it beside the ids."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import msgspec

from toktui.engine.base.records import StoredFormat
from toktui.engine.base.tables import ReportTable, Tabular, numbers, words
from toktui.engine.base.units import plural
from toktui.engine.encoding.chat_summary import ChatSummary
from toktui.engine.encoding.index import IndexKind, index_paths
from toktui.engine.encoding.layout import Container, Dtype, Layout
from toktui.engine.encoding.options import Delimiter, DelimiterPair


@dataclass(frozen=True)
class IdFile:
    """One file of ids: the only one, or a shard."""

    path: Path
    tokens: int
    sha256: str | None = None
    """The file's digest. Only shards have one, as hashing one large file would leave cores idle."""
    documents: int | None = None
    """The number of documents. It is known only if there is an index, or for conversations."""
    size: int | None = None
    """The size in bytes, for a Parquet file only. Any other file's size follows from its tokens."""


def mask_path(ids: Path) -> Path:
    return ids.with_stem(f"{ids.stem}.mask")


def paths_of(ids: Path, index: IndexKind | None, *, masked: bool) -> tuple[Path, ...]:
    """The paths of a file of ids and its index files, then those of any separate mask file."""
    has_mask_file = masked and ids.suffix.lower() != ".parquet"
    streams = (ids, mask_path(ids)) if has_mask_file else (ids,)
    return tuple(path for each in streams for path in (each, *index_paths(index, each)))


@dataclass(frozen=True, kw_only=True)
class Encoded(Tabular):
    """The result of `toktui encode`: the files that it wrote, and their totals."""

    manifest: Path
    tokenizer_sha256: str
    inputs_sha256: str
    """A digest of the tokenizer, the options, and each source's path, size and time of change."""
    vocab_size: int
    container: Container
    dtype: Dtype
    delimiter: Delimiter | None
    documents: int
    text_bytes: int
    tokens: int
    dropped: int
    """How many characters were left out because the tokenizer has no token for them."""
    files: tuple[IdFile, ...]
    index: IndexKind | None = None
    chat: ChatSummary | None = None
    held_out: "Encoded | None" = None
    """The held-out text's ids, which have their own manifest. No total above includes them."""
    seconds: float = field(default=0.0, compare=False)

    def tables(self) -> list[ReportTable]:
        series = [
            words("File", (str(shard.path) for shard in self.files)),
            numbers("Tokens", (shard.tokens for shard in self.files)),
        ]
        unit = "conversation" if self.chat else "document"
        title = f"{plural(self.documents, unit)} as {self.tokens:,} {self.dtype} ids"
        if self.chat:
            title += f", of which {self.chat.learned_tokens:,} are learned"
        if self.held_out is None:
            return [ReportTable.of(title, series)]
        (held_out,) = self.held_out.tables()
        return [
            ReportTable.of(title, series),
            replace(held_out, title=f"Held out: {held_out.title}"),
        ]

    def paths(self, shard: IdFile) -> tuple[Path, ...]:
        """The paths of a shard's file of ids, and of its index and mask files."""
        return paths_of(shard.path, self.index, masked=self.chat is not None)

    def all_paths(self) -> list[Path]:
        """The manifest, and every file that it lists."""
        return [self.manifest, *(path for shard in self.files for path in self.paths(shard))]

    def is_as_written(self, shard: IdFile) -> bool:
        """Whether the file is there, with the size that its number of tokens implies."""
        size = shard.size or Layout(self.container, self.dtype).offset(shard.tokens)
        return shard.path.is_file() and shard.path.stat().st_size == size

    def is_on_disk(self) -> bool:
        return all(
            self.is_as_written(shard) and all(map(Path.is_file, self.paths(shard)))
            for shard in self.files
        )


class _StoredFile(msgspec.Struct, frozen=True, omit_defaults=True):
    """An entry in the manifest's list of files. A field that has its default is not written."""

    name: str
    tokens: int
    sha256: str | None
    documents: int | None = None
    index_files: tuple[str, ...] = ()
    mask_files: tuple[str, ...] = ()
    size: int | None = None

    def __post_init__(self) -> None:
        Path("ids").with_name(self.name)  # raises ValueError for a path, which could lead anywhere


@dataclass(frozen=True, kw_only=True)
class _Manifest:
    """The manifest as it is stored.

    It holds no duration and no folder, so that repeating a run repeats its manifest.
    Version 2 added the index. Version 3 added conversations, and delimiters at both ends of a
    document.
    """

    tokenizer_sha256: str
    inputs_sha256: str
    vocab_size: int
    container: Container
    dtype: Dtype
    delimiter: dict[str, str | int] | None
    documents: int
    text_bytes: int
    tokens: int
    dropped: int
    files: tuple[_StoredFile, ...]
    index: IndexKind | None = None
    chat: ChatSummary | None = None

    def __post_init__(self) -> None:
        if not self.files:
            raise ValueError("it lists no file")
        _delimiter(self.delimiter)


_FORMAT = StoredFormat(
    record=_Manifest,
    version=3,
    remedy="If it is the manifest of the ids, remove it or encode the corpus again.",
)


def dump_manifest(encoded: Encoded) -> bytes:
    files = tuple(
        _StoredFile(
            shard.path.name,
            shard.tokens,
            shard.sha256,
            shard.documents,
            tuple(path.name for path in index_paths(encoded.index, shard.path)),
            tuple(path.name for path in encoded.paths(shard) if ".mask" in path.suffixes[-2:-1]),
            shard.size,
        )
        for shard in encoded.files
    )
    values = {each.name: getattr(encoded, each.name) for each in fields(_Manifest)}
    values.update(files=files, delimiter=encoded.delimiter and vars(encoded.delimiter))
    values["chat"] = encoded.chat and replace(encoded.chat, example=())
    return _FORMAT.dumps(_Manifest(**values), without=() if encoded.chat else ["chat"])


def read_manifest(path: Path) -> Encoded:
    stored = _FORMAT.read(path)
    files = tuple(
        IdFile(path.with_name(each.name), each.tokens, each.sha256, each.documents, each.size)
        for each in stored.files
    )
    values: dict[str, Any] = {**vars(stored), "manifest": path, "files": files}
    values["delimiter"] = _delimiter(stored.delimiter)
    return Encoded(**values)


def _delimiter(stored: dict[str, Any] | None) -> Delimiter | None:
    if stored is None:
        return None
    return msgspec.convert(stored, DelimiterPair if stored.get("position") == "both" else Delimiter)
