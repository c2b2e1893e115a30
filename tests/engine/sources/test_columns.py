"""Chats, nested fields, lists and several columns read alike in every kind of table."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.reading import read
from toktui.engine.base.errors import ToktuiError


def write_table(kind, rows):
    name, table = f"a.{kind}", pa.Table.from_struct_array(pa.array(rows))
    if kind == "parquet":
        pq.write_table(table, name, row_group_size=3)
    elif kind in ("arrow", "feather"):
        new = pa.ipc.new_stream if kind == "arrow" else pa.ipc.new_file
        options = pa.ipc.IpcWriteOptions(compression="lz4" if kind == "feather" else None)
        with new(name, table.schema, options=options) as writer:
            writer.write_table(table, max_chunksize=7)
    else:
        text = json.dumps(rows) if kind == "json" else "\n".join(map(json.dumps, rows))
        with pa.output_stream(name) as file:
            file.write(text.encode())
    return name


every_table = pytest.mark.parametrize("kind", ["jsonl", "json", "parquet", "arrow", "feather"])


@every_table
@pytest.mark.parametrize(
    ("rows", "columns", "documents"),
    [
        (
            [{"id": "abcd", "messages": [{"role": "user", "content": "hello there"}]}],
            (),
            ["hello there"],
        ),
        (
            [{"conversations": [{"from": "a", "value": "b"}, {"from": "c", "value": "d"}]}],
            (),
            ["b\nd"],
        ),
        (
            [{"messages": [{"content": [{"type": "image"}, {"text": "a"}]}, {"content": None}]}],
            (),
            ["a"],
        ),
        ([{"text": "a", "messages": [{"content": "b"}]}], (), ["a"]),
        (
            [{"text": ["a", None, "", "b"]}, {"text": []}, {"text": None}, {"text": [""]}],
            (),
            ["a\n\nb", ""],
        ),
        ([{"body": "the text", "meta": {"url": "u"}}], (), ["the text"]),
        ([{"a": {"b": {"c": "x"}}}, {"a": None}, {"a": {"b": {"c": "y"}}}], ("A.b.c",), ["x", "y"]),
        ([{"turns": [{"said": "a"}, {"said": "b"}]}], ("turns.said",), ["a\nb"]),
        ([{"q": "1", "r": "2"}, {"q": None, "r": "3"}], ("r", "q"), ["2", "1", "3"]),
        ([{"t": {"en": "a", "de": "b"}}] * 2, ("t.en", "t.de"), ["a", "b", "a", "b"]),
    ],
)
def test_shapes(kind, rows, columns, documents):
    assert read(write_table(kind, rows), text_column=columns or ("text",)).documents == documents


@every_table
def test_random_chats(kind):
    rng = random.Random(0)
    chats = [rng.choices(["a", "é\n", '"', "", None], k=rng.randrange(4)) for _ in range(80)]
    rows = [{"messages": [{"role": "user", "content": turn} for turn in chat]} for chat in chats]
    said = [[turn for turn in chat if turn is not None] for chat in chats]
    result = read(write_table(kind, rows), batch_bytes=50)
    assert result.documents == ["\n".join(turns) for turns in said if turns]
    assert result.report.nulls == said.count([])
    assert "('messages')" in result.warnings


@every_table
@pytest.mark.parametrize(
    ("nested", "name"),
    [({"doc": {"body": "hello there"}}, "doc.body"), ({"turns": [{"content": "hello"}]}, "turns")],
)
def test_a_label_is_not_taken_for_the_text_beside_it(kind, nested, name):
    with pytest.raises(ToktuiError, match=f"no column 'text'.*'{name}'.*--text-column"):
        read(write_table(kind, [{"id": "abcd", **nested}] * 2))


@every_table
def test_each_of_several_columns_must_be_there(kind):
    with pytest.raises(ToktuiError, match="no column 'typo'"):
        read(write_table(kind, [{"q": "a"}]), text_column=("q", "typo"))


def test_several_columns_of_csv_keep_their_rows(write):
    result = read(write("a.csv", "q,r\na,b\n,c\n"), text_column=("q", "r"), locate=True)
    assert result.documents == ["a", "b", "c"]
    assert result.places == ["a.csv, row 1", "a.csv, row 1", "a.csv, row 2"]


@pytest.mark.parametrize("kind", ["arrow", "feather"])
def test_a_damaged_arrow_file_is_refused(write, tmp_path, kind):
    whole = (tmp_path / write_table(kind, [{"text": "some words"}] * 5)).read_bytes()
    for content in (b"", b"words", whole[:40], whole[:-20]):
        with pytest.raises(ToktuiError, match="is cut off, damaged or not an Arrow file"):
            read(write(f"a.{kind}", content))


def test_only_the_rows_of_a_saved_dataset_are_read(write, tmp_path):
    rows = (tmp_path / write_table("arrow", [{"text": "row"}])).read_bytes()
    write("d/dataset_dict.json", '{"splits": ["train"]}')
    write("d/train/data-00000-of-00001.arrow", rows)
    write("d/train/cache-0123.arrow", rows)
    write("d/train/dataset_info.json", '{"description": ""}')
    write("d/train/state.json", '{"_data_files": []}')
    for source in ("d", "d/train", "d/**"):
        result = read(source)
        assert (result.documents, result.notices) == (["row"], "")
