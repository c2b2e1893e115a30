import csv
import io
import math
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

import pytest

from support.hub import Server
from support.training import HANGUL, documents, train, write
from toktui.engine import evaluation as engine
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.jobs import Job
from toktui.engine.evaluation import EvaluateRequest, Row, bootstrap
from toktui.engine.evaluation.measuring import Meter, count_words, renyi_efficiency
from toktui.engine.evaluation.reports import to_csv, to_markdown, to_record
from toktui.engine.evaluation.samples import passages, samples
from toktui.engine.hub import baselines
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run_file import dump_run
from toktui.engine.sources import ReadOptions
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import _core

SAMPLES = ["news", "korean", "code", "math", "science"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shards(folder, **style):
    for index in (0, 1):
        write(folder / f"shard_{index:05d}.parquet", documents(40, seed=index, **style))
    return folder


def run(name, *sources, **options):
    return train(*sources, **{"vocab_size": 600, **options}, outputs={"name": name})


def evaluation_job(**request):
    return Job(partial(engine.evaluate, EvaluateRequest(**request)))


def evaluate(*names, against=(), **options):
    job = evaluation_job(tokenizers=names, against=against, **options)
    return job.result(), " ".join(notice.text for notice in job.notices)


def own_rows(evaluation):
    return {row.name: row for row in evaluation.rows[len(SAMPLES) :]}


def test_the_built_in_texts():
    assert list(samples()) == SAMPLES
    assert all(2000 <= len(text.encode()) <= 5000 for text in samples().values())
    compile(samples()["code"], "code", "exec")
    assert len(set(passages().values())) == 12
    assert next(iter(passages())) == "English"


def test_nanochats_formulas():
    row = Row(
        name="", kind="file", text="", bytes=600, tokens={"a": 150, "b": 200, "c": 150, "d": None}
    )
    assert (row.ratio["a"], row.saving("a", "b"), row.best("a", "b")) == (4.0, 25.0, ("a",))
    assert row.saving("b", "a") == pytest.approx(-33.333, abs=1e-3)
    assert row.best() == ("a", "c")
    assert (row.ratio["d"], row.saving("d", "a"), row.best("d")) == (None, None, ())


@pytest.mark.baselines
def test_every_count_is_tiktokens(tmp_path):
    import tiktoken

    vocabulary = run("mine", shards(tmp_path / "web")).vocabulary
    ours = tiktoken.Encoding(
        "mine", pat_str=vocabulary.pattern, mergeable_ranks=vocabulary.ranks, special_tokens={}
    )
    oracles = {
        "latest": ours,
        "gpt2": tiktoken.get_encoding("gpt2"),
        "gpt4": tiktoken.get_encoding("cl100k_base"),
    }
    evaluation = evaluation_job().result()
    assert [row.name for row in evaluation.rows] == [*SAMPLES, "web-train", "web-val"]
    for row in evaluation.rows + evaluation.languages:
        assert row.bytes == len(row.text.encode())
        assert row.tokens == {n: len(each.encode_ordinary(row.text)) for n, each in oracles.items()}
    held_out = evaluation.rows[-1].text
    for name, oracle in oracles.items():
        assert evaluation.health[name].used == len(set(oracle.encode_ordinary(held_out)))
    english, korean = evaluation.languages[0], evaluation.languages[-1]
    assert korean.cost["gpt2"] == korean.tokens["gpt2"] / english.tokens["gpt2"]


def test_a_runs_rows_are_its_first_1024_documents_uncropped(tmp_path):
    texts = [f"document number {number}" for number in range(1500)]
    write(tmp_path / "web" / "shard_00000.parquet", texts)
    write(tmp_path / "web" / "shard_00001.parquet", ["held", "out"])
    run("mine", "web", doc_cap=5)
    rows = own_rows(evaluate("mine")[0])
    assert rows["web-train"].text == "\n".join(texts[:1024])
    assert rows["web-val"].text == "held\nout"
    assert (rows["web-train"].seen_by, rows["web-val"].seen_by) == (("mine",), ())


def test_each_source_of_a_mixture_has_a_held_out_row(tmp_path):
    sources = [shards(tmp_path / "a" / "web"), shards(tmp_path / "b" / "web", letters=HANGUL)]
    run("mix", *sources, write(tmp_path / "notes.jsonl", documents(9, seed=5)), mix="60,30,10")
    evaluation, _ = evaluate("mix")
    rows = own_rows(evaluation)
    assert list(rows) == ["web-train", "web-val", "web-train-2", "web-val-2", "notes-train"]
    assert rows["web-val-2"].text == "\n".join(documents(40, seed=1, letters=HANGUL))
    assert evaluation.health_rows == ("web-val", "web-val-2")


def test_runs_share_rows_and_each_is_marked_where_it_saw_the_text(tmp_path):
    write(tmp_path / "dev.txt", documents(5, seed=7))
    run("one", shards(tmp_path / "web"))
    run("all", "web", validation="dev.txt")
    rows = own_rows(evaluate("one", "all")[0])
    seen = {name: row.seen_by for name, row in rows.items()}
    assert seen == {"web-train": ("one", "all"), "web-val": ("all",), "dev-val": ()}


@pytest.mark.parametrize("sources", [["web"], ["web/a.txt", "web/b.txt"]])
def test_validation_text_that_lies_among_the_sources_is_unseen(tmp_path, sources):
    write(tmp_path / "web" / "a.txt", documents(5, seed=7))
    write(tmp_path / "web" / "b.txt", documents(5, seed=8))
    run("mine", *sources, validation="web/a.txt")
    trained_on, held_out = own_rows(evaluate("mine")[0]).values()
    assert (trained_on.text, trained_on.seen_by) == ("\n".join(documents(5, seed=8)), ("mine",))
    assert (held_out.name, held_out.seen_by) == ("a-val", ())


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs Linux's disk in memory")
def test_a_corpus_on_the_disk_in_memory_is_no_pipe():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        run("mine", write(Path(folder, "web.txt"), documents(5)))
        assert list(own_rows(evaluate("mine")[0])) == ["web-train"]


def test_many_files_from_a_shell_glob_are_one_row(tmp_path):
    run("mine", *(write(tmp_path / "books" / f"{n}.txt", documents(2, seed=n)) for n in range(12)))
    assert list(own_rows(evaluate("mine")[0])) == ["books-train"]


def test_a_runs_text_is_read_as_it_was_in_training(tmp_path):
    (tmp_path / "table.csv").write_text("title,body\nNo,the body text\n", encoding="utf-8")
    run("mine", "table.csv", text_column="body")
    assert own_rows(evaluate("mine")[0])["table-train"].text == "the body text"


def test_a_source_that_has_moved_is_left_out_with_a_note(tmp_path):
    run("mine", shards(tmp_path / "gone"), shards(tmp_path / "kept", letters=HANGUL))
    shutil.rmtree(tmp_path / "gone")
    evaluation, notes = evaluate("mine")
    assert list(own_rows(evaluation)) == ["kept-train", "kept-val"]
    assert "gone does not exist" in notes


def test_a_name_that_looks_like_a_glob_still_labels_its_rows(tmp_path):
    run("mine", shards(tmp_path / "web[2]"))
    assert list(own_rows(evaluate("mine")[0])) == ["web[2]-train", "web[2]-val"]


def test_a_deleted_dataset_is_not_fetched_again(tmp_path, loopback_hub):
    trained = run("mine", shards(tmp_path / "web"))
    recipe = replace(trained.run.recipe, sources=("fineweb-edu",))
    (trained.run.path / "run.json").write_bytes(dump_run(replace(trained.run, recipe=recipe)))
    evaluation, notes = evaluate("mine")
    assert (own_rows(evaluation), loopback_hub.front.log) == ({}, [])
    assert "has not been downloaded" in notes
    assert evaluation.health_rows == tuple(SAMPLES)


@pytest.mark.parametrize("preset", ["tinystories", "tkn"])
def test_a_character_tokenizer_has_no_count_for_what_it_cannot_encode(tmp_path, preset):
    run("chars", shards(tmp_path / "web"), preset=preset)
    run("bytes", "web")
    evaluation, _ = evaluate("chars", against=["bytes"])
    korean, held_out = evaluation.rows[1], evaluation.rows[-1]
    assert korean.tokens["chars"] is None
    assert "no token for 동 (U+B3D9)" in korean.problems["chars"]
    assert korean.best() == ("bytes",)
    assert 0 < held_out.tokens["chars"] < held_out.bytes
    assert evaluation.health["chars"].language_gini is None
    assert "chars cannot encode news" in to_markdown(evaluation)


def test_a_pattern_that_leaves_gaps_gets_no_count():
    count = Meter(Vocabulary.plain(BYTE_TOKENS, "[a-z]+"), _core.Stop()).count(["ab 12"])
    assert count.tokens is None
    assert count.problem


def test_a_superword_that_needs_a_word_before_it_is_reachable():
    phrases = Vocabulary.plain(BYTE_TOKENS, _core.phrase_pattern(_core.PATTERNS["gpt4"]))
    vocabulary = phrases.with_merges([tuple(b", "), (256, ord("a")), tuple(b"a1")])
    assert 257 in vocabulary.encoder.encode("so, a")
    assert Meter(vocabulary, _core.Stop()).health().unreachable == 1  # no phrase has a digit


def test_health_of_a_vocabulary_small_enough_to_count():
    pairs = [b"ab", b"\xed\x95", (256, 256), b"a "]  # the pattern never lets "a " stand together
    plain = Vocabulary.plain(BYTE_TOKENS, _core.PATTERNS["gpt2"])
    meter = Meter(plain.with_merges(map(tuple, pairs)).with_specials(["<|x|>"]), _core.Stop())
    assert meter.count(["abab ab"], for_health=True).tokens == 3
    meter.count(["not counted"])
    health = meter.health()
    assert (health.tokens, health.used, health.partial, health.unreachable) == (260, 3, 1, 1)
    assert (health.tokens_per_word, health.longest[0].data) == (1.5, b"abab")
    assert health.renyi_efficiency == pytest.approx(1)


def test_renyi_efficiency():
    entropy = math.log2(0.75**2.5 + 0.25**2.5) / -1.5
    assert renyi_efficiency([3, 1], 2) == pytest.approx(entropy)
    assert renyi_efficiency([3, 1], 256) == pytest.approx(entropy / 8)


def bytewise(*merges, **stages):
    plain = Vocabulary.plain(BYTE_TOKENS, _core.PATTERNS["gpt2"]).with_stages(**stages)
    return Loaded(plain.with_merges(map(tuple, merges)), "tokenizer")


def test_a_difference_that_the_choice_of_documents_explains_is_a_tie(tmp_path):
    write(tmp_path / "even.jsonl", ["ab"] * 26 + ["cd"] * 24)
    write(tmp_path / "clear.jsonl", ["ab"] * 45 + ["cd"] * 5)
    write(tmp_path / "few.jsonl", ["ab"] * 10 + ["cd"] * 9)
    data = ["even.jsonl", "clear.jsonl", "few.jsonl"]
    evaluation, _ = evaluate(bytewise(b"ab"), against=[bytewise(b"cd")], data=data)
    even, clear, few = own_rows(evaluation).values()
    pair = ("tokenizer", "tokenizer-2")
    assert even.interval(*pair)[0] < 0 < even.saving(*pair) < even.interval(*pair)[1]
    assert (even.best(), clear.best(), few.best()) == (pair, pair[:1], pair[:1])
    assert few.interval(*pair) is None
    assert even.tie == {"tokenizer": {"tokenizer-2": True}}
    assert "| Tie |" in next(
        row for row in to_markdown(evaluation).split("\n") if row.startswith("| even")
    )
    assert "\ntexts,even.jsonl,tokenizer,diff_low_vs_tokenizer-2,-" in to_csv(evaluation)
    again, _ = evaluate(bytewise(b"ab"), against=[bytewise(b"cd")], data=data)
    assert to_record(again) == to_record(evaluation)


def test_the_interval_holds_the_true_difference_about_19_times_in_20():
    random, hits = Random(1), 0
    for _ in range(60):
        theirs = [random.randint(50, 150) for _ in range(40)]
        ours = [round(count * random.uniform(0.7, 1.1)) for count in theirs]  # saves 10%
        draws = bootstrap.resample({"ours": ours, "theirs": theirs})
        saving = 100 * (1 - sum(ours) / sum(theirs))
        margin = bootstrap.margin(draws["ours"], draws["theirs"])
        assert margin < 6
        hits += abs(saving - 10) <= margin
    assert 52 <= hits < 60


def test_blocks_add_up_to_the_text():
    for count in (20, 199, 200, 1001):
        texts = [str(number) for number in range(count)]
        blocks = bootstrap.blocks_of(texts)
        assert ("".join(blocks), len(blocks)) == ("\n".join(texts), min(count, 200))


def test_only_unseen_text_counts_as_a_win(tmp_path):
    run("mine", shards(tmp_path / "web"))
    evaluation, _ = evaluate("mine", against=[bytewise()])
    assert all(row.saving("mine", "tokenizer") > 0 for row in own_rows(evaluation).values())
    assert sum(evaluation.scores["mine"]["tokenizer"]) == len(SAMPLES) + 1
    table = evaluation.tables()[0]
    assert [row[-1].text for row in table.rows[-2:]] == ["–", "Ours"]


def test_a_count_whose_text_does_not_come_back_is_marked_and_wins_nothing(tmp_path):
    (tmp_path / "ligatures.txt").write_text("\ufb01" * 10, encoding="utf-8")
    lossy = bytewise(normalization="nfkc")
    evaluation, _ = evaluate(lossy, against=[bytewise()], file=["ligatures.txt"])
    row = evaluation.rows[-1]
    assert (row.tokens, row.lossy) == ({"tokenizer": 20, "tokenizer-2": 30}, ("tokenizer",))
    assert not row.is_fair_to("tokenizer", "tokenizer-2")
    assert "| ≈20 |" in to_markdown(evaluation)


def test_canonically_equal_text_is_the_same_text(tmp_path):
    (tmp_path / "accents.txt").write_text("e\u0301" * 10, encoding="utf-8")
    composing = bytewise(normalization="nfc")
    evaluation, _ = evaluate(composing, against=[bytewise()], file=["accents.txt"])
    assert evaluation.rows[-1].lossy == ()
    assert evaluation.scores["tokenizer"]["tokenizer-2"] == (1, len(SAMPLES), 0)


def test_a_tokenizer_that_was_named_and_does_not_load_is_a_failure(tmp_path):
    run("mine", shards(tmp_path / "web"))
    (tmp_path / "broken.json").write_text('{"model": ', encoding="utf-8")
    with pytest.raises(ToktuiError, match=r"broken\.json") as raised:
        evaluate("mine", "broken.json")
    assert "--data" not in str(raised.value)
    with pytest.raises(ToktuiError, match="no file, folder or run named 'nobody'"):
        evaluate("mine", against=["nobody"])
    evaluation, notes = evaluate("mine", against=["nobody"], skip_missing=True)
    assert list(evaluation.missing) == ["nobody"] and "nobody" in notes


@pytest.mark.parametrize("name", ["b.jsonl", "b.parquet", "b.txt", "web"])
def test_data_in_a_tokenizers_place_is_named_as_data(tmp_path, name):
    run("mine", shards(tmp_path / "web"))
    if name != "web":
        write(tmp_path / name, documents(3))
    with pytest.raises(ToktuiError, match=f"{name} holds text.*--data {name}"):
        evaluate("mine", name)


def test_the_result_has_the_fields_of_its_record_and_shows_in_a_notebook(tmp_path):
    run("mine", shards(tmp_path / "web"))
    (tmp_path / "<b>").write_text("text", encoding="utf-8")
    evaluation, _ = evaluate("mine", against=[bytewise()], file=["<b>"])

    def check(value, record):
        if isinstance(record, dict):
            for key, inner in record.items():
                check(value[key] if isinstance(value, dict) else getattr(value, key), inner)
        elif isinstance(record, list):
            for pair in zip(value, record, strict=True):
                check(*pair)
        else:
            assert value == record

    check(evaluation, to_record(evaluation))
    assert ">&lt;b&gt;</td>" in evaluation._repr_html_()


def test_words_are_counted_as_split_counts_them():
    random = Random(0)
    for _ in range(300):
        text = "".join(random.choices("ab \n", k=random.randrange(30)))
        assert count_words(text, step=random.randint(1, 6)) == len(text.split())


def test_a_file_is_read_to_the_byte_and_data_as_documents(tmp_path):
    run("mine", shards(tmp_path / "web"))
    content = "\ufeffone\r\n<|endoftext|>two\0"
    (tmp_path / "raw.txt").write_bytes(content.encode())
    (tmp_path / "rows.jsonl").write_text(
        '{"a": "one", "b": "x"}\n{"a": "two", "b": "y"}\n', encoding="utf-8"
    )
    evaluation, _ = evaluate(
        "mine", file=["./raw.txt"], data=["rows.jsonl"], reading=ReadOptions(text_column=("a",))
    )
    rows = own_rows(evaluation)
    assert (rows["./raw.txt"].text, rows["rows.jsonl"].text) == (content, "one\ntwo")


def test_rows_never_share_a_name(tmp_path):
    run("mine", shards(tmp_path / "web"))
    (tmp_path / "code").write_text("my own code", encoding="utf-8")
    evaluation, _ = evaluate("mine", file=["code"], data=["code"])
    own = {row.name: row.text for row in evaluation.rows[-2:]}
    assert own == {"code-2": "my own code", "code-3": "my own code"}


def test_data_is_its_held_out_part_and_says_when_it_is_cut(tmp_path):
    run("mine", shards(tmp_path / "web"))
    evaluation, notes = evaluate("mine", data=["web"], sample_mb=0.005)
    row = own_rows(evaluation)["web"]
    assert "\n".join(documents(40, seed=1)).startswith(row.text)
    assert row.bytes == pytest.approx(5000, abs=50)
    assert "held-out part of web" in notes
    assert "first 5 kB of web" in notes


@pytest.mark.parametrize(
    ("option", "name", "message"),
    [
        ("file", "absent.txt", "Cannot read absent.txt"),
        ("file", "empty.txt", "empty.txt is empty"),
        ("file", "web", "Give it as --data"),
        ("file", "web/shard_00000.parquet", "not UTF-8 text"),
        ("data", "empty.txt", "empty.txt has no text"),
    ],
)
def test_bad_input_is_named(tmp_path, option, name, message):
    run("mine", shards(tmp_path / "web"))
    (tmp_path / "empty.txt").touch()
    with pytest.raises(ToktuiError, match=message):
        evaluate("mine", **{option: [name]})


def test_baselines_out_of_reach_are_waited_for_together(tmp_path, loopback_hub, monkeypatch):
    run("mine", shards(tmp_path / "web"))
    silent = Server(lambda handler: loopback_hub.resume.wait(60))
    monkeypatch.setattr(baselines, "DOWNLOAD_HOST", silent.url)
    monkeypatch.setenv("HF_ENDPOINT", silent.url)
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR", raising=False)
    monkeypatch.setattr(baselines, "ANSWER_SECONDS", 1.0)
    evaluation, notes = evaluate("mine", against=["gpt2", "gpt4"], skip_missing=True)
    silent.close()
    assert ["/encodings/" in request.path for request in silent.log] == [True, True, False, False]
    assert list(evaluation.missing) == ["gpt2", "gpt4"]
    assert "cl100k_base.tiktoken" in notes
    assert all(list(row.tokens) == ["mine"] for row in evaluation.rows)


def test_it_can_be_cancelled(tmp_path):
    run("mine", shards(tmp_path / "web"))
    job = evaluation_job(tokenizers=["mine"], against=())
    job.context.note = lambda _: job.cancel()
    shutil.rmtree(tmp_path / "web")
    with pytest.raises(Cancelled):
        job.result()


def test_reports_keep_names_as_text(tmp_path):
    run("mine", shards(tmp_path / "web"))
    name = "=1+[a](b),_c_"
    (tmp_path / name).write_text("some text", encoding="utf-8")
    evaluation, _ = evaluate("mine", file=[name])
    lines = list(csv.DictReader(io.StringIO(to_csv(evaluation))))
    values = {line["measure"]: line["value"] for line in lines if line["text"] == f"'{name}"}
    assert values["tokens"] == str(evaluation.rows[-1].tokens["mine"])
    assert {line["table"] for line in lines} == {"texts", "languages", "vocabulary"}
    assert "| =1+\\[a\\](b),\\_c\\_ | 9 |" in to_markdown(evaluation)
