"""Text counts as unseen only if no step of a tokenizer's ancestry read it."""

import json
import pickle
import shutil
from pathlib import Path
from random import Random

import pytest

import toktui
from support.sweeps import sweep
from support.training import HANGUL, documents, write
from toktui.engine.base.context import Context
from toktui.engine.runs.screening import screen, screen_texts
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Limits, Reader, ReadOptions, resolve
from toktui.rustbpe import _core

A, B, NEW = (documents(30, seed=seed) for seed in (1, 2, 3))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, texts in {"a": A, "b": B, "new": NEW}.items():
        write(tmp_path / f"{name}.jsonl", texts)


@pytest.fixture
def train(cli):
    return lambda *words, size=400: cli("train", *words, "--headless", "-v", size)


def last_row(*names, **options):
    return toktui.evaluate(names, against=(), **options).rows[-1]


def seen_sources(name):
    rows = toktui.evaluate(name, against=(), data=["a.jsonl", "b.jsonl", "new.jsonl"]).rows[-3:]
    return [row.name for row in rows if row.seen_by]


def long_text(seed, size, letters="etaoinshrdlu"):
    random = Random(seed)
    words = ("".join(random.choices(letters, k=random.randint(1, 8))) for _ in range(size // 5))
    return " ".join(words)


def test_an_extension_and_a_pruning_have_seen_what_their_bases_saw(cli, train):
    train("a.jsonl", "--name", "base")
    train("b.jsonl", "--extend", "base", "--name", "more", size=500)
    cli("prune", "base", "b.jsonl", "-v", 350, "--name", "less")
    shutil.rmtree(toktui.load("base").run.path)
    assert seen_sources("more") == seen_sources("less") == ["a.jsonl", "b.jsonl"]


@pytest.mark.parametrize(("trained", "scored"), [("\n", "\r\n"), ("\r\n", "\n")])
def test_other_line_ends_do_not_make_text_new(train, trained, scored):
    sizes = enumerate([500, 60_000, 500])
    short, long, new = (long_text(seed, size).replace(" e", "\n") for seed, size in sizes)
    write(Path("mine.jsonl"), [text.replace("\n", trained) for text in (short, long)])
    texts = [text.replace("\n", scored) for text in (short, long, long[30_000:], new)]
    write(Path("copy.jsonl"), texts)
    train("mine.jsonl", "--name", "mine")
    row = last_row("mine", data="copy.jsonl")
    assert (row.dropped, row.text) == (3, texts[-1])


def test_a_run_named_as_its_source_is_not_taken_for_a_slip_in_data(cli, train):
    Path("korean").mkdir()
    shutil.copy("a.jsonl", "korean")
    train("korean", "--name", "korean")
    assert "hides the run" in " ".join(cli("eval", "korean", code=1).stderr.split())


def test_counts_files_carry_the_record_through_parts_and_sums(cli, train):
    for part in (1, 2):
        cli("count", "a.jsonl", "--part", f"{part}/2", "--out", f"{part}.counts")
    cli("count", "1.counts", "2.counts", "b.jsonl", "--out", "sum.counts")
    train("sum.counts", "--name", "all")
    train("1.counts", "--name", "half")
    assert seen_sources("all") == ["a.jsonl", "b.jsonl"]
    row = last_row("half", data="a.jsonl")
    assert 0 < row.dropped < len(A) and row.text == "\n".join(A[row.dropped :])


def test_seen_documents_are_dropped_and_counted_whatever_file_they_are_in(cli, train):
    train("a.jsonl", "--name", "mine")
    Path("a.jsonl").unlink()
    write(Path("folder/0.txt"), NEW[:2])
    write(Path("folder/1.parquet"), A)
    row = last_row("mine", data="folder")
    assert (row.text, row.dropped, row.seen_by) == ("\n".join(NEW[:2]), len(A), ())
    shown = cli("eval", "mine", "--against", "mine", "--data", "folder").stdout
    assert "Dropped as seen in training: 30 documents of folder." in shown


def test_a_new_file_at_an_old_path_is_unseen(train):
    train("a.jsonl", "--name", "mine")
    write(Path("a.jsonl"), NEW)
    assert seen_sources("mine") == []


def test_validation_text_that_is_in_the_sources_too(train):
    write(Path("copy.jsonl"), A[:10])
    write(Path("mixed.jsonl"), A[:10] + NEW)
    train("a.jsonl", "--validation", "copy.jsonl", "--name", "copied")
    train("a.jsonl", "--validation", "mixed.jsonl", "--name", "mixed")
    assert last_row("copied").seen_by == ("copied",)
    assert (last_row("mixed").text, last_row("mixed").dropped) == ("\n".join(NEW), 10)


def test_only_what_the_limits_and_the_holdout_let_in_is_seen(train):
    train("a.jsonl", "--max-docs", 10, "--doc-cap", 50, "--name", "some", size=300)
    assert last_row("some", data="a.jsonl").text == "\n".join(A[10:])
    train("a.jsonl", "--holdout", "0.3", "--name", "most")
    *_, held_out, data = toktui.evaluate("most", against=(), data="a.jsonl").rows
    assert (data.text, held_out.dropped) == (held_out.text, 0) and data.dropped


def test_no_tokenizer_is_scored_on_what_another_has_seen(train):
    train("a.jsonl", "--name", "one")
    train("b.jsonl", "--name", "two")
    write(Path("all.jsonl"), A + NEW + B)
    assert last_row("one", "two", data="all.jsonl").text == "\n".join(NEW)


def test_a_file_that_training_cut_into_other_documents_is_seen(train):
    Path("lines.txt").write_text(
        "\n".join(f"line {n} {A[n][:40]!r}" for n in range(30)), encoding="utf-8"
    )
    train("lines.txt", "--text-separator", "\n", "--name", "lines", size=300)
    train("lines.txt", "--name", "whole", size=300)
    train("a.jsonl", "--name", "rows")
    assert last_row("lines", "rows", data="lines.txt").seen_by == ("lines",)
    assert last_row("whole", "rows", data="lines.txt", text_separator="\n").seen_by == ("whole",)
    assert last_row("lines", "rows", file="a.jsonl").seen_by == ("rows",)


@pytest.mark.parametrize("doc_cap", [0, 20, 30_000])
@pytest.mark.parametrize("letters", sweep(["etaoinshrdlu", "абвгдежзиклмн", HANGUL], quick=1))
def test_documents_are_recognised_wherever_batches_cut_them(doc_cap, letters):
    random = Random(doc_cap)
    sizes = [random.choice([50, 3000, 17_000, 60_000]) for _ in range(24)]
    texts = [long_text(seed, size, letters) for seed, size in enumerate(sizes)]
    read, others = texts[::2], texts[1::2]
    context, seen = Context(), Seen()
    corpus = resolve([str(write(Path("long.txt"), read))], ReadOptions(), context)
    splitter = _core.Splitter(_core.PATTERNS["nanochat"])
    counter, cuts = _core.Counter(splitter), []

    def count(located):
        cuts.append(located.batch.continues)
        counter.add(located.batch, context.stop, seen.documents)

    Reader(corpus, splitter, context, Limits(doc_cap=doc_cap), 1, batch_bytes=1 << 14).run(count)
    assert any(cuts)
    assert screen_texts(texts, {"": seen}).unseen == others
    assert screen(corpus, {"": seen}, context, Limits(sample_mb=0.05)).unseen == []


def test_a_slice_of_one_long_document_is_seen_only_as_far_as_it_was_read(train):
    text = long_text(0, 400_000)
    Path("book.txt").write_text(text, encoding="utf-8")
    train("book.txt", "--sample-mb", "0.2", "--name", "mine")
    slices = [text[100_000:120_000], text[300_000:320_000]]
    assert screen_texts(slices, {"": toktui.load("mine").run.seen}).unseen == slices[1:]


@pytest.mark.parametrize("joiner", ["\n", "\n\n", ""])
def test_documents_that_are_joined_or_divided_stay_seen(train, joiner):
    Path("a.txt").write_bytes(joiner.join(A).encode())
    Path("new.txt").write_bytes(joiner.join(NEW).encode())
    train("a.jsonl", "--name", "rows")
    train("a.txt", "--name", "joined")
    assert last_row("rows", data="a.txt").seen_by == last_row("rows", file="a.txt").seen_by
    assert last_row("rows", data="a.txt").seen_by == ("rows",)
    assert last_row("rows", data="new.txt").seen_by == ()
    write(Path("both.jsonl"), A + NEW)
    assert last_row("joined", data="both.jsonl").text == "\n".join(NEW)


@pytest.mark.filterwarnings("ignore:Found no column")
def test_a_chat_row_and_its_messages_are_the_same_text(train):
    turns = [*A[:10], "Thanks!", "Ok."]
    messages = [{"role": "user", "content": text} for text in turns]
    Path("chat.jsonl").write_text(json.dumps({"messages": messages}) + "\n", encoding="utf-8")
    write(Path("turns.jsonl"), turns)
    train("chat.jsonl", "--name", "chat")
    train("turns.jsonl", "--name", "turns")
    row = last_row("chat", data="turns.jsonl")
    assert (row.seen_by, last_row("turns", data="chat.jsonl").seen_by) == (("chat",), ("turns",))


def test_text_that_is_too_short_to_tell_gets_a_note(cli, train):
    train("a.jsonl", "--name", "mine")
    write(Path("short.jsonl"), [text[:30] for text in A])
    for source, has_note in [("short.jsonl", True), ("new.jsonl", False)]:
        done = cli("eval", "mine", "--against", "mine", "--data", source)
        assert ("too short to tell" in " ".join((done.stdout + done.stderr).split())) == has_note


def test_text_that_gave_its_characters_to_the_alphabet_is_seen(train):
    options = ("--sample-mb", "0.005", "--holdout", "0.3")
    train("a.jsonl", *options, "--alphabet", "chars", "--name", "chars", size=100)
    train("a.jsonl", *options, "--name", "bytes", size=300)
    *_, held_out, data = toktui.evaluate("chars", against=(), data="a.jsonl").rows
    assert data.text == held_out.text != last_row("bytes", data="a.jsonl").text


def test_without_a_whole_record_it_is_not_known(cli, train):
    train("a.jsonl", "--name", "old")
    cli("export", "old", "--format", "json", "--out", "elsewhere.json")
    train("b.jsonl", "--extend", "elsewhere.json", "--name", "more", size=500)
    train("b.jsonl", "--name", "mine")
    folder = toktui.load("old").run.path
    shutil.copy(folder.parent / "mine" / "seen.bin", folder)  # another run's record is none
    evaluation = toktui.evaluate(["old", "elsewhere.json", "more", "mine"], against="latest")
    known = [column.name for column in evaluation.columns if column.training_text == "known"]
    assert known == ["mine", "latest"]
    assert evaluation.headlines()[0].endswith("Whether it has seen these texts is not known.")
    assert (seen_sources("old"), seen_sources("more")) == (["a.jsonl"], ["b.jsonl"])


def test_a_run_in_memory_has_its_record_and_a_pickle_does_not():
    tokenizer = toktui.train("a.jsonl", vocab_size=400, save=False)
    assert last_row(tokenizer, data="a.jsonl").seen_by
    assert b"crc32" not in pickle.dumps(tokenizer)


def test_a_damaged_record_in_a_counts_file_is_refused(cli):
    cli("count", "a.jsonl", "--out", "a.counts")
    good = Path("a.counts").read_bytes()
    Path("a.counts").write_bytes(good[:-5] + bytes([good[-5] ^ 1]) + good[-4:])
    assert "a.counts is damaged" in cli("train", "a.counts", "--headless", code=1).stderr


def test_tuning_scores_every_size_on_the_same_unseen_text():
    texts = documents(300, seed=9)
    write(Path("web.jsonl"), texts)
    write(Path("leaky.jsonl"), texts[-20:] + NEW)  # only the largest sample meets these
    clean, leaky = (
        toktui.tune("web.jsonl", vocab_size=2000, validation=name)
        for name in ("new.jsonl", "leaky.jsonl")
    )
    assert (clean.dropped, leaky.dropped) == (0, 20)
    scores = [[point.bytes_per_token for point in each.samples] for each in (clean, leaky)]
    assert scores[0] == scores[1] and clean.vocabulary_sizes == leaky.vocabulary_sizes
    write(Path("copy.jsonl"), texts[:5])
    with pytest.warns(UserWarning, match="is also in the training text"):
        seen = toktui.tune("web.jsonl", vocab_size=400, validation="copy.jsonl")
    assert leaky.unseen and not seen.unseen


@pytest.mark.filterwarnings("ignore:There is no held-out text")
def test_pruning_measures_only_what_neither_it_nor_its_base_has_seen(train):
    train("a.jsonl", "--name", "base")
    write(Path("leaky.jsonl"), A[:3] + B[:4] + NEW)
    clean, leaky, seen = (
        toktui.prune("base", "b.jsonl", vocab_size=350, validation=name).run.pruning
        for name in ("new.jsonl", "leaky.jsonl", "a.jsonl")
    )
    assert (leaky.tokens_before, leaky.cost, leaky.dropped) == (clean.tokens_before, clean.cost, 7)
    assert leaky.held_out and not seen.held_out
