"""Python's values as a corpus."""

import itertools

import pyarrow as pa
import pytest

from support.reading import read
from toktui.engine.base.errors import UsageError
from toktui.engine.sources import Limits, ReadOptions, corpus_of_values

TEXTS = ["a<|endoftext|>b", None, "é", "", "d"]
TABLE = pa.table({"id": range(5), "text": TEXTS})


@pytest.mark.parametrize(
    "make",
    [
        lambda: iter(TEXTS),
        lambda: [TEXTS[:2], (), tuple(TEXTS[2:])],
        lambda: TABLE,
        lambda: TABLE.to_batches(2),
        lambda: TABLE.to_reader(2),
        lambda: TABLE["text"],
        lambda: pa.array(TEXTS).dictionary_encode(),
        lambda: [TEXTS[0], pa.array(TEXTS[1:3]), TEXTS[3:]],
    ],
)
def test_every_form_gives_the_same_rows(make):
    result = read(corpus_of_values(make(), ReadOptions()), batch_bytes=2, locate=True)
    assert result.documents == [text for text in TEXTS if text is not None]
    assert result.places == [f"texts, row {row}" for row in (1, 3, 4, 5)]
    assert result.report.nulls == 1


def test_an_endless_iterator_is_read_only_as_far_as_needed():
    corpus = corpus_of_values(itertools.repeat("word"), ReadOptions())
    assert not corpus.rereadable
    assert read(corpus, limits=Limits(max_docs=3)).documents == ["word"] * 3


def test_the_text_column_applies_to_a_table():
    table = pa.table({"q": ["a"], "r": ["b"]})
    assert read(corpus_of_values(table, ReadOptions(text_column=("r",)))).documents == ["b"]


@pytest.mark.parametrize("values", ["one", 5, {"text": ["a"]}, [{"text": "a"}], ["a", 5], [b"a"]])
def test_what_is_not_text_is_refused(values):
    with pytest.raises(UsageError, match=r"^texts "):
        read(corpus_of_values(values, ReadOptions()))


def test_an_iterators_own_error_comes_through():
    with pytest.raises(ZeroDivisionError):
        read(corpus_of_values((str(1 / number) for number in (1, 0)), ReadOptions()))
