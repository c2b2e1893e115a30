"""Takes the documents out of an Arrow table, for Parquet, Arrow files and Python's tables."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from typing import Any

from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.kinds.columns import Columns, KeyPath, Row
from toktui.engine.sources.kinds.conversations import (
    CONTENT_KEYS,
    MESSAGE_KEYS,
    REASONING_KEYS,
    text_of,
    without_nulls,
)
from toktui.engine.sources.kinds.rows import WholeRows
from toktui.engine.sources.kinds.tasks import (
    ReadSetup,
    Schedule,
    TaskResult,
    explain_row_error,
    result_of_rows,
)
from toktui.rustbpe import _core

_SAMPLE_ROWS = 1000
_SAMPLE_BYTES = 1 << 18
_MOST_ROWS = 1 << 16
_FLAT = "string", "binary", "large_string", "large_binary"


def sample_rows(rows: int, size: int) -> int:
    """How many rows to examine at the start of a table that has `rows` rows in `size` bytes."""
    return min(rows * _SAMPLE_BYTES // max(size, 1) + 1, _SAMPLE_ROWS)


def describe_columns(schema: Any, first_rows: Callable[[], Any]) -> Columns:
    """Describe a table's columns from its schema.

    `first_rows` returns the start of the table. It is called only if the rows are needed.
    """
    found = [each for field in schema for each in _text_fields(field.type, (field.name,))]
    # Bytes are as likely an image as a text, so they are read only when named.
    strings = [path for path, kind in found if kind != "binary" and kind != "null"]
    plain = [path for path, kind in found if kind == "string" and len(path) == 1]

    def read_first_rows() -> list[Row]:
        table, wanted = first_rows(), {path[0] for path in strings}
        table = table.select([i for i, name in enumerate(table.schema.names) if name in wanted])
        table = table.slice(0, sample_rows(table.num_rows, table.nbytes))
        columns = [_python_values(_one_array(column)) for column in table.columns]
        return [
            dict(zip(table.schema.names, row, strict=True)) for row in zip(*columns, strict=True)
        ]

    return Columns(
        names=tuple(schema.names),
        texts=tuple(path for path, _ in found),
        plain=tuple(plain),
        nested=tuple(path for path in strings if path not in plain),
        read_first_rows=read_first_rows,
    )


def _text_fields(
    arrow_type: Any, path: KeyPath, in_list: bool = False
) -> Iterator[tuple[KeyPath, str]]:
    """Each path that can be read as text, and what it holds: string, binary, null or list."""
    from pyarrow import types

    if types.is_dictionary(arrow_type):
        arrow_type = arrow_type.value_type
    if getattr(arrow_type, "extension_name", None) == "arrow.json":
        arrow_type = arrow_type.storage_type
    name = str(arrow_type).removeprefix("large_").removesuffix("_view")
    if name in ("string", "binary", "null"):  # a shard of only nulls has no other type
        yield path, "list" if in_list and name == "string" else name
    elif _is_list(arrow_type):
        yield from _text_fields(arrow_type.value_type, path, in_list=True)
    elif types.is_struct(arrow_type):
        if in_list and _is_message(arrow_type):
            yield path, "list"
        for field in arrow_type:
            yield from _text_fields(field.type, (*path, field.name), in_list)


def _is_list(arrow_type: Any) -> bool:
    return str(arrow_type).startswith(("list<", "large_list<", "fixed_size_list<"))


def _is_text(arrow_type: Any) -> bool:
    return () in dict(_text_fields(arrow_type, ()))


def _is_message(struct_type: Any) -> bool:
    fields = (field for field in struct_type if field.name in MESSAGE_KEYS)
    return any(next(_text_fields(field.type, ()), None) for field in fields)


def _python_values(array: Any) -> list[Any]:
    """Like `to_pylist`, but it keeps invalid UTF-8 and gives only values that JSON has."""
    from pyarrow import compute, types

    kind = array.type
    if types.is_dictionary(kind):
        return _python_values(array.dictionary_decode())
    if _is_list(kind):
        items = iter(_python_values(array.flatten()))
        lengths = compute.list_value_length(array).to_pylist()
        return [None if length is None else list(islice(items, length)) for length in lengths]
    if types.is_struct(kind):
        names = [field.name for field in kind]
        rows = zip(array.is_valid().to_pylist(), *map(_python_values, array.flatten()), strict=True)
        return [dict(zip(names, row, strict=True)) if valid else None for valid, *row in rows]
    if types.is_map(kind):
        entries = array.cast(_entries_type(kind))
        return [
            None if row is None else {str(entry["key"]): entry["value"] for entry in row}
            for row in _python_values(entries)
        ]
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        return list(array.to_pylist())
    if types.is_temporal(kind) or types.is_decimal(kind):
        array = array.cast("string")
    elif hasattr(array, "storage"):  # such as Arrow's type for JSON
        return _python_values(array.storage)
    elif not _is_bytes(kind):
        return [None] * len(array)
    cells = array.cast("large_binary").to_pylist()
    return [None if cell is None else cell.decode(errors="surrogateescape") for cell in cells]


def _entries_type(map_type: Any) -> Any:
    import pyarrow

    entry = pyarrow.struct([("key", map_type.key_type), ("value", map_type.item_type)])
    return pyarrow.list_(entry)


def _is_bytes(arrow_type: Any) -> bool:
    return str(arrow_type).removesuffix("_view") in _FLAT


def _texts(array: Any, path: KeyPath) -> Any:
    """Each row's text at `path`, as large binary."""
    import pyarrow
    from pyarrow import compute

    if _is_list(array.type):
        return _join_lists(array, _texts(array.flatten(), path))
    if not pyarrow.types.is_struct(array.type):
        return array.cast(pyarrow.large_binary())
    if path:
        return _texts(compute.struct_field(array, [path[0]]), path[1:])
    return _message_texts(array)


def _message_texts(messages: Any) -> Any:
    """The text of each chat message in an array of structs.

    Most messages have only reasoning and content, which Arrow joins quickly. Any other field sends
    the array through Python.
    """
    import pyarrow

    fields = {
        field.name: values
        for field, values in zip(messages.type, messages.flatten(), strict=True)
        if field.name in MESSAGE_KEYS and values.null_count < len(values)
    }
    groups = [
        [fields[key] for key in keys if key in fields] for keys in (REASONING_KEYS, CONTENT_KEYS)
    ]
    pieces = [group[0] for group in groups if len(group) == 1 and _is_text(group[0].type)]
    if pieces and len(pieces) == len(fields):
        return reduce(_join_pieces, (_texts(piece, ()) for piece in pieces))
    texts = map(text_of, _python_values(messages))
    cells = [None if text is None else _utf8(text) for text in texts]
    return pyarrow.array(cells, "large_binary")


def _utf8(text: str) -> bytes:
    """Encode text as UTF-8. Surrogates become invalid bytes, which are left to --on-error."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")


def _join_pieces(first: Any, second: Any) -> Any:
    """Join two arrays row by row with a newline, or take the one that has text."""
    import pyarrow
    from pyarrow import compute

    filled = [
        compute.if_else(compute.greater(compute.binary_length(piece), 0), piece, None)
        for piece in (first, second)
    ]
    both = compute.binary_join_element_wise(*filled, pyarrow.scalar(b"\n", "large_binary"))
    return compute.coalesce(both, *filled, first, second)


def _join_lists(lists: Any, items: Any) -> Any:
    """Join each list's items with newlines, leaving nulls out. A list with no text gives null."""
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
    """One array of documents: the text at each path of the first row, then of the second row..."""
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


def _rows_as_json(table: Any, paths: Sequence[KeyPath]) -> Any:
    import pyarrow

    names, cells = [path[0] for path in paths], []
    for first in range(0, table.num_rows, _SAMPLE_ROWS):  # Python's objects take much memory
        some = table.slice(first, _SAMPLE_ROWS)
        for row in zip(*(_python_values(_one_array(some.column(n))) for n in names), strict=True):
            filled = without_nulls(dict(zip(names, row, strict=True)))
            cells.append(_utf8(json.dumps(filled, ensure_ascii=False)))
    return pyarrow.array(cells, "large_binary")


def read_rows(
    table: Any,
    paths: Sequence[KeyPath],
    file: SourceFile,
    first_row: int,
    stored_bytes: int,
    setup: ReadSetup,
) -> TaskResult:
    """The documents of a table or a record batch. `first_row` is its place in `file`, from 0."""
    if isinstance(setup.options, WholeRows):
        array, origins_a_row = _rows_as_json(table, paths), 1
    else:
        array, origins_a_row = _documents(table, paths), len(paths)
    large = str(array.type).startswith("large_")
    try:
        batch = _core.Batch.from_arrow(
            array.buffers(), array.offset, len(array), large, setup.options.on_error
        )
    except _core.TextError as error:
        present = [index for index, valid in enumerate(array.is_valid().to_pylist()) if valid]
        row = first_row + present[error.document] // origins_a_row + 1
        raise explain_row_error(error, file, row) from None
    return result_of_rows(batch, file, first_row, origins_a_row, stored_bytes)


def schedule_rows(
    table: Any,
    paths: Sequence[KeyPath],
    file: SourceFile,
    first_row: int,
    stored_bytes: int,
    setup: ReadSetup,
) -> Schedule:
    """Divide a table that is in memory into tasks of about one batch each."""
    rows = table.num_rows
    size = sum(table.column(path[0]).nbytes for path in paths)
    step = min(rows * setup.batch_bytes // max(size, 1) + 1, _MOST_ROWS)
    for row in range(0, rows, step):
        stored = stored_bytes * min(row + step, rows) // rows - stored_bytes * row // rows
        yield partial(
            read_rows, table.slice(row, step), paths, file, first_row + row, stored, setup
        )
