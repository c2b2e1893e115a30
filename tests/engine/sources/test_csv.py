"""Quotes, long rows and faults in CSV, wherever in the file they come."""

import csv
import io
import random

import pytest

from support.reading import read
from toktui.engine.base.errors import ToktuiError
from toktui.engine.sources import Limits

SPEECH = 'id\ttext\n1\t"Hello, she said.\n2\tsecond row\n3\tGoodbye."\n4\tlast\n'


def as_csv(documents):
    out = io.StringIO()
    csv.writer(out).writerows([("id", "text"), *enumerate(documents)])
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", SPEECH),
        ("a.csv", SPEECH.replace(",", "").replace("\t", ",")),
        ("a.tsv", 'title\ttext\n"One\ta\nTwo\tb\nThree"\tc\nFour\td\n'),
    ],
)
def test_a_quote_that_swallows_rows_draws_a_warning(write, name, content):
    quoted = read(write(name, content))
    assert len(quoted.documents) == 2
    assert (
        "(first at row 1). If quotes are ordinary characters there, pass --no-quotes"
        in quoted.warnings
    )
    bare = read(name, no_quotes=True)
    assert (len(bare.documents), bare.notices) == (4, "")


def test_prose_and_code_in_quotes_draw_no_warning(write):
    assert read(write("a.csv", 'url,text\nu,"Dear Al\nyes, we can"\n')).notices == ""
    assert read(write("a.tsv", 'url\ttext\nu\t"def f():\n\treturn"\n')).notices == ""


def test_guesses_are_warnings(write):
    assert (
        "above the header in a.csv (2 rows)" in read(write("a.csv", "A\nB\nn,text\n1,a")).warnings
    )
    assert "--no-quotes" in read(write("a.tsv", 'n\ttext\n1\t"Hi," she said\n')).warnings


@pytest.mark.parametrize("first", ["n", ""])
def test_a_value_called_text_is_no_header(write, first):
    path = write("a.csv", f"{first},kind,body\n1,text,a\n2,text,b\n")
    with pytest.raises(ToktuiError, match=r"no column 'text'\. Its columns: .*'kind', 'body'"):
        read(path)


@pytest.mark.parametrize("document", ["sound, text, and film", "a\ntext\nb", "| text | n |"])
def test_nor_is_the_word_in_a_document(write, document):
    path = write("a.tsv", f'n\tbody\n1\t"{document}"\n2\tb, c, d\n')
    assert read(path).documents == [document, "b, c, d"]


def test_notes_may_be_as_wide_as_the_header(write):
    assert read(write("a.csv", "Exported,2024\nid,text\n1,a\n")).documents == ["a"]


def test_many_long_quoted_rows(write):
    documents = [f'{row} "said", twice\n' * 550 for row in range(500)]
    result = read(write("a.csv", as_csv(documents)), on_error="skip")
    assert (result.documents == documents, result.notices) == (True, "")
    assert read("a.csv", limits=Limits(max_docs=2)).documents == documents[:2]


@pytest.mark.parametrize("seed", range(20))
def test_rows_of_any_length_across_batches(write, seed):
    rng = random.Random(seed)
    longest = rng.choice([15, 300])
    documents = [
        "a" + "".join(rng.choices('ab ,"\r\né', k=rng.randrange(longest))) for _ in range(99)
    ]
    result = read(write("a.csv", as_csv(documents)), locate=True, batch_bytes=64)
    assert result.documents == documents
    assert result.places[-1] == "a.csv, row 99"


@pytest.mark.parametrize("fault", ["9,b,c", '9,"b" c', '9,"b'])
def test_a_late_fault_is_named_or_skipped(write, fault):
    path = write("a.csv", "id,text\n" + "1,a\n" * 5000 + f"{fault}\n2,z\n")
    with pytest.raises(ToktuiError, match=r"a\.csv, line 5002"):
        read(path, batch_bytes=64)
    result = read(path, on_error="skip", batch_bytes=64)
    assert (result.documents, result.report.malformed) == (["a"] * 5000 + ["z"], 1)


def test_any_bytes_are_read_as_the_csv_module_reads_them(write):
    rng, sound = random.Random(0), 0
    for _ in range(300):
        cells = ["a", "b c", " ", '"', '""', '"x,\r\ny"', "é"]
        rows = (
            ",".join("".join(rng.choices(cells, k=rng.randrange(3))) for _ in "12") for _ in "12"
        )
        content = "n,text\n" + rng.choice(["\n", "\r\n", "\r"]).join(rows)
        options = {"batch_bytes": rng.randrange(1, 30), "allow_empty": True}
        try:
            parsed = list(csv.reader(io.StringIO(content, newline=""), strict=True))[1:]
            texts = [
                text for row in parsed if "".join(row).strip() or len(row) == 2 for _, text in [row]
            ]
        except (csv.Error, ValueError):
            with pytest.raises(ToktuiError, match=r"a\.csv, line \d"):
                read(write("a.csv", content), **options)
        else:
            sound += 1
            assert read(write("a.csv", content), **options).documents == list(filter(None, texts))
    assert 50 < sound < 250
