"""The same documents come out of every kind of file, and bad files are refused by name."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.reading import read
from support.sweeps import sweep
from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import INPUT_FORMATS
from toktui.engine.sources.kinds.table import FILE_KINDS

DOCUMENTS = [
    "One line.",
    'Two\n\nparagraphs,\r\n\tindented; "quoted" and \\slashed\\ ',
    "  héllo 世界 😀 \u2028 \x00 end",
    "NA",
    "long " * 3000,
    "\ufeff123",
] * 5


def as_text(documents):
    return "<|endoftext|>".join(documents).encode()


def as_jsonl(documents):
    return "".join(json.dumps({"id": 1, "text": one}) + "\n" for one in documents).encode()


def as_json(documents):
    rows = [{"meta": {"text": "no"}, "text": one} for one in documents]
    return json.dumps(rows, indent=2, ensure_ascii=False).encode()


def as_csv(documents, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([("id", "text"), *enumerate(documents)])
    return out.getvalue().encode()


def as_parquet(column, name="text", **settings):
    out = io.BytesIO()
    pq.write_table(pa.table({"id": range(len(column)), name: column}), out, **settings)
    return out.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


WRITERS = {
    "txt": as_text,
    "jsonl": as_jsonl,
    "json": as_json,
    "lines.json": as_jsonl,
    "array.jsonl": as_json,
    "unknown": as_jsonl,
    "csv": as_csv,
    "semicolons.CSV": lambda documents: as_csv(documents, delimiter=";", quoting=csv.QUOTE_ALL),
    "tsv": lambda documents: as_csv(documents, delimiter="\t"),
}
WRAPPERS = {
    "plain": ("", bytes),
    "gzip": (".gz", lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:])),
    "zstd": (".zst", lambda data: zstd(data[:99]) + zstd(data[99:])),
    "xz": (".xz", lambda data: lzma.compress(data[:99]) + bytes(4) + lzma.compress(data[99:])),
    "bz2": (".bz2", lambda data: bz2.compress(data[:99]) + bz2.compress(data[99:])),
    "utf-8-bom": ("", lambda data: b"\xef\xbb\xbf" + data),
    "utf-16": ("", lambda data: data.decode().encode("utf-16")),
    "utf-16-be-gzip": (".gz", lambda d: gzip.compress(f"\ufeff{d.decode()}".encode("utf-16-be"))),
    "utf-32": ("", lambda data: data.decode().encode("utf-32")),
}


@pytest.mark.parametrize("batch_bytes", [100, 4 << 20])
@pytest.mark.parametrize("wrapper", sweep(WRAPPERS, quick=2))
@pytest.mark.parametrize("kind", WRITERS)
def test_every_kind_gives_the_same_documents(write, tiny_windows, kind, wrapper, batch_bytes):
    suffix, wrap = WRAPPERS[wrapper]
    path = write(f"a.{kind}{suffix}", wrap(WRITERS[kind](DOCUMENTS)))
    result = read(path, batch_bytes=batch_bytes)
    assert result.documents == DOCUMENTS
    assert (result.report.documents, result.report.files) == (len(DOCUMENTS), 1)
    assert result.report.chars == sum(map(len, DOCUMENTS))
    assert result.report.text_bytes == result.report.estimated_bytes
    assert result.notices == ""


@pytest.mark.parametrize("batch_bytes", [100, 4 << 20])
@pytest.mark.parametrize("rows_a_group", [1, 7, 1000])
@pytest.mark.parametrize("arrow_type", ["string", "large_string", "binary", "dictionary"])
def test_parquet(write, arrow_type, rows_a_group, batch_bytes):
    column = pa.array([None, *DOCUMENTS, None])
    column = column.dictionary_encode() if arrow_type == "dictionary" else column.cast(arrow_type)
    path = write("no-suffix", as_parquet(column, row_group_size=rows_a_group))
    result = read(path, batch_bytes=batch_bytes, locate=True)
    assert result.documents == DOCUMENTS
    assert result.places[::29] == ["no-suffix, row 2", "no-suffix, row 31"]
    assert result.report.nulls == 2
    assert "Skipped 2 rows with null or missing text in no-suffix" in result.notices


@pytest.mark.parametrize(
    ("name", "content", "documents"),
    [
        ("a.txt", "a<|endoftext|><|endoftext|>\nb<|endoftext|>", ["a", "", "\nb"]),
        ("a.txt", '{"text": "stays text"}\n', ['{"text": "stays text"}\n']),
        ("a.txt", "PAR1 is a gene\0", ["PAR1 is a gene\0"]),
        ("a.txt", "no mark\r\n".encode("utf-16-le"), ["no mark\r\n"]),
        ("a.txt", "без метки и тут".encode("utf-16-be"), ["без метки и тут"]),
        ("a.txt.gz", "already unpacked", ["already unpacked"]),
        ("part-0", '{"body": "a"}\n{"body": "b"}', ["a", "b"]),
        ("a.md", "[a link](there)", ["[a link](there)"]),
        ("a.jsonl", '"bare"\r\n\r\n  \r\n"strings"', ["bare", "strings"]),
        ("a.jsonl", '{"Text": "a", "url": "u"}\n', ["a"]),
        ("a.jsonl", '{"text": "a"}\r{"text": "b"}\r', ["a", "b"]),
        ("a.jsonl", '{\n "text": "a"\n}\n{\n "text": "b"\n}', ["a", "b"]),
        ("a.jsonl", '{"id": "x"}\n{"text": null}\n{"text": "a"}', ["a"]),
        ("a.jsonl", '{"n": 1, "body": "a"}\n', ["a"]),
        ("a.json", ' ["a", "b"] \n', ["a", "b"]),
        ("a.json", '{"text": "a"}', ["a"]),
        ("a.csv", "n,body\n1,a\n2.5,b", ["a", "b"]),
        ("a.csv", 'sep=;\r\nTEXT ;n\r\n"a;b";1\r\n\r\n  \r\nc,d;2\r\n;\r\n', ["a;b", "c,d"]),
        ("a.csv", 'id, text\n1, "a,  b"\n2, c d\n', ["a,  b", "c d"]),
        ("a.csv", 'text,n\ra,1\r5" disk,2\r', ["a", '5" disk']),
        ("a.txt", "BZh is a word", ["BZh is a word"]),
        ("a.csv", "Report\n\ntext\na\n", ["a"]),
        ("a.csv", "Reviews, 2024\nBy us;;\n;;\nid;text;n\n1;a, b;2\n", ["a, b"]),
        ("a.csv", "text\na; b\nc\n", ["a; b", "c"]),
        ("a.tsv", 'id\ttext\n1\t"Hi," she said\n2\t"open\n', ['"Hi," she said', '"open']),
    ],
)
def test_forms_that_people_write(write, name, content, documents):
    assert read(write(name, content)).documents == documents


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "", "no text in a.txt"),
        ("a.jsonl", "\n\n", "no text in a.jsonl"),
        ("a.json", "[]", "no text in a.json"),
        ("a.csv", "id,text\n", "no text in a.csv"),
        ("a.parquet", b"", "a.parquet is cut off"),
        ("a.parquet", as_parquet(pa.array([], "string")), "no text in a.parquet"),
        ("a.parquet", as_parquet(DOCUMENTS)[:-50], "a.parquet is cut off"),
        ("a.parquet", "<html>Not found</html>", "a.parquet is cut off, damaged or not Parquet"),
        ("a.parquet", as_parquet([1], "size"), "no column 'text'. Its columns: 'id', 'size'"),
        ("a.parquet", as_parquet([b"\x89PNG"], "image"), "no column 'text'"),
        ("a.parquet", as_parquet([[1]]), "'text' of a.parquet does not hold strings"),
        ("a.parquet.gz", gzip.compress(as_parquet(["a"])), "Give the .parquet file itself"),
        ("a.jsonl", '{"q": "a", "r": "b"}', "no column 'text'. Its columns: 'q', 'r'"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": "b\n', "a.jsonl, line 3, byte"),
        ("a.jsonl", '{"text": "a"}\n{"text": 5}\n', "a.jsonl, line 2"),
        ("a.jsonl", "plain words\n", "a.jsonl, line 1"),
        ("a.json", '[{"text": "a"},\n{"text": "b', "a.json is cut off.*line 2"),
        ("a.json", '[{"text": "a"}', "a.json is cut off"),
        ("a.json", '["a"]\n["b"]', "a.json, line 2: more follows"),
        ("a.json", '{"data": [{"text": "a"}]}', "Its columns: 'data'"),
        ("a.json", '{"version": "1", "data": [{"text": "a"}]}', "Its columns: 'version', 'data'"),
        ("a.csv", "q,r\na,b\n", "no column 'text'. Its columns: 'q', 'r'"),
        ("a.csv", "id,text\n1,a\n2,b,c\n", "a.csv, line 3: a row has 3 fields"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "a.csv, line 2: a quoted field is not closed"),
        ("a.csv", '"id,text\n1,a\n', "a.csv"),
        ("a.csv", "kind,body\ntext,a\n", "may have its header in line 2"),
        ("a.csv", 'id,text\n1,a\n2,"Hi," she said\n', "line 3: a quoted.*--no-quotes"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c", r"a.7z is a binary file, not text. Unpack or convert it.$"),
        ("a.csv", "text,text\na,b\n", "several columns"),
        ("a.bin", random.Random(0).randbytes(5000), "a.bin is a binary file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_bad_files_are_named(write, name, content, message):
    with pytest.raises(ToktuiError, match=message):
        read(write(name, content))


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [("gz", gzip.compress), ("zst", zstd), ("xz", lzma.compress), ("bz2", bz2.compress)],
)
def test_a_packed_file_cut_off_anywhere_is_refused(write, suffix, pack):
    packed = pack(as_text(DOCUMENTS))
    for length in [*range(1, 12), *range(12, len(packed), 9), len(packed) - 1]:
        with pytest.raises(ToktuiError, match=f"a.txt.{suffix} is a cut-off or damaged"):
            read(write(f"a.txt.{suffix}", packed[:length]))


def test_zstd_with_a_long_window_is_not_called_damaged(write):
    header_with_a_window_of_2_gib, block = b"\x28\xb5\x2f\xfd\x00\xa8", b"\x09\0\0a"
    with pytest.raises(ToktuiError, match=r"long window.*--long=31"):
        read(write("a.txt.zst", header_with_a_window_of_2_gib + block))


def test_the_long_suffixes_of_archives_hide_no_kind(write):
    for name, pack in [("a.csv.zstd", zstd), ("a.csv.gzip", gzip.compress)]:
        assert read(write(name, pack(b"id,text\n1,a\n"))).documents == ["a"]


@pytest.mark.parametrize(("field", "text"), [('"Hi" he said', '"Hi" he said'), ('"a\nb"', "a\nb")])
def test_the_first_quote_of_a_tsv_decides_however_late(write, field, text):
    path = write("a.tsv", "id\ttext\n" + "1\tplain\n" * 300 + f"2\t{field}\n3\tend\n")
    assert read(path).documents[300:] == [text, "end"]


def test_awkward_parquet_columns(write):
    nulls, text = write("a.parquet", as_parquet([None])), write("b.parquet", as_parquet(["a"]))
    result = read(nulls, text)
    assert (result.documents, result.report.nulls) == (["a"], 1)
    pq.write_table(pa.table({"a": [{"b": "no"}], "a.b": ["yes"]}), "c.parquet")
    assert read("c.parquet", text_column=("a.b",)).documents == ["yes"]


def test_a_separator_with_an_escape_draws_a_warning(write):
    result = read(write("a.txt", "a\n\nb"), text_separator=r"\n\n")
    assert result.documents == ["a\n\nb"]
    assert "two characters" in result.notices


def test_options_override_what_is_detected(write):
    path = write("a.jsonl", '{"q": "a", "r": "b"}\n')
    assert read(path, text_column=("R",)).documents == ["b"]
    assert read(path, input_format="text", text_separator=", ").documents[0] == '{"q": "a"'
    assert read(write("a.dat", "text,n\na,1\n"), input_format="csv").documents == ["a"]
    assert read(write("a", "a<|endoftext|>b"), text_separator="").documents == ["a<|endoftext|>b"]
    with pytest.raises(ToktuiError, match="no column 'typo'"):
        read(write("b.jsonl", '{"body": "a"}'), text_column=("typo",))


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("a.txt", b"ab\xffcd", "byte 2"),
        ("a.txt", b"\xef\xbb\xbfab\xe4\xb8cd", "byte 5"),
        ("a.txt.gz", gzip.compress(b"ab\xffcd"), "byte 2 once unpacked"),
        ("a.txt", "ab\ud800cd".encode("utf-16", "surrogatepass"), "byte 2 of its text"),
        ("a.jsonl", b'{"text": "ab\\udbc0cd"}', "byte "),
        ("a.json", b'["ab\xffcd"]', "byte "),
        ("a.csv", b"n,text\n1,\n2,ab\xffcd\n", "row 2"),
        ("a.parquet", as_parquet([None, b"ab\xffcd"]), "row 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_bad_bytes_follow_on_error(write, name, content, place):
    replaced = read(write(name, content))
    assert (replaced.documents, replaced.report.repaired) == (["ab\ufffdcd"], 1)
    assert f"{name} (first at {place}" in replaced.notices
    skipped = read(name, on_error="skip")
    assert (skipped.documents, skipped.report.repaired) == (["abcd"], 1)
    with pytest.raises(ToktuiError, match=f"{name}, .*{place}"):
        read(name, on_error="fail")


def test_a_bad_byte_deep_in_a_file_has_its_offset(write):
    path = write("a.txt", b"word " * 100_000 + b"\xff" + b"word " * 100_000 + b"\xe4\xb8")
    result = read(path, batch_bytes=50_000)
    assert "2 invalid UTF-8 sequences with U+FFFD in a.txt (first at byte 500000)" in result.notices


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{oops\n{"text": "a"}\n{"text": \n{"text": "b"}\n'),
        ("a.csv", 'n,text\n1,a\n2,x,y\n3,"x"y\n4,b'),
    ],
)
def test_skip_drops_malformed_lines_and_counts_them(write, name, content):
    result = read(write(name, content), on_error="skip")
    assert (result.documents, result.report.malformed) == (["a", "b"], 2)


def test_documents_can_be_named(write):
    write("f/a.txt", "a\nb<|endoftext|>\n\nc<|endoftext|>d")
    write("f/b.jsonl", '{"text": null}\n\n{"text": "e"}\n{"text": "f"}')
    write("f/c.csv", 'text,n\n"g\nh",1\n\ni,2\n')
    places = read("f", locate=True).places
    assert [place[2:] for place in places] == [
        *("a.txt, line 1", "a.txt, line 2", "a.txt, line 4"),
        *("b.jsonl, line 3", "b.jsonl, line 4", "c.csv, row 1", "c.csv, row 2"),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_csv_agrees_with_the_csv_module(write, seed):
    rng = random.Random(seed)
    documents = [
        "a" + "".join(rng.choices('ab ,"\r\n;\té', k=rng.randrange(30))) for _ in range(60)
    ]
    path = write("a.csv", as_csv(documents, delimiter=rng.choice(",;\t")))
    assert read(path, batch_bytes=rng.randrange(1, 200)).documents == documents


@pytest.mark.parametrize("kind", ["txt", "jsonl", "csv"])
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "café — Ã©"),
        ("shift_jis", "表示ソ|日本語"),
        ("utf-16-be", "世界"),
        ("utf_16", "世界"),
    ],
)
def test_a_named_encoding(write, kind, encoding, text):
    documents = [text * 30_000, text]
    content = WRITERS[kind](documents).decode().encode(encoding)
    write(f"f/a.{kind}", content)
    write("f/b.png", b"\x89PNG\r\n")
    write("f/c.txt", "\ufeffé")  # a byte-order mark wins
    write("f/d.parquet", as_parquet(["é"]))
    assert read("f", encoding=encoding).documents == [*documents, "é", "é"]


def test_encodings_are_asked_for_rather_than_guessed(write):
    assert "name it with --encoding" in read(write("a.txt", "café".encode("cp1252"))).warnings
    assert "a.txt (utf-16-le)" in read(write("a.txt", "no mark".encode("utf-16-le"))).warnings
    repaired = read(write("a.txt", b"a\x81b"), encoding="cp1252")
    assert repaired.documents == ["a\ufffdb"]
    assert "1 invalid cp1252 sequence" in repaired.warnings


def test_input_format_offers_every_kind():
    assert ("auto", *(kind.name for kind in FILE_KINDS)) == INPUT_FORMATS
