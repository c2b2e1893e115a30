"""From an Arrow column, which Parquet and CSV both give, to a batch."""

from collections.abc import Callable
from typing import Any

from toktui.engine.sources.tasks import ReadSetup, TaskResult, batch_findings, explain_text_error
from toktui.rustbpe import _core


def holds_strings(arrow_type: Any) -> bool:
    import pyarrow

    if pyarrow.types.is_dictionary(arrow_type):
        arrow_type = arrow_type.value_type
    name = str(arrow_type).removeprefix("large_").removesuffix("_view")
    return name in ("string", "binary", "null")  # a shard of only nulls has no other type


def load_column(
    column: Any,
    name: str,
    name_row: Callable[[int], str],
    *,
    position: int,
    stored_bytes: int,
    setup: ReadSetup,
) -> TaskResult:
    import pyarrow

    if isinstance(column, pyarrow.ChunkedArray):
        if column.num_chunks == 1:
            column = column.chunk(0)
        else:
            column = column.cast(pyarrow.large_binary()).combine_chunks()
    if str(column.type) not in ("string", "binary", "large_string", "large_binary"):
        column = column.cast(pyarrow.large_binary())

    def place(document: int) -> str:
        if not column.null_count:
            return name_row(document)
        rows = [row for row, valid in enumerate(column.is_valid().to_pylist()) if valid]
        return name_row(rows[document])

    large = str(column.type).startswith("large_")
    try:
        batch = _core.Batch.from_arrow(
            column.buffers(), column.offset, len(column), large, setup.options.on_error
        )
    except _core.TextError as error:
        where = f"{name}, {place(error.document)}, byte {error.offset} of its text"
        raise explain_text_error(error, where) from None
    findings = batch_findings(batch, name, position, lambda document, _: place(document))
    return TaskResult(batch, lambda document: f"{name}, {place(document)}", stored_bytes, findings)
