"""From Arrow's columns to a batch. Parquet, CSV, Arrow files and Python's tables all come here."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.places import Place
from toktui.engine.sources.tables import MESSAGE_KEYS, Columns, KeyPath
from toktui.engine.sources.tasks import (
    ReadSetup,
    Schedule,
    TaskResult,
    batch_findings,
    explain_text_error,
)
from toktui.rustbpe import _core

SAMPLE_ROWS = 100
_MOST_ROWS = 1 << 16
_FLAT = "string", "binary", "large_string", "large_binary"


def describe_columns(schema: Any, first_rows: Callable[[], Any]) -> Columns:
    """`first_rows` gives a table. It is called only where the text must be told from a label."""
    found = [each for field in schema for each in _text_fields(field.type, (field.name,))]
    # Bytes are as likely an image as a text, so they are read only when named.
    strings = [path for path, kind in found if kind != "binary" and kind != "null"]
    plain = [path for path, kind in found if kind == "string" and len(path) == 1]
    sample = cache(first_rows)

    def weigh(path: KeyPath) -> int:
        from pyarrow import compute

        lengths = compute.binary_length(_texts(_one_array(sample().column(path[0])), path[1:]))
        return compute.sum(lengths).as_py() or 0

    return Columns(
        names=tuple(schema.names),
        texts=tuple(path for path, _ in found),
        plain=tuple(plain),
        nested=tuple(path for path in strings if path not in plain),
        weigh=weigh,
    )


def _text_fields(
    arrow_type: Any, path: KeyPath, in_list: bool = False
) -> Iterator[tuple[KeyPath, str]]:
    """Each path that can be read as text, and what it holds: string, binary, null or list."""
    from pyarrow import types

    if types.is_dictionary(arrow_type):
        arrow_type = arrow_type.value_type
    name = str(arrow_type).removeprefix("large_").removesuffix("_view")
    if name in ("string", "binary", "null"):  # a shard of only nulls has no other type
        yield path, "list" if in_list and name == "string" else name
    elif _is_list(arrow_type):
        yield from _text_fields(arrow_type.value_type, path, in_list=True)
    elif types.is_struct(arrow_type):
        if in_list and _message_keys(arrow_type):
            yield path, "list"
        for field in arrow_type:
            yield from _text_fields(field.type, (*path, field.name), in_list)


def _is_list(arrow_type: Any) -> bool:
    return str(arrow_type).startswith(("list<", "large_list<", "fixed_size_list<"))


def _message_keys(struct_type: Any) -> list[str]:
    return [
        key
        for key in MESSAGE_KEYS
        if (index := struct_type.get_field_index(key)) >= 0
        and () in dict(_text_fields(struct_type[index].type, ()))
    ]


def _texts(array: Any, path: KeyPath) -> Any:
    """Each row's text at `path`, as large binary."""
    import pyarrow
    from pyarrow import compute

    if _is_list(array.type):
        return _join_lists(array, _texts(array.flatten(), path))
    if pyarrow.types.is_struct(array.type):
        keys = path[:1] or _message_keys(array.type)
        return compute.coalesce(
            *(_texts(compute.struct_field(array, [key]), path[1:]) for key in keys)
        )
    return array.cast(pyarrow.large_binary())


def _join_lists(lists: Any, items: Any) -> Any:
    """Each list's items on lines of their own, leaving nulls out. A list with none is null."""
    import pyarrow
    from pyarrow import compute

    def running_total(counts: Any) -> Any:
        sums = compute.cumulative_sum(counts.cast("int64"))
        return pyarrow.concat_arrays([pyarrow.array([0], "int64"), sums])

    edges = running_total(compute.list_value_length(lists).fill_null(0))
    edges = running_total(items.is_valid()).take(edges)
    kept = pyarrow.LargeListArray.from_arrays(edges, items.drop_null())
    joined = compute.binary_join(kept, pyarrow.scalar(b"\n", pyarrow.large_binary()))
    return compute.if_else(compute.greater(compute.list_value_length(kept), 0), joined, None)


def _one_array(column: Any) -> Any:
    import pyarrow

    if not isinstance(column, pyarrow.ChunkedArray):
        return column
    if column.num_chunks == 1:
        return column.chunk(0)
    is_nested = pyarrow.types.is_nested(column.type)
    return (column if is_nested else column.cast(pyarrow.large_binary())).combine_chunks()


def _documents(table: Any, paths: Sequence[KeyPath]) -> Any:
    """One array that has, row after row, the text at each path."""
    import pyarrow

    arrays = [_one_array(table.column(path[0])) for path in paths]
    if len(paths) == 1 and str(arrays[0].type) in _FLAT:
        return arrays[0]
    texts = [_texts(array, path[1:]) for array, path in zip(arrays, paths, strict=True)]
    if len(texts) == 1:
        return texts[0]
    rows = table.num_rows
    order = [column * rows + row for row in range(rows) for column in range(len(texts))]
    return pyarrow.concat_arrays(texts).take(pyarrow.array(order, "int64"))


def read_rows(
    table: Any,
    paths: Sequence[KeyPath],
    file: SourceFile,
    first_row: int,
    stored_bytes: int,
    setup: ReadSetup,
) -> TaskResult:
    """The documents of a table or a record batch, which `first_row` rows of `file` come before."""
    array = _documents(table, paths)

    def row_of(index: int) -> int:
        return first_row + index // len(paths) + 1

    large = str(array.type).startswith("large_")
    try:
        batch = _core.Batch.from_arrow(
            array.buffers(), array.offset, len(array), large, setup.options.on_error
        )
    except _core.TextError as error:
        present = [index for index, valid in enumerate(array.is_valid().to_pylist()) if valid]
        where = f"{file.name}, row {row_of(present[error.document])}"
        raise explain_text_error(error, f"{where}, byte {error.offset} of its text") from None

    def place(document: int) -> Place:
        return Place(file, "row", row_of(batch.origin_of(document)))

    findings = batch_findings(
        batch, file.name, first_row, lambda document, _: f"row {place(document).number}"
    )
    return TaskResult(batch, place, stored_bytes, findings)


def schedule_rows(
    table: Any,
    paths: Sequence[KeyPath],
    file: SourceFile,
    first_row: int,
    stored_bytes: int,
    setup: ReadSetup,
) -> Schedule:
    """Divide rows that are in memory already among tasks."""
    rows = table.num_rows
    size = sum(table.column(path[0]).nbytes for path in paths)
    step = min(rows * setup.batch_bytes // max(size, 1) + 1, _MOST_ROWS)
    for row in range(0, rows, step):
        stored = stored_bytes * min(row + step, rows) // rows - stored_bytes * row // rows
        yield partial(
            read_rows, table.slice(row, step), paths, file, first_row + row, stored, setup
        )
