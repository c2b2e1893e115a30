"""Text that is easily lost, and files that are easily taken for something else."""

import csv
import gzip
import io
import json
import random
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.reading import read
from toktui.engine.base.errors import ToktuiError
from toktui.engine.sources import ReadOptions, corpus_of_values
from toktui.engine.sources.files.storage import HEAD_BYTES

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"
ALPACA = [{"instruction": f"Say {n} twice.", "input": "", "output": "한 번"} for n in range(200)]
BY_ID = {f"q-{n:x}": row for n, row in enumerate(ALPACA)}
NAMES = [f"{verb}{noun}" for verb in ("open", "save", "copy", "find") for noun in "ABCDEFGH"]
PACKAGES = {
    f"node_modules/p{n}": {
        "version": f"1.{n}.0",
        "resolved": f"https://packages.example/p{n}/-/p{n}-1.{n}.0.tgz",
        "integrity": "sha512-" + "Zm9v" * 22,
        "license": "MIT OR Apache-2.0",
        "engines": {"node": "^14.17.0 || >= 16"},
    }
    for n in range(99)
}


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_csv(rows):
    out = io.StringIO()
    csv.writer(out).writerows([rows[0], *(row.values() for row in rows)])
    return out.getvalue()


@pytest.fixture(
    params=[
        *("jsonl", "json", "parquet", "arrow", "python"),
        *("string.jsonl", "string.parquet", "string.csv", "string.python"),
    ]
)
def save(request, write):
    """Saves rows in each kind of table. In a `string` one, the messages are a string of JSON."""

    def save(rows):
        kind, name = request.param.rpartition(".")[2], f"a.{request.param}"
        if request.param.startswith("string"):
            rows = [row | {"messages": json.dumps(row["messages"])} for row in rows]
        if writer := {"jsonl": as_lines, "json": json.dumps, "csv": as_csv}.get(kind):
            return write(name, writer(rows))
        table = pa.Table.from_struct_array(pa.array(rows))
        if kind == "python":
            return corpus_of_values(table, ReadOptions())
        if kind == "parquet":
            pq.write_table(table, name, row_group_size=7)
        else:
            with pa.ipc.new_stream(name, table.schema) as file:
                file.write_table(table, max_chunksize=7)
        return name

    return save


def call(arguments):
    return {"id": "c1", "type": "function", "function": {"name": "look", "arguments": arguments}}


@pytest.mark.parametrize(
    ("messages", "text"),
    [
        ([{"content": "so 4", "reasoning_content": "2 and 2"}], "2 and 2\nso 4"),
        ([{"content": "a", "thinking": ""}, {"content": None, "thinking": "b"}], "a\nb"),
        (
            [{"content": "a", "reasoning": "let me see", "reasoning_content": "let me see"}],
            "let me see\na",
        ),
        ([{"content": None, "tool_calls": [call('{"q": "a b"}')]}], 'look\n{"q": "a b"}'),
        ([{"content": "", "tool_calls": json.dumps([call("한 번")])}], "look\n한 번"),
        ([{"content": "a", "tool_calls": "[]"}, {"tool_calls": "look(1)"}], "a\nlook(1)"),
        (
            [{"tool_calls": [call({"q": '한 "b"\n\x01'}), call({"n": [1, 2], "on": True})]}],
            'look\n{"q": "한 \\"b\\"\\n\\u0001"}\nlook\n{"n": [1, 2], "on": true}',
        ),
        ([{"function_call": {"name": "look", "arguments": "{}"}}], "look\n{}"),
        ([{"role": "tool", "name": "look", "content": "found"}], "found"),
        ([{"role": "tool", "content": {"sky": "clear and blue"}}], '{"sky": "clear and blue"}'),
        ([{"reasoning": "a", "content": [1, 2]}], "a\n[1, 2]"),
        (
            [
                {
                    "content": [
                        {"type": "thinking", "thinking": "hm", "signature": "Zm9v"},
                        {"type": "text", "text": "a"},
                        {"type": "tool_use", "id": "t1", "name": "look", "input": {"q": "b c"}},
                    ]
                },
                {"content": [{"type": "tool_result", "tool_use_id": "t1", "content": "found"}]},
            ],
            'hm\na\nlook\n{"q": "b c"}\nfound',
        ),
        (
            [{"parts": [{"text": "a"}, {"functionCall": {"name": "f", "args": {"n": 1}}}]}],
            'a\nf\n{"n": 1}',
        ),
    ],
)
def test_all_that_a_model_sees_of_a_message_is_read(save, messages, text):
    result = read(save([{"messages": messages}] * 2))
    assert result.documents == [text] * 2
    assert "Left out" not in result.notices


@pytest.mark.parametrize(
    "keys", [["content", "thinking"], ["value", "content", "reasoning", "tool_calls"]]
)
def test_every_kind_of_table_gives_random_conversations_the_same_text(save, write, keys):
    rng = random.Random(0)

    def value(key):
        text = rng.choice(["a", "é\n", '"', "", None])
        return rng.choice([None, [], [call({"q": text, "n": 1})]]) if key == "tool_calls" else text

    rows = [
        {"messages": [{key: value(key) for key in keys} for _ in range(rng.randrange(4))]}
        for _ in range(80)
    ]
    expected, result = read(write("b.jsonl", as_lines(rows))), read(save(rows), batch_bytes=99)
    assert (result.documents, result.report.nulls) == (expected.documents, expected.report.nulls)
    assert len(result.documents) > 40


def test_text_that_is_not_read_is_named_with_its_share(save):
    message = {"role": "user", "content": "ab " * 20, "plan": "cd " * 10}
    row = {"id": "a1", "messages": [message], "system": "Be brief. ", "prompt": "ab " * 20}
    result = read(save([row] * 30))
    assert result.documents == ["ab " * 20] * 30
    assert "('messages.plan' 30%, 'system' 10%)" in result.warnings


def test_labels_are_not_text_that_was_left_out(write):
    row = {"text": "a b", "url": "https://a.example/b", "date": "2020-01-01 12:00", "lang": "en"}
    assert read(write("a.jsonl", as_lines([row] * 3))).notices == ""


def test_a_conversation_that_is_not_json_is_named_or_skipped(write):
    messages = [{"role": "user", "content": "a"}]
    path = write("a.csv", as_csv([{"messages": json.dumps(messages)}, {"messages": str(messages)}]))
    with pytest.raises(ToktuiError, match=r"a\.csv, row 2: the conversation is not valid JSON"):
        read(path)
    result = read(path, on_error="skip")
    assert (result.documents, result.report.malformed) == (["a"], 1)


@pytest.mark.parametrize("kind", [pa.string(), pa.json_()])
@pytest.mark.parametrize("as_list", [False, True])
def test_messages_may_be_json_each_or_together(kind, as_list):
    messages = [{"role": "user", "content": "한 번"}, {"role": "assistant", "content": "두 번"}]
    cells = pa.array([json.dumps(each, indent=1) for each in (messages if as_list else [messages])])
    column = pa.ListArray.from_arrays([0, 2], cells.cast(kind)) if as_list else cells.cast(kind)
    pq.write_table(pa.table({"messages": column}), "a.parquet")
    result = read("a.parquet")
    assert result.documents == ["한 번\n두 번"]
    assert "Left out" not in result.notices


def test_parquet_as_data_tools_save_it(write):
    write("t/_delta_log/0.json", '{"commitInfo": {"operation": "WRITE"}}\n')
    image = {"bytes": b"\xff\xd8\0" * 99, "path": "a.jpg"}
    pq.write_table(pa.table({"\ufefftext": ["a b"], "id": ["1"], "image": [image]}), "t/0.parquet")
    pq.write_table(pa.table({}), "t/1.parquet")
    result = read("t")
    assert (result.documents, result.warnings) == (["a b"], "")


def test_json_in_a_column_of_source_files_stays_as_it_is(write):
    files = ['[{"role": "user", "content": "a"}]', "print(1)"]
    assert read(write("a.jsonl", as_lines({"content": file} for file in files))).documents == files


def zipped(content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("rows.json", content)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(ALPACA, indent=1)),
        ("a.json", as_lines(ALPACA)),
        ("a.json.gz", gzip.compress(json.dumps(ALPACA).encode())),
        ("a.txt", as_lines(ALPACA)),
        ("a.dat", json.dumps(ALPACA)),
        ("part-0", as_lines(ALPACA)),
        ("a.csv", as_csv(ALPACA)),
        ("a.zip", zipped(json.dumps(ALPACA))),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_many_uniform_records_are_a_table(write, name, content):
    write(f"f/{name}", content)
    for source in ("f/*" if name == "a.zip" else "f", f"f/{name}"):
        with pytest.raises(ToktuiError, match=r"no column 'text'.*'instruction'.*--text-column"):
            read(source)
        assert read(source, text_column=("output",)).documents == ["한 번"] * 200
    assert "instruction" in read(f"f/{name}", input_format="text").documents[0]


@pytest.mark.parametrize(
    ("value", "column"),
    [
        ({"version": "1", "data": ALPACA}, "data.output"),
        ({"train": ALPACA[:120], "test": ALPACA[120:]}, "test.output"),
        ({key: [row[key] for row in ALPACA] for key in ALPACA[0]}, "output"),
    ],
)
def test_so_are_records_in_a_wrapper(write, value, column):
    write("f/a.json", json.dumps(value))
    with pytest.raises(ToktuiError, match=f"no column 'text'.*'{column}'.*--input-format text"):
        read("f")
    assert read("f", text_column=(column,)).documents[0].startswith("한 번\n한 번")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("en.json", {"text": "OK", "title": "Saved", "body": "Your file was saved."}),
        ("en.json", [{"text": "OK", "cancel": "Cancel"}]),
        ("en.arb", {"text": "OK", "title": "Saved", "body": "Your file was saved."}),
        ("points.json", [{"x": n, "y": n} for n in range(99)]),
        ("a.ipynb", {"cells": [{"cell_type": "code", "source": ["a = 1"]}] * 99, "nbformat": 4}),
        ("a.json", ALPACA[:3]),
        ("package-lock.json", {"name": "app", "lockfileVersion": 3, "packages": PACKAGES}),
        ("Pipfile.lock", {"_meta": {"pipfile-spec": 6}, "default": PACKAGES}),
        ("manifest.json", PACKAGES),
        ("composer.lock", {"content-hash": "4d", "packages": list(PACKAGES.values())}),
        ("ko.json", {f"button.{n}": "한 번 더" for n in range(99)}),
        ("messages.json", {name: {"message": "Open a file"} for name in NAMES}),
        ("en.json", {name: {"title": "Open a file", "hint": "Or drop it"} for name in NAMES}),
        ("all.json", {code: dict.fromkeys(NAMES, "한 번 더") for code in ("ko", "ko-KR")}),
        ("snippets.json", {name: {"prefix": name, "body": ["for a in b:"]} for name in NAMES}),
        ("a.schema.json", {"$schema": "draft-07", "properties": BY_ID}),
        ("shape.json", [[n, n] for n in range(99)]),
    ],
)
def test_settings_among_source_files_are_text(write, name, value):
    write(f"f/{name}", json.dumps(value))
    assert read("f").documents == [json.dumps(value)]


def test_a_file_may_still_be_one_document_with_its_labels(write):
    write("f/a.json", json.dumps({"id": "x" * 40, "title": "Hi", "text": "The whole story."}))
    assert read("f").documents == ["The whole story."]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.parquet", "a.arrow", "a.csv", "a.json.gz"])
def test_a_pointer_in_place_of_data_is_refused(write, name, line_end):
    write("f/README.md", "About.")
    write(f"f/{name}", POINTER.replace("\n", line_end))
    for source, kind in (("f", "auto"), (f"f/{name}", "auto"), ("f", "text")):
        with pytest.raises(ToktuiError, match=f"{name} is a Git LFS pointer.*git lfs pull"):
            read(source, input_format=kind)


def test_a_pointer_in_place_of_an_image_is_skipped(write):
    about = POINTER + "\nThat is what a pointer looks like."
    write("f/README.md", about)
    write("f/logo.png", POINTER)
    result = read("f")
    assert (result.documents, result.report.skipped_files) == ([about], 1)
    assert "1 Git LFS pointer: f/logo.png" in result.warnings


@pytest.mark.parametrize("name", ["a.warc", "a.warc.wet.gz", "a.txt"])
def test_a_web_archive_is_refused(write, name):
    record = b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: 5\r\n\r\nhello\r\n\r\n"
    write(f"f/{name}", gzip.compress(record) if name.endswith(".gz") else record)
    for source in ("f", f"f/{name}"):
        with pytest.raises(ToktuiError, match=rf"{name} is a web archive \(WARC or WET\)"):
            read(source)


def by_column(rows):
    return {name: {key: row[name] for key, row in rows.items()} for name in ALPACA[0]}


KEYED = {
    "row numbers": dict(enumerate(ALPACA)),
    "columns of row numbers": by_column(dict(enumerate(ALPACA))),
    "ids": BY_ID,
    "titles": {name: {"body": "한 번 " * 30} for name in NAMES},
    "columns of ids": by_column(BY_ID),
    "ids in a wrapper": {"version": "1", "data": BY_ID},
    "ids of conversations": {key: [{"role": "user", "content": "Say it."}] for key in BY_ID},
    "ids of documents": dict.fromkeys(BY_ID, "한 번 " * 60),
    "split": {"columns": list(ALPACA[0]), "data": [list(row.values()) for row in ALPACA]},
}


@pytest.mark.parametrize("name", ["rows.json", "rows.txt"])
@pytest.mark.parametrize("layout", KEYED)
def test_a_table_in_one_object_is_not_read_as_raw_json(write, name, layout):
    content = json.dumps(KEYED[layout])
    path = write(f"folder/{name}", content)
    for source in (path, "folder"):
        with pytest.raises(ToktuiError, match=r"is a table in one JSON object.*list of rows"):
            read(source)
    assert read(path, input_format="text").documents == [content]


@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"a": '"}', "data": rows}])
def test_nor_is_one_that_is_too_large_to_parse_whole(write, monkeypatch, wrap):
    monkeypatch.setattr("toktui.engine.sources.kinds.json_sample._SAMPLE_BYTES", 1)
    rows = {f"q-{n:x}": ALPACA[0] for n in range(HEAD_BYTES // 40)}
    write("f/rows.json", json.dumps(wrap(rows), indent=1))
    with pytest.raises(ToktuiError, match="is a table in one JSON object"):
        read("f")
    write("f/rows.json", lock := json.dumps(wrap(dict.fromkeys(rows, PACKAGES["node_modules/p1"]))))
    assert read("f").documents == [lock]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps([list(row.values()) for row in ALPACA])),
        ("a.txt", as_lines([[{"role": "user", "content": "Say it."}]] * 50)),
    ],
    ids=["cells", "messages"],
)
def test_rows_that_are_lists_are_refused(write, name, content):
    path = write(f"f/{name}", content)
    for source in (path, "f"):
        with pytest.raises(ToktuiError, match=f"{name}, line 1.*neither a JSON object"):
            read(source)
