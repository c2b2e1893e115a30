"""Writes the files of `encode --chat`: a mask beside each file of ids, or both in Parquet.

A mask has a byte for each id, which is 1 if a model is to be trained on that id.
"""

import hashlib
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from toktui.engine.base.context import Context
from toktui.engine.encoding.encoder import IdBatch
from toktui.engine.encoding.index import END_BYTES, Index, ends_path, pack
from toktui.engine.encoding.layout import Layout
from toktui.engine.encoding.writer import StagedShard, StreamWriter

_GROUP_TOKENS = 1 << 20
_ENDS_AT_ONCE = 1 << 12


@dataclass(frozen=True)
class _MaskLayout(Layout):
    @property
    def width(self) -> Any:
        return 1


class MaskedWriter(StreamWriter):
    """Writes ids and their masks to separate files, which are cut into shards at the same places.

    Parquet cannot be written out of order, nor resumed. So it is made from those files at the end.
    """

    def __init__(
        self,
        folder: Path,
        layout: Layout,
        shard_tokens: int = 0,
        index: Index | None = None,
        shards: Sequence[StagedShard] = (),
        prefix: str = "",
    ) -> None:
        super().__init__(folder, layout, shard_tokens, index, shards, prefix)
        of_masks = _MaskLayout("npy" if layout.container == "npy" else "bin", layout.dtype)
        copies = [replace(shard) for shard in shards]
        self._masks = StreamWriter(folder, of_masks, shard_tokens, index, copies, f"{prefix}mask-")

    def take(self, batch: IdBatch) -> Callable[[], None]:
        write_ids, slots = super().take(batch), self._masks.reserve(batch.mask, batch.ends)

        def write() -> None:
            write_ids()
            self._masks.write(slots)

        return write

    def sync(self) -> None:
        super().sync()
        self._masks.sync()

    def finish(self) -> None:
        super().finish()
        self._masks.finish()

    def is_intact(self) -> bool:
        return super().is_intact() and self._masks.is_intact()

    def own_files(self, number: int) -> tuple[Path, ...]:
        if self._layout.container == "parquet":
            return (self._parquet(number),)
        return (*super().own_files(number), *self._masks.own_files(number))

    def make_parquet(self, number: int, context: Context) -> tuple[int, str | None]:
        """Write a finished shard's ids and masks as one Parquet file.

        Returns the file's size, and its SHA-256 if the output is sharded.
        """
        import pyarrow
        from pyarrow.parquet import ParquetWriter

        # These are the names and types that TRL's SFTTrainer takes as they are.
        columns = {"input_ids": pyarrow.int32(), "assistant_masks": pyarrow.int8()}
        schema = pyarrow.schema({name: pyarrow.list_(kind) for name, kind in columns.items()})
        path = self._parquet(number)
        with path.open("wb") as file, ParquetWriter(file, schema, write_statistics=False) as writer:
            for group in self._row_groups(number):
                context.check()
                writer.write_table(pyarrow.Table.from_arrays(group, schema=schema))
        if not self._sharded:
            return path.stat().st_size, None
        with path.open("rb") as written:
            return path.stat().st_size, hashlib.file_digest(written, "sha256").hexdigest()

    def _parquet(self, number: int) -> Path:
        return self.path(number).with_suffix(".parquet")

    def _row_groups(self, number: int) -> Iterator[list[Any]]:
        import pyarrow

        def array(kind: str, content: bytes, count: int) -> Any:
            buffers = [None, pyarrow.py_buffer(content)]
            return pyarrow.Array.from_buffers(pyarrow.type_for_alias(kind), count, buffers)

        layout = self._layout
        with self.path(number).open("rb") as ids, self._masks.path(number).open("rb") as masks:
            for edges in self._edges(number):
                count = edges[-1]
                offsets = array("int32", pack("i", edges), len(edges))
                columns = (
                    array(layout.dtype, ids.read(count * layout.width), count).cast("int32"),
                    array("int8", masks.read(count), count),
                )
                yield [pyarrow.ListArray.from_arrays(offsets, values) for values in columns]

    def _edges(self, number: int) -> Iterator[list[int]]:
        """Yield each row group's offsets: 0, and then the end of each conversation in it."""
        left, start, edges = self.shards[number].documents, 0, [0]
        if not left:
            return
        with ends_path(self.path(number)).open("rb") as file:
            while count := min(left, _ENDS_AT_ONCE):
                left -= count
                for end in struct.unpack(f"<{count}Q", file.read(count * END_BYTES)):
                    edges.append(end - start)
                    if edges[-1] >= _GROUP_TOKENS:
                        yield edges
                        start, edges = end, [0]
        if edges[1:]:
            yield edges
