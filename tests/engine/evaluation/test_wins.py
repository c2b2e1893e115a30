"""When one tokenizer wins a row, and when the two are tied."""

from random import Random

from support.evaluation import SAMPLES, bytewise, evaluate, own_rows, run, shards
from support.training import write
from toktui.engine.evaluation import bootstrap
from toktui.engine.evaluation.reports import to_csv, to_markdown, to_record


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
