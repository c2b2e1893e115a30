"""An archive reads as the folder that it was made from."""

import gzip
import random
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.reading import corpus_of, read
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.sources import ReadOptions, columns

KINDS = ["zip", "tar", "gztar", "xztar", "bztar"]


@pytest.fixture
def folder(write):
    write("f/a.txt", "word " * 20_000 + "<|endoftext|>b")
    write("f/b/c.jsonl.gz", gzip.compress(b'{"text": "c"}\n'))
    write("f/d.csv", 'id,text\n1,"d\ne"\n')
    pq.write_table(pa.table({"text": list("fgh")}), "f/e.parquet", row_group_size=2)
    write("f/f.png", b"\x89PNG")
    write("f/.git/config", "hidden")
    return "f"


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_documents_as_the_folder_whole_or_in_parts(folder, kind):
    archive, expected = shutil.make_archive("a", kind, folder), read(folder)
    result = read(archive, batch_bytes=1000)
    assert result.documents == expected.documents
    assert (result.report.files, result.report.skipped_files) == (4, 2)
    documents = []
    for part in corpus_of(archive).parts(9):
        documents += read(part, allow_empty=True).documents
    assert documents == expected.documents
    assert columns(archive, ReadOptions(), Context()) == ("text",)


def test_a_glob_opens_archives_and_a_folder_says_that_it_does_not(folder, write):
    shutil.make_archive("outer/a", "zip", folder)
    write("outer/README", "read me")
    assert (
        read("outer/*").documents
        == read("outer/**").documents
        == ["read me", *read(folder).documents]
    )
    result = read("outer")
    assert result.documents == ["read me"]
    assert "More bytes were skipped than read, in outer/a.zip" in result.warnings.replace("\\", "/")


def test_skipped_bytes_are_weighed_against_those_read(write):
    write("f/a.txt", "word " * 1000)
    write("f/b.bin", random.Random(0).randbytes(4000))
    assert "More bytes" not in read("f").warnings
    write("f/c.bin", random.Random(0).randbytes(4000))
    assert "More bytes" in read("f").warnings
    assert "More bytes" in read(shutil.make_archive("a", "zip", "f")).warnings


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_off_archive_is_refused(write, kind):
    write("f/a.txt", "a" * 512)
    write("f/b.txt", random.Random(0).randbytes(2000).hex())
    archive = Path(shutil.make_archive("a", kind, "f"))
    whole = archive.read_bytes()
    for length in range(1024, 5000, 512) if kind == "tar" else (len(whole) // 2, len(whole) - 1):
        archive.write_bytes(whole[:length])
        with pytest.raises(ToktuiError, match="cut-off or damaged"):
            read(archive)
