"""Documents given in Python: strings, lists of them, or Arrow data. They can be read only once."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from toktui.engine.base.errors import UsageError
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.corpus import Corpus, SourceFile
from toktui.engine.sources.files.places import Place
from toktui.engine.sources.kinds.arrow_rows import describe_columns, schedule_rows
from toktui.engine.sources.kinds.columns import Columns, KeyPath
from toktui.engine.sources.kinds.tasks import (
    ReadSetup,
    Schedule,
    TaskResult,
    batch_findings,
    explain_text_error,
    ready,
)
from toktui.engine.sources.report import Finding
from toktui.rustbpe import _core

_MOST_ROWS = 1 << 14
_DATASET_ROWS = 1000
_REMEDY = "Give strings, lists of strings, or Arrow data."


def corpus_of_values(values: object, options: ReadOptions, *, holdout: float = 0.0) -> Corpus:
    """Wrap Python values in a corpus. Its one `SourceFile` holds the values and is not on disk."""
    if isinstance(values, str | bytes | Mapping) or not (
        _is_arrow(values) or hasattr(values, "__iter__") or hasattr(values, "__getitem__")
    ):
        raise UsageError(f"texts cannot be one {type(values).__name__}.", _REMEDY, "texts")
    options = replace(options, input_format="jsonl", encoding=None)  # `spooled` writes JSON Lines
    file = SourceFile("texts", None, values=values)
    return Corpus(files=(file,), options=options, names=("texts",)).with_holdout(holdout)


def schedule_values(file: SourceFile, setup: ReadSetup) -> Schedule:
    row, schema = 0, None
    columns, paths = Columns(), list[KeyPath]()
    for rows in _in_batches(file.values, setup):
        if isinstance(rows, list):
            yield partial(_read_strings, rows, file, row, setup)
        else:
            if rows.schema != schema:
                schema, wanted = rows.schema, setup.options.text_column
                columns = describe_columns(schema, rows.slice)
                paths = columns.choose(wanted, file.name)
                yield ready(TaskResult(findings=tuple(columns.findings(file.name, paths, wanted))))
            tasks = schedule_rows(rows, paths, file, row, 0, setup)
            yield from columns.with_json_parsed(tasks, paths, setup.options)
        row += len(rows)


def _in_batches(values: Any, setup: ReadSetup) -> Iterator[Any]:
    """Gather the values into lists of strings and Nones, or into Arrow record batches."""
    texts: list[str | None] = []
    size = 0
    for item in _items(values):
        setup.check()
        is_text = item is None or isinstance(item, str)
        if is_text:
            texts.append(item)
            size += len(item or "")
        if texts and (not is_text or size >= setup.batch_bytes or len(texts) >= _MOST_ROWS):
            yield texts
            texts, size = [], 0
        if not is_text:
            yield from _record_batches(item, setup.options.text_column[0])
    if texts:
        yield texts


def _items(values: Any) -> Generator[Any, None, None]:
    """Flatten the values into strings, Nones and Arrow objects."""
    if _is_arrow(values):
        yield values
    elif hasattr(values, "with_format") and hasattr(values, "iter"):  # a Hugging Face dataset
        yield from values.with_format("arrow").iter(batch_size=_DATASET_ROWS)
    else:
        for item in values:
            if item is None or isinstance(item, str):
                yield item
            elif isinstance(item, Mapping):
                remedy = "Give each row's text, as in (row['text'] for row in rows), or a table."
                raise UsageError("texts has a dict where a string should be.", remedy, "texts")
            elif _is_arrow(item) or (isinstance(item, Iterable) and not isinstance(item, bytes)):
                yield from _items(item)
            else:
                cause = f"texts has {item!r:.40}, which is not a string."
                raise UsageError(cause, _REMEDY, "texts")


def _is_arrow(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


def _record_batches(value: Any, name: str) -> Any:
    """The record batches of a table. A lone column becomes a table with one column, `name`."""
    import pyarrow

    if isinstance(value, pyarrow.RecordBatchReader):
        return value
    if not hasattr(value, "__arrow_c_stream__"):
        chunks = [pyarrow.array(value)]
    else:
        try:
            return pyarrow.RecordBatchReader.from_stream(value)
        except pyarrow.ArrowInvalid:  # it is a column, not a table
            chunks = pyarrow.chunked_array(value).chunks
    return [
        pyarrow.RecordBatch.from_struct_array(chunk)
        if pyarrow.types.is_struct(chunk.type)
        else pyarrow.record_batch({name: chunk})
        for chunk in chunks
    ]


def _read_strings(
    texts: list[str | None], file: SourceFile, first_row: int, setup: ReadSetup
) -> TaskResult:
    rows = [row for row, text in enumerate(texts, first_row + 1) if text is not None]

    def place(document: int) -> Place:
        return Place(file, "row", rows[document])

    try:
        present = [text for text in texts if text is not None]
        batch = _core.Batch.from_strings(present, setup.options.on_error)
    except _core.TextError as error:
        raise explain_text_error(error, str(place(error.document))) from None
    findings = batch_findings(batch, file.name, first_row, lambda index, _: f"row {rows[index]}")
    if nulls := len(texts) - len(rows):
        findings += (Finding("nulls", file.name, nulls),)
    return TaskResult(batch, place, findings=findings)
