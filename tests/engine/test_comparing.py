import csv
import io
import json
import re
import warnings
from base64 import b64encode
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

import toktui
from support import kneser_ney
from toktui import ToktuiError
from toktui.engine.comparing import Entry, Leaderboard, measuring
from toktui.engine.comparing.results import ComparedText

LATIN, GREEK, HINDI = "aeiostnr", "αειοστνρ", ["क", "म", "र", "का", "मि", "रु"]


def documents(letters, count, seed, ending=""):
    """Documents of invented words. The words depend only on the letters."""
    words, random = Random(0), Random(seed)
    lexicon = ["".join(words.choices(letters, k=words.randint(2, 6))) for _ in range(150)]
    return [" ".join(random.choices(lexicon, k=30)) + ending for _ in range(count)]


def write(name, texts):
    Path(name).parent.mkdir(exist_ok=True)
    lines = (json.dumps({"text": text}) + "\n" for text in texts)
    Path(name).write_text("".join(lines), encoding="utf-8")
    return name


def train(name, source="latin.jsonl", vocab_size=400, **options):
    return toktui.train(source, name=name, vocab_size=vocab_size, **options)


def by_name(board):
    return {entry.tokenizer: entry for entry in board.ranking}


@pytest.fixture(autouse=True)
def corpora(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, letters in (("latin", LATIN), ("greek", GREEK)):
        write(f"{name}.jsonl", documents(letters, 200, 1))
        write(f"new/{name}.jsonl", documents(letters, 60, 2))


def test_the_order_is_the_weighted_mean_of_tokens_per_byte():
    runs = {name: train(name, f"{name}.jsonl") for name in ("latin", "greek")}
    texts = {"small.jsonl": documents(LATIN, 25, 3), "large.jsonl": documents(GREEK, 300, 3)}
    data = [write(*each) for each in texts.items()]
    for mix, weights, best in ((None, (0.5, 0.5), None), ("9,1", (0.9, 0.1), "latin")):
        board = toktui.compare(list(runs), data=data, mix=mix)
        for entry in board.ranking:
            encode = runs[entry.tokenizer].enc.encode_ordinary
            assert entry.tokens == {n: sum(len(encode(d)) for d in t) for n, t in texts.items()}
            rates = [entry.tokens[name] / len("".join(texts[name]).encode()) for name in texts]
            assert entry.tokens_per_byte == pytest.approx(
                weights[0] * rates[0] + weights[1] * rates[1]
            )
        first, second = board.ranking
        behind = 100 * (second.tokens_per_byte / first.tokens_per_byte - 1)
        assert second.behind_percent == pytest.approx(behind)
        assert 0 < second.behind_interval[0] < behind < second.behind_interval[1]
        assert best in (None, first.tokenizer)
    assert "weakest on large.jsonl, where greek needs" in board.verdict[1]
    assert second.differs_by == {"sources": (str(Path("greek.jsonl").absolute()),)}


def test_bigram_bits_number_each_texts_documents_and_fit_one_model(monkeypatch):
    monkeypatch.setattr("toktui.engine.comparing.texts._BATCH_BYTES", 700)
    tokenizer = train("a")
    texts = [documents(LATIN, 23, 3), documents(GREEK, 11, 3)]
    board = toktui.compare("a", data=[write(f"{i}.jsonl", each) for i, each in enumerate(texts)])
    fitted = [tokenizer.encode(d) for each in texts for i, d in enumerate(each) if i % 5 != 4]
    scored = [d for each in texts for d in each[4::5]]
    bits = kneser_ney.bits(fitted, map(tokenizer.encode, scored), 400)
    assert board.ranking[0].bigram_bpb == pytest.approx(bits / len("".join(scored).encode()))


def test_no_tokenizer_is_scored_on_text_that_another_has_seen():
    train("narrow", holdout="20%")
    train("wide", holdout="50%")
    alone, [shared] = toktui.compare("narrow"), toktui.compare().texts
    assert (shared.name, shared.bytes) == ("latin-val", alone.texts[0].bytes)
    assert "no other to rank it against" in alone.verdict[0]
    [given] = toktui.compare(["wide", "narrow"], data="latin.jsonl").texts
    assert (given.bytes, given.dropped) == (shared.bytes, 200 - shared.documents)

    train("greedy")
    for options in ({}, {"data": "latin.jsonl"}, {"data": "latin.jsonl", "sample_mb": 0.001}):
        with pytest.raises(ToktuiError, match=r"No unseen text is left.*greedy.*--data"):
            toktui.compare(**options)
    with pytest.raises(ToktuiError, match=r"no held-out text.*--holdout"):
        toktui.compare("greedy")
    with pytest.warns(UserWarning, match="Leaving out latin.jsonl"):
        [text] = toktui.compare(data=["latin.jsonl", "greek.jsonl"], mix="3,1").texts
    assert (text.name, text.weight) == ("greek.jsonl", 1)


def test_a_plain_file_of_which_a_part_was_seen_is_not_scored():
    seen, new = ("\n".join(documents(LATIN, 300, seed)) for seed in (5, 6))
    Path("seen.txt").write_text(seen, encoding="utf-8")
    train("a", "seen.txt")
    for text in f"{seen}\n{new}", f"{new}\n{seen}":
        Path("both.txt").write_text(text, encoding="utf-8")
        with pytest.raises(ToktuiError, match=r"both\.txt was seen, whole or in part"):
            toktui.compare(data="both.txt")


def test_a_run_without_a_record_is_not_scored_on_its_training_text(home):
    train("old")
    (home / "runs" / "old" / "seen.bin").unlink()
    with pytest.raises(ToktuiError, match="No unseen text is left"):
        toktui.compare("old", data="latin.jsonl")


def test_a_difference_that_chance_explains_is_a_tie():
    train("twin1", token=" xq", vocab_size=401)
    train("twin2", token=" zq", vocab_size=401)
    train("small", vocab_size=300)
    texts = documents(LATIN, 21, 8, " xq") + documents(LATIN, 20, 9, " zq")
    board = toktui.compare(data=write("even.jsonl", texts))
    assert board.ranking[1].behind_percent > 0
    assert [entry.tie for entry in board.ranking] == [False, True, False]
    assert re.match(r"twin\d and twin\d are tied for best, with .* than small", board.verdict[0])


@pytest.mark.parametrize("between", ["\n", " ", ""])
def test_one_long_document_is_cut_into_passages_and_a_short_one_proves_nothing(between):
    tokenizer = train("large")
    train("small", vocab_size=300)
    lines = [line.replace(" ", between and " ") for line in documents(LATIN, 50, 3)]
    Path("long.txt").write_text(between.join(lines), encoding="utf-8")
    Path("short.txt").write_text(documents(LATIN, 1, 3)[0], encoding="utf-8")
    first, second = toktui.compare(data="long.txt").ranking
    assert first.tokens == {"long.txt": len(tokenizer.encode(between.join(lines)))}
    assert second.behind_interval[0] > 0
    assert first.bigram_bpb > 0
    if between == "\n":  # each line is long enough to be a passage
        passages = between.join(lines).splitlines(keepends=True)
        fitted = [tokenizer.encode(each) for at, each in enumerate(passages) if at % 5 != 4]
        bits = kneser_ney.bits(fitted, map(tokenizer.encode, passages[4::5]), 400)
        assert first.bigram_bpb == pytest.approx(bits / len("".join(passages[4::5])))
    board = toktui.compare(data="short.txt")
    assert (board.ranking[1].behind_interval, board.ranking[1].bigram_bpb) == (None, None)
    assert "too little text to rule out chance" in board.verdict[0]


def test_equal_size_scores_what_a_smaller_training_gives():
    train("large", vocab_size=500)
    train("small", vocab_size=320)
    assert "1.6 times its size" in toktui.compare(data="new").verdict[0]
    first, second = toktui.compare(data="new", equal_size=True).ranking
    assert (first.vocab_size, first.tokens) == (320, second.tokens)
    assert second.tie


@pytest.mark.parametrize("is_sentencepiece", [False, True])
def test_equal_size_cuts_a_model_whose_merges_do_not_follow_its_ids(is_sentencepiece):
    tokenizers = pytest.importorskip("tokenizers")
    letters = sorted({*LATIN, "▁" if is_sentencepiece else "Ġ"})
    for size in (60, 120):
        theirs = tokenizers.Tokenizer(tokenizers.models.BPE())
        stages = tokenizers.pre_tokenizers
        theirs.pre_tokenizer = stages.Metaspace() if is_sentencepiece else stages.ByteLevel()
        decoders = tokenizers.decoders
        theirs.decoder = decoders.Metaspace() if is_sentencepiece else decoders.ByteLevel()
        trainer = tokenizers.trainers.BpeTrainer(vocab_size=size, show_progress=False)
        theirs.train_from_iterator(documents(LATIN, 200, 1), trainer)
        file = json.loads(theirs.to_str())
        merged = [token for token in file["model"]["vocab"] if token not in letters]
        if is_sentencepiece:  # its letters come last, and its list has every way to make a token
            order = [*merged, *letters]
            splits = ([token[:at], token[at:]] for token in merged for at in range(1, len(token)))
            file["model"]["merges"] = [pair for pair in splits if set(pair) <= set(order)]
        else:  # as in RoBERTa, the ids say nothing of the merges
            order = [*reversed(merged), *letters]
        file["model"]["vocab"] = {token: at for at, token in enumerate(order)}
        Path(f"{size}.json").write_text(json.dumps(file), encoding="utf-8")
    with warnings.catch_warnings(action="ignore"):  # they lack most bytes
        board = toktui.compare(["60.json", "120.json"], data="new/latin.jsonl", equal_size=True)
    first, second = board.ranking
    assert first.tokens_per_byte
    assert (second.vocab_size, second.tokens) == (60, first.tokens)


def test_scores_are_kept_until_the_text_or_the_tokenizer_changes(monkeypatch, home):
    measured, measure = [], measuring.Bench._measure

    def spy(bench, vocabulary, advance):
        measured.append(vocabulary.size)
        return measure(bench, vocabulary, advance)

    monkeypatch.setattr(measuring.Bench, "_measure", spy)
    train("a")
    before = toktui.compare(data="new")
    train("b", vocab_size=300)
    assert toktui.compare(data="new").ranking[0].tokens == before.ranking[0].tokens
    assert measured == [400, 300]
    for kept in (home / "scores").iterdir():
        kept.write_bytes(b"{")
    assert toktui.compare("a", data="new") == before
    train("a", vocab_size=350, force=True)
    toktui.compare("a", data="new")
    write("new/latin.jsonl", documents(LATIN, 60, 7))
    toktui.compare("a", data="new")
    assert measured == [400, 300, 400, 350, 350]


def test_findings_are_given_only_where_they_are_true():
    hindi, lines = documents(HINDI, 100, 1), documents(LATIN, 100, 1, " 12345;\n")
    source = write("mixed.jsonl", hindi + lines)
    train("cutting", source, pattern="gpt4")
    train("joining", source, pattern="qwen35")
    train("latin", pattern="gpt2")

    def findings(texts):
        board = toktui.compare(data=write("text.jsonl", texts))
        return {name: " ".join(entry.findings) for name, entry in by_name(board).items()}

    assert not any(findings(documents(LATIN, 20, 2)).values())
    found = findings(hindi := documents(HINDI, 20, 2))
    assert "combining marks" in found["cutting"]
    assert not found["joining"]
    letters = sum(char != " " for text in hindi for char in text) / len("".join(hindi))
    assert f"{letters:.1%} of the text's characters take several" in found["latin"]
    found = findings(documents(LATIN, 20, 2, " 12345;\n"))
    assert "1 token joins punctuation to a line break" in found["cutting"]
    assert "in threes from the left" in found["cutting"]
    assert "each digit a token of its own" in found["joining"]
    assert "line break" not in found["latin"]


def test_a_token_that_the_split_never_lets_form_is_a_finding():
    tokens = [*(bytes([byte]) for byte in range(256)), b"ae", b"a!"]
    ranks = b"".join(b"%s %d\n" % (b64encode(token), at) for at, token in enumerate(tokens))
    Path("ranks.tiktoken").write_bytes(ranks)
    [entry] = toktui.compare("ranks.tiktoken", pattern="gpt2", data="new/latin.jsonl").ranking
    assert entry.findings == ("It has 1 token that no text reaches.",)


def test_where_each_runs_and_what_cannot_encode_the_text():
    train("usual")
    train("digits", digits="1")
    train("letters", alphabet="chars", vocab_size=100)
    board = toktui.compare(data="new")
    entries = by_name(board)
    assert entries["usual"].runs_in == ("tiktoken", "hf")
    assert entries["digits"].runs_in == ("tiktoken", "hf", "llama.cpp")
    assert (entries["usual"].differs_by, entries["digits"].differs_by) == ({}, {"digits": "1"})
    assert board.ranking[-1] is entries["letters"]
    assert (entries["letters"].tokens, entries["letters"].behind_percent) == ({"new": None}, None)


def write_parallel(lines):
    Path("parallel").mkdir()
    texts = {"eng": documents(LATIN, lines, 4), "ell": documents(GREEK, lines, 4)}
    for language, each in texts.items():
        Path(f"parallel/{language}.txt").write_bytes("".join(f"{x}\r\n" for x in each).encode())
    return texts


def test_languages_are_the_same_in_compare_and_in_eval():
    texts, tokenizer = write_parallel(10), train("a")
    tokens = {name: sum(len(tokenizer.encode(x)) for x in each) for name, each in texts.items()}
    [entry] = toktui.compare("a", data="new", parallel="parallel").ranking
    assert entry.languages == tokens
    assert (entry.worst_language, entry.worst_cost) == ("ell", tokens["ell"] / tokens["eng"])
    evaluation = toktui.evaluate("a", against=[], parallel="parallel")
    assert {row.name: row.tokens["a"] for row in evaluation.languages} == tokens
    assert evaluation.health["a"].language_gini == entry.gini > 0


def test_parallel_lines_that_were_trained_on_are_dropped_from_every_language():
    texts = write_parallel(600)
    Path("half.txt").write_bytes("".join(f"{x}\r\n" for x in texts["eng"][:300]).encode())
    train("half", "half.txt")
    tokenizer = train("other")
    entry = by_name(toktui.compare(data="new", parallel="parallel"))["other"]
    rest = [sum(len(tokenizer.encode(x)) for x in texts["ell"][at:]) for at in (300, 450)]
    assert rest[0] >= entry.languages["ell"] > rest[1]
    train("whole", "parallel")
    with pytest.raises(ToktuiError, match="trained on the parallel text"):
        toktui.compare(data="new", parallel="parallel")
    rows = toktui.evaluate("whole", against=[], parallel="parallel").languages
    assert [row.seen_by for row in rows] == [("whole",)] * 2


def test_a_tokenizer_that_turns_a_language_into_unk_does_not_win_by_it():
    tokenizers = pytest.importorskip("tokenizers")
    write_parallel(10)
    words = ["[UNK]", *sorted(set(" ".join(documents(LATIN, 200, 1)).split()))]
    model = tokenizers.models.WordPiece(
        {word: at for at, word in enumerate(words)}, unk_token="[UNK]"
    )
    wordpiece = tokenizers.Tokenizer(model)
    wordpiece.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    wordpiece.save("wordpiece.json")
    train("a")
    board = toktui.compare(["wordpiece.json", "a"], data="new", each_file=True, parallel="parallel")
    last = board.ranking[-1]
    assert last.tokens == {"new/greek.jsonl": None, "new/latin.jsonl": 60 * 30}
    assert (last.languages, last.gini) == ({"ell": None, "eng": 10 * 30}, None)
    evaluation = toktui.evaluate("wordpiece.json", against=[], parallel="parallel")
    assert evaluation.health["wordpiece.json"].language_gini is None


def entry(name, size, rate, bigram):
    return Entry(
        tokenizer=name, run=None, vocab_size=size, tokens={"text": round(1000 * rate)},
        tokens_per_byte=rate, behind_interval=(0, 0), bigram_bpb=bigram, languages={}, runs_in=(),
        findings=(), differs_by={}, lossy=(), training_text="known",
    )  # fmt: skip


@pytest.mark.parametrize(("size", "disagrees"), [(1000, True), (1003, True), (2000, False)])
def test_bigram_bits_speak_up_only_at_one_size(size, disagrees):
    text = ComparedText(name="text", weight=1, bytes=1000, documents=5, dropped=0)
    board = Leaderboard(
        ranking=(entry("a", 1000, 0.2, 2.3), entry("b", size, 0.25, 2.2)), texts=(text,)
    )
    assert board.verdict[0] == "a is best, with 20% fewer tokens than b."
    assert any("favour b over a" in sentence for sentence in board.verdict) == disagrees


def test_the_verdict_has_three_sentences_at_most():
    texts = tuple(
        ComparedText(name=name, weight=0.5, bytes=1000, documents=5, dropped=0) for name in "xy"
    )
    first = replace(entry("a", 1000, 0.2, 2.3), tokens={"x": 200, "y": 200})
    second = replace(entry("b", 1000, 0.25, 2.2), tokens={"x": 400, "y": 100}, runs_in=("hf",))
    assert Leaderboard(ranking=(first, second), texts=texts).verdict == [
        "a is best, with 20% fewer tokens than b.",
        "It is weakest on y, where b needs 50% fewer tokens.",
        "The runner-up, b, also runs in hf, and bigram bits disagree: at 1,000 ids they favour b "
        "over a.",
    ]
    lossy = Leaderboard(ranking=(replace(first, lossy=("x",)), second), texts=texts)
    assert lossy.verdict[0].endswith("than b, though a does not decode to the same text.")


@pytest.mark.parametrize(("tamil", "is_fairer"), [(800, False), (500, True)])
def test_a_tokenizer_is_not_called_fairer_because_its_languages_are_dearer(tamil, is_fairer):
    text = ComparedText(name="text", weight=1, bytes=1000, documents=5, dropped=0)
    first = replace(entry("a", 1000, 0.2, 2), languages={"eng": 100, "hin": 200, "tam": 800})
    second = replace(entry("b", 1000, 0.3, 3), languages={"eng": 100, "hin": 500, "tam": tamil})
    assert second.gini < first.gini
    verdict = Leaderboard(ranking=(first, second), texts=(text,)).verdict
    assert ("The runner-up, b, is fairer to languages." in verdict) == is_fairer


def test_each_file_is_a_text_in_compare_and_in_eval():
    train("a")
    Path("new/empty.txt").touch()
    names = ["new/greek.jsonl", "new/latin.jsonl"]
    board = toktui.compare("a", data=["new", "greek.jsonl"], each_file=True, mix="4,1")
    weights = {text.name: text.weight for text in board.texts}
    assert weights == dict.fromkeys(names, 0.4) | {"greek.jsonl": 0.2}
    rows = toktui.evaluate("a", against=[], data="new", each_file=True).rows
    assert [row.name for row in rows if row.kind == "data"] == names


def test_ten_tokenizers_fit_one_screen_and_the_reports_have_everything(cli, monkeypatch):
    write_parallel(10)
    for at in range(10):
        source = "greek.jsonl" if at % 2 else "latin.jsonl"
        train(f"a-long-name-of-a-run-{at}", source, vocab_size=300 + 30 * (at // 2))
    monkeypatch.setenv("COLUMNS", "80")
    words = ("compare", "--data", "new", "--each-file", "--parallel", "parallel")
    lines = cli(*words).stdout.splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert len({line.split()[0] for line in lines[3:13]}) == 10
    assert re.search("Gini +Runs in +Differs by", lines[2])

    ranking = json.loads(cli(*words, "--json").stdout.splitlines()[-1])["ranking"]
    rows = list(csv.DictReader(io.StringIO(cli(*words, "--format", "csv").stdout)))
    assert [row["tokenizer"] for row in rows] == [each["tokenizer"] for each in ranking]
    assert int(rows[3]["languages:ell"]) == ranking[3]["languages"]["ell"]
    assert "## Cost by language" in cli(*words, "--format", "markdown").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mix": "1,2"}, "there are none"),
        ({"each_file": True}, "there are none"),
        ({"data": "new", "mix": "1,2"}, "2 weights for 1 text"),
        ({"data": "new", "mix": "0"}, "above 0"),
        ({"data": "new", "parallel": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    train("a")
    with pytest.raises(ToktuiError, match=message):
        toktui.compare(**options)


def test_evals_headline_leads_with_the_held_out_text():
    train("mine", holdout="30%")
    train("theirs", "greek.jsonl")
    evaluation = toktui.evaluate("mine", against=["theirs"], data="new/greek.jsonl")
    [held_out] = [row for row in evaluation.rows if row.kind == "held-out"]
    saving = 100 - 100 * held_out.tokens["mine"] / held_out.tokens["theirs"]
    assert re.fullmatch(
        rf"mine: {saving:.0f}% fewer tokens than theirs on your held-out text\. "
        r"\d+% more tokens than theirs on new/greek.jsonl\. .* on the five built-in samples\.",
        evaluation.headlines()[0],
    )


@pytest.mark.parametrize("is_base_gone", [False, True])
def test_an_extensions_headline_is_against_its_base(home, is_base_gone):
    base = train("base")
    toktui.train("greek.jsonl", extend="base", add=100, holdout="30%", name="wider")
    if is_base_gone:
        (home / "runs" / "base").rename(home / "elsewhere")
    evaluation = toktui.evaluate("wider", against=[])
    [row] = [row for row in evaluation.rows if row.kind == "held-out"]
    saving = 100 - 100 * row.tokens["wider"] / len(base.encode(row.text))
    assert evaluation.headlines()[0].startswith(
        f"wider: {saving:.0f}% fewer tokens than its base, base, on your held-out text. "
        "In the samples, English "
    )
    assert "and code is unchanged." in evaluation.headlines()[0]


def test_an_extensions_headline_names_the_korean_sample_if_that_changes():
    train("base")
    Path("korean.txt").write_text("그는 한국에서 학교에 다니고 있다. " * 50, encoding="utf-8")
    toktui.train("korean.txt", extend="base", add=20, name="wider")
    [headline] = toktui.evaluate("wider", against=[]).headlines()
    assert re.search(r"In the samples, Korean takes [\d.]+% fewer tokens, English is un", headline)
