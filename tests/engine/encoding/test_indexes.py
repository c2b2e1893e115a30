"""Megatron's and datatrove's files, and `--count`."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pytest

from support.encoding import (
    SEPARATOR,
    bytes_and_bos,
    encode_job,
    expected_ids,
    make_documents,
    make_vocabulary,
    write_text,
)
from toktui.engine.encoding import decode_files
from toktui.engine.encoding.index import Index, ends_path
from toktui.engine.encoding.layout import Layout
from toktui.engine.encoding.writer import StreamWriter
from toktui.engine.formats import native
from toktui.engine.sources import Limits

DOCUMENTS = make_documents(300)
GPT = make_vocabulary(SEPARATOR)
END = GPT.specials[SEPARATOR]
EXPECTED = [expected_ids(GPT, [text], after=[END]) for text in DOCUMENTS]


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.json").write_bytes(native.dumps(GPT))
    return write_text(tmp_path / "corpus.txt", DOCUMENTS)


def documents_in(path, dtype="<u2"):
    ids, ends = np.fromfile(path, dtype), np.fromfile(ends_path(path), "<u8")
    assert ends[-1] == len(ids)
    return [each.tolist() for each in np.split(ids, ends[:-1].astype(int))]


def test_a_ds_file_has_eos_after_each_document(corpus):
    encoded = encode_job(GPT, corpus, Path("out/a.ds")).run()
    assert documents_in(Path("out/a.ds")) == EXPECTED
    assert Path("out/a.ds.metadata").read_text(encoding="utf-8").split("\n")[:2] == [
        "Unknown Tokenizer|2",
        str(encoded.tokens),
    ]
    text = b"".join(decode_files(GPT, Path("out/a.ds"), pytest.fail))
    assert text == corpus.read_bytes()


def test_a_megatron_index_byte_for_byte(tmp_path):
    vocabulary = bytes_and_bos(70_000).with_roles(eos="<|bos|>")
    corpus = write_text(tmp_path / "c.txt", ["abc", "d"])
    encode_job(vocabulary, corpus, tmp_path / "a.bin", index="megatron").run()
    assert np.fromfile(tmp_path / "a.bin", "<i4").tolist() == [*b"abc", 70_000, *b"d", 70_000]
    numbers = [
        ("<u8", [1]),
        ("u1", [4]),
        ("<u8", [2, 3]),
        ("<i4", [4, 2]),
        ("<i8", [0, 16, 0, 1, 2]),
    ]
    expected = b"".join(np.array(values, dtype).tobytes() for dtype, values in numbers)
    assert (tmp_path / "a.idx").read_bytes() == b"MMIDIDX\0\0" + expected


@pytest.mark.parametrize("size", [1, 500])
def test_a_shard_ends_with_the_document_that_fills_it(corpus, size):
    encoded = encode_job(GPT, corpus, Path("out/a.ds"), shard_tokens=size).run()
    shards = [documents_in(shard.path) for shard in encoded.files]
    assert [document for shard in shards for document in shard] == EXPECTED
    assert [shard.documents for shard in encoded.files] == list(map(len, shards))
    for shard in shards[:-1]:
        assert sum(map(len, shard[:-1])) < size <= sum(map(len, shard))
    encode_job(GPT, corpus, Path("out/a.ds"), force=True).run()
    assert len(list(Path("out").iterdir())) == 4


@pytest.mark.parametrize(
    "limits", [Limits(), Limits(sample_mb=6), Limits(doc_cap=5_000_000), Limits(max_chars=100)]
)
def test_a_document_that_spans_batches_is_one(tmp_path, limits):
    corpus = write_text(tmp_path / "c.txt", ["first", " cat the" * 1_300_000, "", "last"])
    encoded = encode_job(GPT, corpus, tmp_path / "a.ds", limits=limits, threads=3).run()
    ids, ends = np.fromfile(tmp_path / "a.ds", "<u2"), np.fromfile(tmp_path / "a.ds.index", "<u8")
    assert ends.tolist() == (np.flatnonzero(ids == END) + 1).tolist()
    assert (len(ends), ends[-1]) == (encoded.documents, len(ids))


@pytest.mark.parametrize("seed", range(20))
def test_batches_and_the_order_of_writes_do_not_matter(tmp_path, seed):
    rng = random.Random(seed)
    documents = [[rng.randrange(9) for _ in range(rng.randrange(1, 20))] for _ in range(30)]
    ids = np.array([n for document in documents for n in document], "<u2")
    ends = list(accumulate(map(len, documents)))
    edges = sorted({0, len(ids), *rng.choices(range(len(ids)), k=25)})
    writer = StreamWriter(
        tmp_path, Layout("bin", "uint16"), rng.choice([0, 7, 50]), Index("datatrove", "t")
    )
    claims = [
        writer.reserve(ids[start:stop].tobytes(), [n - start for n in ends if start < n <= stop])
        for start, stop in pairwise(edges)
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(writer.write, rng.sample(claims, len(claims))))
    writer.finish()
    shards = [documents_in(writer.path(number)) for number in range(len(writer.shards))]
    assert [document for shard in shards for document in shard] == documents


def test_eos_is_the_token_with_that_role(corpus):
    vocabulary = GPT.with_roles(eos="<|stop|>")
    for name, options in [("a.ds", {}), ("b.npy", {"delimiter": "eos"})]:
        delimiter = encode_job(vocabulary, corpus, Path(name), **options).run().delimiter
        assert (delimiter.token, delimiter.id) == ("<|stop|>", END + 1)


def test_the_metadata_names_a_folder_that_transformers_loads(cli, corpus):
    assert "nanotron cannot load" in cli("encode", "t.json", corpus, "--out", "a.ds").stderr
    cli("export", "t.json", "--format", "hf", "--out", "hf")
    assert "nanotron" not in cli("encode", "hf", corpus, "--out", "b.ds").stderr
    assert (
        Path("b.ds.metadata").read_text(encoding="utf-8").startswith(f"{Path('hf').absolute()}|2\n")
    )


def test_the_metadata_names_the_hf_export_of_a_run(cli, corpus):
    cli("train", corpus, "-v", 300, "--out", "run", "--export", "hf")
    assert "nanotron" not in cli("encode", "run", corpus, "--out", "a.ds").stderr
    folder = Path(Path("a.ds.metadata").read_text(encoding="utf-8").partition("|")[0])
    assert folder.is_absolute() and (folder / "tokenizer.json").is_file()


@pytest.mark.parametrize("flags", [[], ["--out", "a.ds"], ["--delimiter", "none", "--doc-cap", 9]])
def test_count_gives_what_would_be_written_and_writes_nothing(cli, corpus, flags):
    before = set(Path().iterdir())
    counted = cli("encode", "t.json", corpus, *flags, "--count", "--json").result
    assert set(Path().iterdir()) == before
    written = cli("encode", "t.json", corpus, "--out", "a.npy", *flags, "--json").result
    assert (counted["tokens"], counted["documents"]) == (written["tokens"], len(DOCUMENTS))


def test_an_output_among_the_sources_is_not_read_back(corpus):
    Path("text").mkdir()
    corpus.rename("text/a.txt")
    for name, options in [("a.ds", {}), ("a.bin", {"index": "megatron", "shard_tokens": 999})] * 2:
        encoded = encode_job(GPT, "text", Path("text", name), force=True, **options).run()
        assert encoded.tokens == sum(map(len, EXPECTED))


def test_out_or_count_is_needed(cli, corpus):
    assert "--out FILE, or --count" in cli("encode", "t.json", corpus, code=2).stderr


@pytest.mark.trainers
@pytest.mark.filterwarnings("ignore")
class TestWithTheTrainersOwnCode:
    @pytest.mark.parametrize("dtype", ["uint16", "uint32"])
    @pytest.mark.parametrize("shard_tokens", [0, 2000])
    def test_megatron_reads_every_document(self, corpus, dtype, shard_tokens):
        from megatron.core.datasets.indexed_dataset import IndexedDataset

        options = {"index": "megatron", "dtype": dtype, "shard_tokens": shard_tokens}
        encoded = encode_job(GPT, corpus, Path("a.bin"), **options).run()
        shards = [IndexedDataset(str(shard.path.with_suffix(""))) for shard in encoded.files]
        assert [shard[n].tolist() for shard in shards for n in range(len(shard))] == EXPECTED

    def test_datatrove_reads_the_ids_and_where_documents_begin(self, corpus):
        from datatrove.utils.dataset import DatatroveFolderDataset

        encoded = encode_job(GPT, corpus, Path("out/a.ds"), shard_tokens=2000).run()
        folder = str(Path("out").absolute())
        dataset = DatatroveFolderDataset(folder, seq_len=499, return_positions=True)
        assert len(dataset.files) == len(encoded.files) > 1
        assert dataset[0]["input_ids"].tolist() == [n for ids in EXPECTED for n in ids][:500]
        positions = [n for ids in EXPECTED for n in range(len(ids))]
        assert dataset[0]["positions"].tolist() == positions[:500]

    @pytest.mark.parametrize("size", [0, 66_000])
    def test_the_files_are_those_that_datatrove_writes(self, cli, corpus, size):
        from datatrove.data import Document
        from datatrove.pipeline.tokens import DocumentTokenizer, MegatronDocumentTokenizer

        vocabulary = GPT.with_specials(f"<{number}>" for number in range(size))
        Path("t.json").write_bytes(native.dumps(vocabulary))
        cli("export", "t.json", "--format", "hf", "--out", "hf")
        tokenizer, theirs = str(Path("hf/tokenizer.json").absolute()), Path("theirs").absolute()
        common = {"tokenizer_name_or_path": tokenizer, "eos_token": SEPARATOR}
        for step in (
            DocumentTokenizer(str(theirs), shuffle_documents=False, **common),
            MegatronDocumentTokenizer(str(theirs), **common),
        ):
            step.run(Document(text, str(number)) for number, text in enumerate(DOCUMENTS))
        cli("encode", "hf", corpus, "--out", "ours/a.ds")
        cli("encode", "hf", corpus, "--out", "ours/a.bin", "--index", "megatron")
        for suffix in (".ds", ".ds.index", ".ds.metadata", ".bin", ".idx"):
            (path,) = theirs.glob(f"*{suffix}")
            expected = path.read_bytes().replace(b"/tokenizer.json|", b"|")
            assert Path(f"ours/a{suffix}").read_bytes() == expected

    def test_the_readable_count_is_datatroves(self, tmp_path):
        import humanize

        for tokens in (1, 12, 999, 1000, 54_321, 999_949, 123_456_789, 15 * 10**12):
            Index("datatrove", "t").write(tmp_path / "a.ds", 2, tokens, 1)
            readable = (tmp_path / "a.ds.metadata").read_text(encoding="utf-8").split("\n")[2]
            assert readable == humanize.metric(tokens, unit="T")
