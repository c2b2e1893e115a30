"""The scores by which `compare` ranks, and when it keeps them."""

import json
import re
import warnings
from pathlib import Path

import pytest

import toktui
from support import kneser_ney
from support.comparing import GREEK, LATIN, documents, train, write
from toktui.engine.comparing import measuring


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
    measured, make_scorer = [], measuring.Scorer

    def spy(vocabulary, stop):
        measured.append(vocabulary.size)
        return make_scorer(vocabulary, stop)

    monkeypatch.setattr(measuring, "Scorer", spy)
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
