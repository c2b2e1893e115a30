import hashlib
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.encoding import (
    SEPARATOR,
    bytes_and_bos,
    encode_job,
    expected_ids,
    load_ids,
    make_documents,
    make_vocabulary,
    write_text,
)
from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, UsageError
from toktui.engine.encoding.layout import LLMC_MOST_TOKENS, Layout
from toktui.engine.encoding.writer import StagedShard, StreamWriter
from toktui.engine.formats import native
from toktui.engine.sources import Limits, ReadOptions
from toktui.engine.tokenizer.models import Bpe
from toktui.engine.tokenizer.stages import Stages
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

DOCUMENTS = make_documents(50)
CHAT = make_vocabulary("<|bos|>", "<|user_end|>")
GPT = make_vocabulary(SEPARATOR)
BOS, END = CHAT.specials["<|bos|>"], GPT.specials[SEPARATOR]


@pytest.fixture
def corpus(tmp_path):
    return write_text(tmp_path / "corpus.txt", DOCUMENTS)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "ids.npy"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_every_kind_of_source_gives_tiktokens_ids(tmp_path, corpus, out):
    rows = [{"text": text} for text in DOCUMENTS]
    (tmp_path / "c.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "c.parquet", row_group_size=7)
    for source in (corpus, tmp_path / "c.jsonl", tmp_path / "c.parquet"):
        encoded = encode_job(CHAT, source, out, force=True).run()
        assert load_ids(encoded) == expected_ids(CHAT, DOCUMENTS, before=[BOS])
        assert encoded.documents == len(DOCUMENTS)
    assert names(out.parent) == ["ids.npy", "ids.npy.json"]


@pytest.mark.parametrize("position", ["before", "after"])
def test_order_and_delimiters_survive_threads_and_documents_cut_into_pieces(
    tmp_path, out, position
):
    huge = " cat the" * 1_500_000
    documents = [*DOCUMENTS, huge, *DOCUMENTS]
    corpus = write_text(tmp_path / "big.txt", documents)
    around = {position: [BOS]}
    ends = expected_ids(CHAT, DOCUMENTS, **around)
    middle = expected_ids(CHAT, [" cat the"]) * 1_500_000
    expected = ends + ([BOS, *middle] if position == "before" else [*middle, BOS]) + ends
    for threads in (1, 7):
        encode_job(
            CHAT, corpus, out, delimiter_position=position, threads=threads, force=True
        ).run()
        assert np.array_equal(np.load(out), expected)


def test_the_last_shard_of_a_folder_is_not_held_out(tmp_path, out):
    for number, text in enumerate(["one", "two"]):
        pq.write_table(pa.table({"text": [text]}), tmp_path / f"shard_0000{number}.parquet")
    assert encode_job(CHAT, tmp_path, out).run().documents == 2


@pytest.mark.parametrize("text", ["a#b", "a#b#", "#a##b", "a", "a##"])
def test_a_special_separator_stays_where_it_stood(tmp_path, out, text):
    (tmp_path / "c.txt").write_text(text.replace("#", SEPARATOR), encoding="utf-8")
    encoded = encode_job(GPT, tmp_path / "c.txt", out).run()
    assert load_ids(encoded) == [END if char == "#" else ord(char) for char in text]


def test_rows_and_files_without_separators_are_still_marked(tmp_path, out):
    (tmp_path / "c.jsonl").write_text('{"text": "a"}\n{"text": "b"}\n', encoding="utf-8")
    (tmp_path / "files").mkdir()
    for name in "ab":
        (tmp_path / "files" / f"{name}.txt").write_text(name, encoding="utf-8")
    for source in ("c.jsonl", "files"):
        encoded = encode_job(GPT, tmp_path / source, out, force=True).run()
        assert load_ids(encoded) == [END, 97, END, 98]


@pytest.mark.parametrize(
    ("vocabulary", "options", "around"),
    [
        (CHAT, {"delimiter": "none"}, {}),
        (CHAT, {"delimiter": "user_end", "delimiter_position": "after"}, {"after": [BOS + 1]}),
        (GPT, {"delimiter": "none"}, {}),
        (GPT, {"delimiter": SEPARATOR}, {"before": [END]}),
        (GPT, {"delimiter_position": "before"}, {"before": [END]}),
    ],
)
def test_a_chosen_delimiter(corpus, out, vocabulary, options, around):
    encoded = encode_job(vocabulary, corpus, out, **options).run()
    assert load_ids(encoded) == expected_ids(vocabulary, DOCUMENTS, **around)


@pytest.mark.parametrize("middle", ["b", "b<|endoftext|>c", "b<|endoftext|>"])
def test_a_files_end_is_marked_whatever_its_neighbours_hold(tmp_path, out, middle):
    (folder := tmp_path / "code").mkdir()
    for name, text in {"a.py": "a", "b.py": middle, "z.py": "z"}.items():
        (folder / name).write_text(text, encoding="utf-8")
    job = encode_job(GPT, folder, out)
    documents = ["a", *filter(None, middle.split("<|endoftext|>")), "z"]
    mark = GPT.specials["<|endoftext|>"]
    assert load_ids(job.run()) == expected_ids(GPT, documents, before=[mark])
    assert not job.notices


def test_having_no_delimiter_to_use_draws_a_warning(corpus, out):
    job = encode_job(make_vocabulary(), corpus, out)
    assert job.run().delimiter is None
    assert "nothing marks" in job.notices[-1].text


def test_text_that_spells_a_special_stays_text(tmp_path, out):
    documents = ["a<|bos|>b<|user_end|>"]
    encoded = encode_job(CHAT, write_text(tmp_path / "c.txt", documents), out).run()
    assert load_ids(encoded) == expected_ids(CHAT, documents, before=[BOS])


def test_a_lone_surrogate_is_replaced_and_counted(tmp_path, out):
    (tmp_path / "c.jsonl").write_text('{"text": "a\\udbc0b"}\n', encoding="utf-8")
    job = encode_job(CHAT, tmp_path / "c.jsonl", out)
    assert load_ids(job.run()) == expected_ids(CHAT, ["a\ufffdb"], before=[BOS])
    assert "Replaced 1 invalid" in job.notices[0].text


@pytest.mark.parametrize("char", ["^", "a", "7", "\n", " "])
def test_a_million_of_one_character_round_trips(tmp_path, out, char):
    text = char * 10**6 + "x"
    encoded = encode_job(CHAT, write_text(tmp_path / "c.txt", [text]), out, delimiter="none").run()
    assert CHAT.encoder.decode(load_ids(encoded)) == text.encode()


def test_an_unknown_character_is_an_error_or_is_dropped_and_counted(tmp_path, out):
    chars = Vocabulary(
        Stages(pattern=CHAT.pattern), Bpe(_core.TokenTable((b"a", b"\n")), alphabet="chars")
    )
    (tmp_path / "c.txt").write_bytes("a\na\naéa".encode())
    with pytest.raises(ToktuiError, match=r"c\.txt"):
        encode_job(chars, tmp_path / "c.txt", out).run()
    assert not out.parent.exists()
    job = encode_job(chars, tmp_path / "c.txt", out, reading=ReadOptions(on_error="skip"))
    assert load_ids(job.run()) == [0, 1, 0, 1, 0, 0]
    assert "Dropped 1 character" in job.notices[0].text


def test_limits_apply(corpus, out):
    encoded = encode_job(CHAT, corpus, out, limits=Limits(max_docs=3, doc_cap=9)).run()
    assert load_ids(encoded) == expected_ids(CHAT, [d[:9] for d in DOCUMENTS[:3]], before=[BOS])


@pytest.mark.parametrize(("highest", "dtype"), [(65_535, "uint16"), (65_536, "uint32")])
def test_the_type_is_the_smallest_that_holds_every_id(corpus, out, highest, dtype):
    encode_job(bytes_and_bos(highest), corpus, out).run()
    ids = np.load(out, mmap_mode="r")
    assert (ids.dtype, ids[0]) == (dtype, highest)


def test_a_type_that_is_too_small_is_refused(corpus, out):
    with pytest.raises(UsageError, match="65,536"):
        encode_job(bytes_and_bos(65_536), corpus, out, dtype="uint16").run()


@pytest.mark.parametrize(("dtype", "magic"), [("uint16", [20240520, 1]), ("uint32", [20240801, 7])])
def test_bin_files_are_bare_or_have_llm_cs_header(tmp_path, corpus, dtype, magic):
    bare, llmc = tmp_path / "bare.bin", tmp_path / "llmc.bin"
    encode_job(CHAT, corpus, bare, dtype=dtype).run()
    encode_job(CHAT, corpus, llmc, dtype=dtype, header="llmc").run()
    expected = expected_ids(CHAT, DOCUMENTS, before=[BOS])
    assert np.fromfile(bare, dtype).tolist() == expected
    assert np.fromfile(llmc, "<i4", 256).tolist() == [*magic, len(expected)] + [0] * 253
    assert llmc.read_bytes()[1024:] == bare.read_bytes()


def test_too_many_tokens_for_llm_cs_header_are_refused(tmp_path):
    writer = StreamWriter(
        tmp_path, Layout("llmc", "uint16"), shards=[StagedShard(LLMC_MOST_TOKENS - 1)]
    )
    writer.reserve(b"ab")
    with pytest.raises(ToktuiError, match="--shard-tokens"):
        writer.reserve(b"ab")


@pytest.mark.parametrize(
    ("size", "counts"), [(4, [4, 4, 4]), (5, [5, 5, 2]), (12, [12]), (99, [12])]
)
def test_shards_and_their_manifest(tmp_path, out, size, counts):
    vocabulary, corpus = bytes_and_bos(256), write_text(tmp_path / "c.txt", ["abcdefg", "hij"])
    job = encode_job(vocabulary, corpus, out, shard_tokens=size)
    assert load_ids(job.run()) == [256, *b"abcdefg", 256, *b"hij"]
    assert job.context.progress.fraction == 1
    manifest = json.loads((out.parent / "ids.npy.json").read_text(encoding="utf-8"))
    shards = [out.parent / f"ids_{number:06}.npy" for number in range(len(counts))]
    assert names(out.parent) == ["ids.npy.json", *(shard.name for shard in shards)]
    assert manifest["files"] == [
        {"name": path.name, "tokens": n, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        for path, n in zip(shards, counts, strict=True)
    ]
    assert (manifest["documents"], manifest["tokens"]) == (2, 12)
    assert manifest["tokenizer_sha256"] == vocabulary.digest


@pytest.mark.parametrize("seed", range(10))
def test_writes_may_come_in_any_order(tmp_path, seed):
    rng = random.Random(seed)
    writer = StreamWriter(tmp_path, Layout("npy", "uint32"), rng.choice([0, 7, 50]))
    pieces = [rng.randbytes(4 * rng.randrange(30)) for _ in range(40)]
    claims = [writer.reserve(piece) for piece in pieces]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(writer.write, rng.sample(claims, len(claims))))
    writer.finish()
    paths = map(writer.path, range(len(writer.shards)))
    assert b"".join(np.load(path).tobytes() for path in paths) == b"".join(pieces)


def test_replacing_needs_force_and_leaves_no_stale_shard(corpus, out):
    encode_job(CHAT, corpus, out, shard_tokens=100).run()
    (out.parent / "ids_notes.npy").touch()
    for options in ({}, {"shard_tokens": 10**6}):
        with pytest.raises(AlreadyExistsError):
            encode_job(CHAT, corpus, out, **options).run()
    encode_job(CHAT, corpus, out, shard_tokens=10**6, force=True).run()
    assert names(out.parent) == ["ids.npy.json", "ids_000000.npy", "ids_notes.npy"]
    encode_job(CHAT, corpus, out, force=True).run()
    assert names(out.parent) == ["ids.npy", "ids.npy.json", "ids_notes.npy"]


@pytest.mark.parametrize("shard_tokens", [0, 10**6])
def test_force_removes_only_what_the_old_manifest_lists(corpus, out, shard_tokens):
    old = encode_job(CHAT, corpus, out, shard_tokens=400).run()
    mine = ["ids_20250101.npy", "ids_202501.npy", old.files[1].path.name]
    for name in mine:
        (out.parent / name).write_text("mine", encoding="utf-8")
    job = encode_job(CHAT, corpus, out, shard_tokens=shard_tokens, force=True)
    written = job.run().files[0].path.name
    assert names(out.parent) == sorted([*mine, written, "ids.npy.json"])
    assert any("ids_202501.npy" in notice.text for notice in job.notices) == bool(shard_tokens)


def test_a_copied_manifest_and_an_unsharded_namesake_cost_no_file(corpus, out):
    other = encode_job(CHAT, corpus, out.with_name("other.npy")).run()
    out.with_name("ids.npy.json").write_bytes(other.manifest.read_bytes())
    out.write_text("mine", encoding="utf-8")
    encode_job(CHAT, corpus, out, shard_tokens=10**6, force=True).run()
    assert other.is_on_disk() and out.read_text(encoding="utf-8") == "mine"


@pytest.mark.parametrize(
    ("source", "name", "options"),
    [
        ("ids.bin.json", "ids.bin", {}),
        ("ids.idx", "ids.bin", {"index": "megatron"}),
        ("ids.ds.metadata", "ids.ds", {}),
        ("ids_000003.bin", "ids.bin", {"shard_tokens": 10}),
    ],
)
@pytest.mark.parametrize("linked", [False, True])
def test_no_file_of_the_output_may_be_a_source(tmp_path, source, name, options, linked):
    path = write_text(tmp_path / source, DOCUMENTS)
    if linked:
        os.link(path, path := tmp_path / "link.txt")
    with pytest.raises(UsageError, match="both an input and an output"):
        encode_job(CHAT, path, tmp_path / name, force=True, **options).run()


def test_the_tokenizer_is_never_overwritten(tmp_path, corpus):
    (tokenizer := tmp_path / "ids.bin.json").write_bytes(native.dumps(CHAT))
    with pytest.raises(UsageError, match="both an input and an output"):
        encode_job(str(tokenizer), corpus, tmp_path / "ids.bin", force=True).run()


def test_a_failure_leaves_the_earlier_output_alone(tmp_path, corpus, out):
    encode_job(CHAT, corpus, out).run()
    before = {path: path.read_bytes() for path in out.parent.iterdir()}
    (tmp_path / "empty.txt").touch()
    with pytest.raises(ToktuiError, match=r"empty\.txt"):
        encode_job(CHAT, tmp_path / "empty.txt", out, force=True).run()
    assert {path: path.read_bytes() for path in out.parent.iterdir()} == before


def test_a_tilde_is_the_home_folder(tmp_path, corpus, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert encode_job(CHAT, corpus, Path("~/ids.npy")).run().files[0].path == tmp_path / "ids.npy"


def test_a_source_is_never_overwritten(tmp_path):
    source = write_text(tmp_path / "text.bin", DOCUMENTS)
    with pytest.raises(UsageError, match="both an input and an output"):
        encode_job(CHAT, source, source, force=True).run()


@pytest.mark.parametrize(
    ("name", "options", "field"),
    [
        ("ids.txt", {}, "out"),
        ("ids.npy", {"header": "llmc"}, "header"),
        ("ids.npy", {"index": "megatron"}, "index"),
        ("ids.ds", {"header": "llmc"}, "header"),
        ("ids.bin", {"header": "llmc", "index": "megatron"}, "index"),
        ("ids.npy", {"dtype": "int8"}, "dtype"),
        ("ids.npy", {"delimiter": "<|nope|>"}, "delimiter"),
        ("ids.npy", {"delimiter": "none", "delimiter_position": "after"}, "delimiter_position"),
        ("ids.bin", {"header": "llmc", "shard_tokens": 2**31}, "shard_tokens"),
        ("ids.bin", {"resume": True, "limits": Limits(max_docs=1)}, "resume"),
    ],
)
def test_bad_options_name_their_field(tmp_path, corpus, name, options, field):
    with pytest.raises(UsageError) as caught:
        encode_job(CHAT, corpus, tmp_path / name, **options).run()
    assert caught.value.field == field
    assert names(tmp_path) == ["corpus.txt"]


@pytest.mark.parametrize("doc_cap", [0, 100])
def test_large_files_do_not_run_together(tmp_path, out, doc_cap):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text(f"first{SEPARATOR}" + "word " * 1_000_000, encoding="utf-8")
    encoded = encode_job(GPT, tmp_path, out, limits=Limits(doc_cap=doc_cap)).run()
    assert load_ids(encoded).count(GPT.specials[SEPARATOR]) == 4
