import csv
import io
import json
import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from random import Random

import pytest

from support.sweeps import sweep
from support.training import HANGUL, SEPARATOR, documents, train, write
from toktui.engine.audit import AuditRequest
from toktui.engine.audit.reports import to_csv, to_markdown, to_record
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.jobs import Job
from toktui.engine.passes import reading
from toktui.engine.runs.loaded import Loaded
from toktui.engine.sources import Reader
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.engine.workflows import audit as auditing
from toktui.engine.workflows.train import TrainRequest
from toktui.rustbpe import _core

NAME = "ZxqJokerQz"
LOG = "XFSAILD QUUXD ZZJOB e"
NAME_ROWS = (11, 150, 290)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(reading, "Reader", partial(Reader, batch_bytes=1 << 14))


def planted():
    """A name in three documents, and a log line in every other one after the 300th."""
    texts = list(documents(600))
    for row, times in zip(NAME_ROWS, (300, 200, 100), strict=True):
        texts[row - 1] += f" {NAME}" * times
    return texts[:300] + [text for each in texts[300:] for text in (LOG, each)]


def run(*sources, **options):
    return train(*sources, **{"vocab_size": 1200, **options}, outputs={"name": "mine"})


def audit(tokenizer="mine", *data, token=(), threads=2, **flags):
    flags |= {"data": data, "token": token, "threads": threads}
    request = AuditRequest.of(tokenizer, flags)
    job = Job(partial(auditing.audit, request))
    return job.result(), " ".join(notice.text for notice in job.notices)


def bytewise(*pairs, **stages):
    plain = Vocabulary.plain(BYTE_TOKENS, _core.PATTERNS["gpt2"]).with_stages(**stages)
    return Loaded(plain.with_merges(map(tuple, pairs)), "small")


@pytest.mark.parametrize("name", ["web.jsonl", "web.parquet", "web.txt"])
def test_planted_junk_comes_first_with_its_documents(tmp_path, small_batches, name):
    run(write(tmp_path / name, planted()))
    found, _ = audit()
    first, *log = found.tokens[:4]
    assert (first.text, first.uses, first.documents) == (f" {NAME}", 600, 3)
    assert [(each.document, each.uses) for each in first.examples] == [
        (11, 300),
        (150, 200),
        (290, 100),
    ]
    assert {each.source for each in first.examples} == {str(tmp_path / name)}
    assert all(each.snippet[slice(*each.span)] == first.text for each in first.examples)
    assert {token.text for token in log} == {"XFSAILD", " QUUXD", " ZZJOB"}
    assert all(token.flags == ("concentrated",) and token.documents == 300 for token in log)
    assert [(each.document, each.copies) for each in found.culprits[:2]] == [(301, 300), (11, 1)]
    assert found.flags["concentrated"] == 4
    scaffolding = [token for token in found.tokens if token.part_of == first.id]
    assert scaffolding
    assert all(token.flags == ("unused", "scaffold") for token in scaffolding)
    assert all(NAME in token.examples[0].snippet for token in scaffolding)


def test_the_cure_removes_the_junk_and_helps_held_out_text(tmp_path):
    before = run(write(tmp_path / "web.jsonl", planted())).vocabulary
    found, _ = audit()
    assert set(found.forbid) == {NAME, *LOG.split()[:3]}
    assert "--forbid QUUXD" in found.command  # no cap removes what is in many copies
    cured = TrainRequest(found.recipe, name="cured").job().result()
    after, again, cure = cured.vocabulary, audit("cured")[0], found.suggested_cure
    assert (again.flags["concentrated"], again.wasted) == (cure.concentrated, cure.wasted)
    assert not [token for token in after.ranks if len(token) > 1 and token.lower() != token]
    held_out = " ".join(documents(700)[600:])
    assert len(after.encoder.encode(held_out)) <= len(before.encoder.encode(held_out))


def test_a_cure_that_does_not_help_is_not_suggested(tmp_path):
    """A cap does nothing against copies, and the text is too short to forbid."""
    run(write(tmp_path / "web.jsonl", [*documents(100), *["QZ"] * 200]), vocab_size=500)
    found, _ = audit()
    assert [(cure.word_cap, cure.helps) for cure in found.cures] == [(3, False), (1, False)]
    assert (found.flags["concentrated"], found.command, found.recipe) == (1, None, None)
    assert "No cure helps" in to_markdown(found)


def test_the_cost_of_a_cure_is_measured_on_held_out_text(tmp_path):
    unseen = documents(700)[600:]
    write(tmp_path / "val.jsonl", unseen)
    before = run(write(tmp_path / "web.jsonl", planted()), validation="val.jsonl").vocabulary
    found, _ = audit()
    after = TrainRequest(found.recipe, save=False).job().result().vocabulary
    old, new = (sum(len(each.encoder.encode(text)) for text in unseen) for each in (before, after))
    assert found.suggested_cure.is_held_out
    assert found.suggested_cure.cost == pytest.approx(new / old - 1)


def test_a_cure_that_costs_too_much_is_not_suggested_without_held_out_text(tmp_path, monkeypatch):
    run(write(tmp_path / "web.jsonl", planted()))
    cure = audit()[0].suggested_cure
    assert not cure.is_held_out and abs(cure.cost) < 0.01  # the junk's own cost is left out
    monkeypatch.setattr(auditing, "_MOST_COST", -0.5)
    found, _ = audit()
    assert found.cures[-1].forbid
    assert (found.command, found.forbid) == (None, ())


def test_a_language_in_one_plain_file_is_not_junk(tmp_path):
    korean = write(tmp_path / "ko.txt", ["\n".join(documents(300, letters=HANGUL))])
    run(write(tmp_path / "web.jsonl", planted()), korean)
    found, notes = audit(no_cure=True)
    concentrated = [token for token in found.tokens if "concentrated" in token.flags]
    assert concentrated[0].text == f" {NAME}"
    assert all(token.data.isascii() for token in concentrated)
    assert f"too few documents in {korean}" in notes


def test_cures_are_tried_only_where_they_can_be(tmp_path, cli, monkeypatch):
    source = write(tmp_path / "web.jsonl", planted())
    cli("count", source, "--out", "web.counts")
    run("web.counts")
    found, _ = audit("mine", source)
    assert [(cure.word_cap, cure.helps) for cure in found.cures] == [(0, True)]
    assert audit("mine", source, no_cure=True)[0].cures == ()
    monkeypatch.setattr(auditing, "_QUICK_BYTES", 1000)
    assert "more than the audit did" in audit("mine", source, max_docs=200)[1]
    (tmp_path / "web.counts").unlink()
    found, notes = audit("mine", source)
    assert found.command is None and "web.counts does not exist" in notes


def test_forbidding_spares_a_text_that_a_good_token_contains(tmp_path):
    texts = [f"{text} QUUXDS" for text in documents(100)] + [" QUUXD" * 200]
    run(write(tmp_path / "web.jsonl", texts))
    found, _ = audit(no_cure=True)
    assert (found.tokens[0].text, found.forbid) == (" QUUXD", ())


@pytest.mark.parametrize("forms", [[" jQuery"] * 6, ["JQUERY", "_jquery", "(jQuery"] * 2])
def test_forbidding_spares_a_text_that_is_ordinary_elsewhere(tmp_path, forms):
    texts = [*documents(200), " jQuery" * 900, f" {NAME}" * 800]
    for row, form in enumerate(forms):
        texts[row] += form
    run(write(tmp_path / "web.jsonl", texts), vocab_size=500)
    found, _ = audit(no_cure=True)
    assert {token.text for token in found.tokens[:2]} == {" jQuery", f" {NAME}"}
    assert found.forbid == (NAME,)


def test_sources_are_weighed_by_the_mix(tmp_path):
    small = bytewise(b"ab", b"cd")
    write(tmp_path / "large.jsonl", ["cd " * 100, *(f"{n:>200}" for n in range(100))])
    write(tmp_path / "small.jsonl", [f"ab cd 한 {n}" if n < 5 else f"cd {n}" for n in range(15)])
    plain, mixed = (audit(small, "large.jsonl", "small.jsonl", mix=mix)[0] for mix in ((), (1, 1)))
    flags = [{token.text: token.flags for token in each.tokens} for each in (plain, mixed)]
    assert flags == [{"cd": ("concentrated",), "ab": ("rare",)}, {"ab": ("concentrated",)}]
    large, little = mixed.sources
    assert large.scale * large.bytes == pytest.approx(little.scale * little.bytes)
    assert (mixed.tokens[0].uses, mixed.tokens[0].weighted_uses) == (5, 5 * little.scale)
    hangul = next(script for script in mixed.scripts if script.name == "Hangul")
    assert hangul.text_share == pytest.approx(0.5 * 15 / little.bytes)
    assert "weighed by the mix" in mixed.headline() and "weighed" not in plain.headline()
    with pytest.raises(ToktuiError, match="has 3 shares for 2 sources"):
        audit(small, "large.jsonl", "small.jsonl", mix=(1, 1, 1))


@pytest.mark.parametrize("mixture", [{"mix": (1, 3)}, {"temperature": 3}])
def test_a_run_is_audited_with_its_own_shares(tmp_path, mixture):
    write(tmp_path / "en.jsonl", documents(80))
    write(tmp_path / "ko.jsonl", documents(5, letters=HANGUL))
    trained = run("en.jsonl", "ko.jsonl", vocab_size=400, **mixture).run
    scales = [source.scale for source in audit()[0].sources]
    assert scales == pytest.approx([source.scale for source in trained.sources], rel=1e-4)


@pytest.mark.parametrize("seed", sweep(range(3), quick=1))
def test_uses_and_documents_are_a_count_over_the_ids(tmp_path, small_batches, seed):
    """Some documents span many batches, some are repeated, and one source has small files."""
    random = Random(seed)
    pool = documents(120, seed=seed, lexicon=300)
    long = [" ".join(random.choices(pool, k=random.choice([1, 1, 1, 2, 90]))) for _ in range(40)]
    long += random.choices(long, k=10)
    write(tmp_path / "long.txt", long)
    for number in range(30):
        write(tmp_path / "many" / f"{number:02}.txt", pool[2 * number : 2 * number + 2])
    vocabulary = run("long.txt", "many", vocab_size=700).vocabulary
    encoded = [[Counter(vocabulary.encoder.encode(t)) for t in each] for each in (long, pool[:60])]
    found, _ = audit(token=range(700))

    @cache
    def text_and_uses(source, document):
        text = (tmp_path / source).read_bytes().decode().split(SEPARATOR)[document - 1]
        return text, Counter(vocabulary.encoder.encode(text))

    for token in found.tokens:
        by_source = [sum(each[token.id] for each in source) for source in encoded]
        assert [token.uses_by_source.get(each.name, 0) for each in found.sources] == by_source
        assert token.uses == sum(by_source)
        assert token.documents == sum(token.id in each for source in encoded for each in source)
        for example in token.examples if token.uses else ():
            text, uses = text_and_uses(example.source, example.document)
            assert example.snippet in text
            assert example.uses == uses[token.id] * example.copies
    for threads in (1, 5):
        assert to_record(audit(token=range(700), threads=threads)[0]) == to_record(found)


def test_copies_are_found_after_other_documents_have_filled_the_sketch(tmp_path, small_batches):
    others = [f"{text} ab ab" for text in documents(15, letters="xyz")]
    filler = documents(400, letters="xyz")
    texts = others + [text for each in filler for text in ("one ab", each)]
    found, _ = audit(bytewise(b"ab"), write(tmp_path / "web.jsonl", texts))
    (token,) = found.tokens
    assert (token.flags, token.uses, token.examples[0].copies) == (("concentrated",), 430, 400)


def test_a_common_word_is_not_flagged_for_being_in_a_repeated_document(tmp_path):
    texts = [f"{number} ab" for number in range(30)] + ["ab cd"] * 2000
    found, _ = audit(bytewise(b"ab", b"cd"), write(tmp_path / "web.jsonl", texts))
    assert [token.text for token in found.tokens] == ["cd"]


def test_each_flag_on_a_vocabulary_small_enough_to_count(tmp_path):
    small = bytewise(b"ab", (256, ord("c")), b"xy", b"a ", b"\xed\x95", b"ok", b"qq")
    texts = [f"abc 한 ok {number}" for number in range(40)] + ["qq"]
    found, _ = audit(small, write(tmp_path / "web.jsonl", texts))
    assert [(token.data, token.flags) for token in found.tokens] == [
        (b"a ", ("unreachable", "unused")),
        (b"ab", ("unused", "scaffold")),
        (b"xy", ("unused",)),
        (b"qq", ("rare",)),
        (b"\xed\x95", ("partial",)),
    ]
    assert (found.wasted, found.judged, found.command) == (4, 7, None)
    example = found.tokens[-1].examples[0]
    assert example.snippet[slice(*example.span)] == "한"


def test_the_vocabulary_by_script_beside_the_text(tmp_path):
    korean = documents(20, letters=HANGUL)
    run(write(tmp_path / "en.jsonl", documents(80)), write(tmp_path / "ko.jsonl", korean))
    found, _ = audit()
    text = "".join(documents(80) + korean)
    hangul = next(script for script in found.scripts if script.name == "Hangul")
    assert hangul.text_share == 3 * sum(char in HANGUL for char in text) / len(text.encode())
    assert (hangul.source, hangul.tokens > 50) == (str(tmp_path / "ko.jsonl"), True)
    assert sum(script.tokens for script in found.scripts) == found.judged


def test_a_traced_token_has_the_words_that_make_it(tmp_path):
    small = bytewise(b"ca", b"ab", (257, ord("s")))
    write(tmp_path / "web.jsonl", ["tabs tabs tab cab"])  # "cab" merges c and a first
    found, notes = audit(small, "web.jsonl", token=["ab", "#256", "xy"])
    assert found.traced == (257, 256, *b"xy")
    assert dict(found.tokens[0].words) == {"tabs": 1, " tabs": 1, " tab": 1}
    assert "'xy' is not one token" in notes
    assert "only 1 document" in notes
    with pytest.raises(ToktuiError, match=r"No token has the id 999"):
        audit(small, "web.jsonl", token=["#999"])


def test_a_line_of_json_lines_is_named_whatever_was_skipped(tmp_path):
    (tmp_path / "web.jsonl").write_text(
        '{"text": "x"}\n{"text": null}\n\n{"text": "ab"}\n', encoding="utf-8"
    )
    (example,) = audit(bytewise(b"ab"), "web.jsonl")[0].tokens[0].examples
    assert (example.source, example.document, example.place) == ("web.jsonl", 4, "line 4")


def test_snippets_stay_text_in_every_report(tmp_path):
    text = "=ab\x1b[2J|<b>"
    found, _ = audit(bytewise(b"ab"), write(tmp_path / "web.jsonl", [text]))
    (line,) = csv.DictReader(io.StringIO(to_csv(found)))
    assert (line["snippet"], line["uses in " + str(tmp_path / "web.jsonl")]) == (
        "'=ab\\x1b[2J|<",
        "1",
    )
    assert "=ab\\\\x1b\\[2J\\|\\< |" in to_markdown(found)
    assert "\x1b" not in found._repr_html_()
    assert "```sh\nx `y`\n```" in to_markdown(replace(found, command="x `y`"))


def test_text_that_cannot_be_audited_is_named(tmp_path, cli):
    with pytest.raises(ToktuiError, match=r"small has no sources.*--data"):
        audit(bytewise())
    (tmp_path / "empty.txt").touch()
    with pytest.raises(ToktuiError, match=r"no text in empty.txt"):
        audit(bytewise(), "empty.txt")
    source = write(tmp_path / "web.jsonl", documents(5))
    cli("count", source, "--out", "web.counts")
    with pytest.raises(ToktuiError, match=r"web.counts holds word counts"):
        audit(bytewise(), "web.counts")
    run(source, vocab_size=300)
    source.unlink()
    with pytest.raises(ToktuiError, match=r"web.jsonl does not exist.*--data"):
        audit()


def test_the_result_is_json(tmp_path, cli):
    run(write(tmp_path / "web.jsonl", planted()))
    result = cli("audit", "--json").result
    found, _ = audit("latest")
    assert all(hasattr(found, key) for key in result.keys() - {"event"})
    assert all(hasattr(found.tokens[0], key) for key in result["tokens"][0])
    assert json.dumps(result["tokens"][0]["flags"]) == '["concentrated"]'
    assert result["tokens"][0]["examples"][0].keys() >= {"source", "document", "snippet"}


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs Linux's disk in memory")
def test_a_corpus_on_the_disk_in_memory_is_no_pipe():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        run = train(write(Path(folder, "web.txt"), documents(5)), vocab_size=300).run
        (source,) = audit(Loaded.from_run(run))[0].sources
    assert source.documents == 5


def test_an_extension_is_judged_by_the_tokens_that_it_adds(tmp_path):
    train(write(tmp_path / "latin.jsonl", documents()), vocab_size=900, outputs={"name": "base"})
    korean = write(tmp_path / "korean.jsonl", documents(letters=HANGUL))
    run = train(korean, extend="base", add=100).run
    found, _ = audit(str(run.path))
    assert (found.base_size, found.judged) == (900, 100)
    assert all(token.id >= 900 for token in found.suspects)
    assert found.wasted_share == found.wasted / 100
    assert f"{found.wasted} of 100 new ids" in found.headline()
