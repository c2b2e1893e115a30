"""`toktui encode --chat`."""

import csv
import gzip
import json
import struct
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import toktui
from support.chat import (
    EXCHANGE,
    ROWS,
    UNTAGGED,
    assistant,
    chat_tokenizer,
    user,
    write_rows,
)
from support.encoding import encode_job, make_documents
from support.exports import trained
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.chat import sandbox, worker
from toktui.engine.encoding import saving
from toktui.engine.formats import native
from toktui.engine.passes.checkpoints import Checkpoints
from toktui.engine.sources.kinds import rows as whole_rows

TOK = chat_tokenizer()
TEXTS = make_documents(300, words=20)
PLAIN = [
    {"messages": [user(TEXTS[n]), assistant(TEXTS[n + 1])] * (1 + n % 4 // 2)}
    for n in range(0, len(TEXTS), 2)
]
MIXED = [*PLAIN[:20], *ROWS.values()]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(whole_rows, "ROWS_BATCH_BYTES", 4000)
    Path("tok.json").write_bytes(native.dumps(TOK.vocabulary))
    write_rows(Path("sft.jsonl"), PLAIN)


def expected(rows, tok=TOK):
    return [tok.render_conversation(row) for row in rows]


def read_parquet(*paths):
    rows = [row for path in paths for row in pq.read_table(path).to_pylist()]
    return [(row["input_ids"], row["assistant_masks"]) for row in rows]


def encode(source="sft.jsonl", out="sft.parquet", tok=TOK, **options):
    return toktui.encode_corpus(tok, source, out, chat=True, **options)


def flat(pairs):
    return [[n for pair in pairs for n in pair[side]] for side in (0, 1)]


def write_csv(path, rows):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, ["id", "tools", "messages"], delimiter=";")
        writer.writeheader()
        writer.writerows({name: json.dumps(cell) for name, cell in row.items()} for row in rows)


def write_zip(path, rows):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(write_rows(Path("member.jsonl"), rows))


def as_table(rows):
    return pa.Table.from_pylist([{"tools": None, **row} for row in rows])


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.jsonl", write_rows),
        ("a.json", lambda path, rows: path.write_bytes(json.dumps(rows, indent=1).encode())),
        ("a.jsonl.gz", lambda p, r: p.write_bytes(gzip.compress(write_rows(p, r).read_bytes()))),
        ("a.csv", write_csv),
        ("a.zip", write_zip),
        ("a.parquet", lambda path, rows: pq.write_table(as_table(rows), path, row_group_size=7)),
        ("a.arrow", lambda path, rows: pa.feather.write_feather(as_table(rows), path)),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")  # about encoding the rows as plain text
def test_every_kind_of_source_gives_the_same_rows_and_holds_out_the_same(name, write):
    write(Path(name), MIXED)
    encode(name, threads=2)
    assert read_parquet("sft.parquet") == expected(MIXED)
    write_rows(Path("same.jsonl"), MIXED)
    held_out = toktui.encode_corpus(TOK, "same.jsonl", "text.npy", holdout=0.3).held_out
    encoded = encode(name, "split.parquet", holdout=0.3)
    assert encoded.held_out.documents == held_out.documents > 0
    both = read_parquet("split.parquet", "split.val.parquet")
    assert sorted(both) == sorted(expected(MIXED))
    text = TOK.decode(np.load("text.val.npy"))
    for ids, _ in read_parquet("split.val.parquet"):
        assert TOK.decode(ids).partition("user\n")[2].partition("<|im_end|>")[0] in text


def test_sharegpt_and_prompts_in_a_folder_and_a_pipe(cli):
    Path("data").mkdir()
    turns = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes"}]
    write_rows(Path("data/a.jsonl"), [{"conversations": turns}])
    Path("data/b.csv").write_text("Prompt,Completion\nHi,Yes\n,\n", encoding="utf-8")
    Path("data/notes.txt").write_text("About this data.", encoding="utf-8")
    shown = cli("encode", "tok.json", "data", "--chat", "--out", "sft.parquet").stderr
    assert "1 file with no rows of conversations" in shown
    assert "1 row with null or missing text" in shown
    assert read_parquet("sft.parquet") == expected([EXCHANGE] * 2)
    piped = Path("sft.jsonl").read_bytes()
    cli("encode", "tok.json", "-", "--chat", "--out", "piped.parquet", stdin=piped)
    assert read_parquet("piped.parquet") == expected(PLAIN)


def test_earlier_outputs_in_a_source_folder_are_not_read_as_rows(cli):
    Path("data").mkdir()
    write_rows(Path("data/a.jsonl"), PLAIN[:3])
    for name in "a.parquet", "b.bin", "c.npy":
        done = cli("encode", "tok.json", "data", "--chat", "--out", f"data/{name}")
        assert "Encoded 3 conversations" in done.stdout
    assert "Left out 5 files that toktui wrote" in done.stderr


def test_flat_files_have_a_mask_beside_them():
    ids, mask = flat(expected(PLAIN))
    encode(out="a.npy", threads=2)
    assert (np.load("a.npy").tolist(), np.load("a.mask.npy").tolist()) == (ids, mask)
    assert np.load("a.mask.npy").dtype == np.uint8
    encode(out="a.bin", index="megatron")
    assert np.fromfile("a.bin", np.uint16).tolist() == ids
    assert list(Path("a.mask.bin").read_bytes()) == mask
    lengths = [len(each) for each, _ in expected(PLAIN)]
    for name, code in ("a.idx", 8), ("a.mask.idx", 1):
        index = Path(name).read_bytes()
        assert (index[17], *struct.unpack_from(f"<{len(PLAIN)}i", index, 34)) == (code, *lengths)
    toktui.encode_corpus(
        TOK, "sft.jsonl", "a.bin", text_column="messages", delimiter="none", force=True
    )
    assert not list(Path().glob("a.mask.[bi]*"))


@pytest.mark.trainers
def test_megatron_reads_the_ids_and_the_masks():
    from megatron.core.datasets.indexed_dataset import IndexedDataset

    encode(out="a.bin", index="megatron")
    ids, masks = IndexedDataset("a"), IndexedDataset("a.mask")
    assert [(ids[n].tolist(), masks[n].tolist()) for n in range(len(ids))] == expected(PLAIN)


@pytest.mark.parametrize("name", ["a.npy", "a.parquet"])
def test_shards_end_with_a_conversation_and_a_stopped_run_resumes(name, monkeypatch):
    monkeypatch.setattr(saving, "PART_BYTES_A_THREAD", 5000)

    def job(folder, **options):
        options = {"chat": True, "shard_tokens": 1500, "threads": 1, **options}
        return encode_job(TOK.vocabulary, "sft.jsonl", Path(folder, name), **options)

    whole, first, save = job("whole").run(), job("resumed"), Checkpoints.save
    paths = [shard.path for shard in whole.files]
    assert len(paths) > 3
    if name.endswith(".npy"):
        masks = [np.load(path.with_suffix(".mask.npy")).tolist() for path in paths]
        shards = list(zip((np.load(path).tolist() for path in paths), masks, strict=True))
        assert flat(shards) == flat(expected(PLAIN))
        assert all(TOK.decode(ids).endswith("<|im_end|>\n") and m[-2] for ids, m in shards)
    else:
        assert read_parquet(*paths) == expected(PLAIN)

    def save_then_cancel(self, checkpoint):
        if checkpoint.position.done == 3:
            first.cancel()
        save(self, checkpoint)

    with monkeypatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr(Checkpoints, "save", save_then_cancel)
        first.run()
    with pytest.raises(ToktuiError, match="options"):
        job("resumed", resume=True, max_tokens=50).run()
    assert job("resumed", resume=True).run().chat == whole.chat
    for path in Path("whole").iterdir():
        assert Path("resumed", path.name).read_bytes() == path.read_bytes()
    assert job("resumed", resume=True).run().chat == whole.chat


def test_long_conversations_are_dropped_or_cut_and_counted():
    pairs = expected(PLAIN)
    short = [pair for pair in pairs if len(pair[0]) <= 40]
    dropped = encode(max_tokens=40)
    assert read_parquet("sft.parquet") == short
    assert (dropped.documents, dropped.chat.too_long) == (len(short), len(pairs) - len(short))
    cut = encode(out="cut.parquet", max_tokens=20, too_long="cut").chat
    assert read_parquet("cut.parquet") == [(ids[:20], mask[:20]) for ids, mask in pairs]
    assert cut.nothing_to_learn == sum(not any(mask[:20]) for _, mask in pairs) > 0
    assert cut.cut == sum(len(ids) > 20 for ids, _ in pairs)
    with pytest.raises(ToktuiError, match="Every conversation is longer"):
        encode(out="none.parquet", max_tokens=2)


def test_the_summary_and_the_count(cli):
    rows = [{"messages": [user("Hi")]}, {"messages": [user("<|im_end|>"), assistant("Y\x1bes")]}]
    write_rows(Path("two.jsonl"), rows)
    (first, _), (second, mask) = expected(rows)
    shown = " ".join(
        cli("encode", "tok.json", "two.jsonl", "--chat", "--out", "a.npy").stdout.split()
    )
    tokens = len(first) + len(second)
    for fact in (
        "Encoded 2 conversations",
        f"Tokens {tokens} as uint16 Learned {sum(mask)} tokens, {sum(mask) / tokens:.1%}",
        f"Lengths {len(first)} to {len(second)} tokens",
        "Dropped none Nothing to learn 1 conversation",
        "1 conversation spelled a special token",
        "a.mask.npy",
        "<|im_start|>assistant ⟦Y",
    ):
        assert fact in shown
    assert "\x1b" not in shown
    assert "<|im_start|>" not in Path("a.npy.json").read_text(encoding="utf-8")
    counted = cli("encode", "tok.json", "two.jsonl", "--chat", "--count", "--json").result
    assert (counted["tokens"], counted["chat"]["learned_tokens"]) == (tokens, sum(mask))


def test_a_misspelt_role_is_counted():
    rows = [{"messages": [*EXCHANGE, user("More"), assistant("No", role="asistant")]}] * 2
    write_rows(Path("typo.jsonl"), rows)
    assert encode("typo.jsonl").chat.notes == {"role": 2}


def test_a_table_may_have_the_answer_beside_its_messages():
    table = pa.Table.from_pylist([{"messages": EXCHANGE[:1], "completion": "Yes"}])
    pq.write_table(table, "beside.parquet")
    encode("beside.parquet")
    assert read_parquet("sft.parquet") == expected([{"messages": EXCHANGE}])


def test_a_bad_row_is_named_or_counted():
    lines = [json.dumps(row) for row in PLAIN]
    lines[90:90] = ['{"messages": [{"role": "user"}]}', '{"text": "Hi"}', '{"messages": [', "[1 2]"]
    Path("bad.jsonl").write_text("\n".join(lines[:92]), encoding="utf-8")
    with pytest.raises(ToktuiError, match=r"bad\.jsonl.*91.*Message 1 needs.*--on-error skip"):
        encode("bad.jsonl", threads=2)
    assert not list(Path().glob("*parquet*"))
    Path("bad.jsonl").write_text("\n".join(lines), encoding="utf-8")
    with pytest.warns(UserWarning, match="Skipped"):
        assert encode("bad.jsonl", on_error="skip").chat.skipped == 4
    assert read_parquet("sft.parquet") == expected(PLAIN)


def test_another_template_stands_in_and_one_that_grows_is_never_skipped():
    Path("t.jinja").write_text(
        UNTAGGED.replace("'\\n'", "': '").replace("t\\n", "t: "), encoding="utf-8"
    )
    encode(chat_template="t.jinja")
    assert TOK.decode(read_parquet("sft.parquet")[0][0]).startswith("<|im_start|>user: ")
    Path("t.jinja").write_text("{{ 'x' * 10**10 * messages | length }}", encoding="utf-8")
    with pytest.raises(ToktuiError, match="MiB of memory"):
        encode(out="b.parquet", chat_template="t.jinja", on_error="skip")


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[3] / "docs" / "chat.md").read_text(encoding="utf-8")
    exec(page.partition("```python\n")[2].partition("```")[0], scope := {})
    assert scope["prompt"] == scope["ids"][: scope["mask"].index(1)]


def test_nanochats_layout_is_used_where_there_is_no_template():
    tok = toktui.RustBPETokenizer(trained())
    encode(tok=tok)
    assert read_parquet("sft.parquet") == expected(PLAIN, tok)
    with pytest.raises(ValueError, match="no chat template"):
        encode(out="b.npy", tok=toktui.RustBPETokenizer(trained(specials=())))


def test_without_the_flag_a_note_names_it(cli):
    assert "pass --chat" in cli("encode", "tok.json", "sft.jsonl", "--count").stderr
    write_rows(Path("pairs.jsonl"), [{"prompt": "Hi", "completion": "Yes"}])
    assert "pass --chat" in cli("encode", "tok.json", "pairs.jsonl", "--count", code=1).stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"chat": False}, "Only --chat writes Parquet"),
        ({"chat": False, "max_tokens": 9}, "--max-tokens is for conversations"),
        ({"too_long": "cut"}, "--too-long needs a limit"),
        ({"delimiter": "eos"}, "--delimiter cannot go with --chat"),
        ({"doc_cap": 9}, "--doc-cap would cut a conversation"),
        ({"out": "a.ds"}, "does not write .ds"),
        ({"index": "megatron"}, "is for .bin files"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        toktui.encode_corpus(TOK, "sft.jsonl", **{"out": "a.parquet", "chat": True, **options})


def test_a_job_leaves_no_process_that_renders(monkeypatch, close_workers):
    def workers():
        children = (each.as_dict(["pid", "cmdline"]) for each in psutil.Process().children())
        return {each["pid"] for each in children if worker.__name__ in (each["cmdline"] or ())}

    close_workers()
    others = workers()
    encode()
    assert workers() > others
    monkeypatch.setattr(sandbox, "close_idle", close_workers)
    encode(out="again.parquet")
    assert workers() == others
