"""`toktui count`, and its files as sources of `train`."""

import os
import signal
import sys
from pathlib import Path

import pytest

from support.training import documents, learned, train, write
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.outputs import Output
from toktui.engine.counting.counts_file import open_local
from toktui.engine.counting.saving import CountRequest, save_counts
from toktui.engine.recipe.keywords import make_recipe, make_resources
from toktui.rustbpe import _core

FIXTURE = Path(__file__).parents[1] / "fixtures" / "v1.counts"

# Saves after every small part, and is killed as it begins the fourth.
KILLED_MIDWAY = """
import os, signal, sys
from toktui.cli import main
from toktui.engine.counting import checkpoints, saving
from toktui.engine.passes.reading import Pass

checkpoints.FIRST_AFTER_SECONDS = checkpoints.WORK_PER_SAVING = 0
saving.PART_BYTES_A_THREAD = 20_000
advance, calls = Pass.advance, []

def advance_or_die(*arguments):
    calls.append(None)
    if len(calls) == 4:
        os.kill(os.getpid(), signal.SIGKILL)
    return advance(*arguments)

Pass.advance = advance_or_die
main()
"""


@pytest.fixture(autouse=True)
def text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text").mkdir()
    Path("text/0.txt").write_bytes(b"a bad \xff byte")
    for seed, name in enumerate(["a.txt", "b.jsonl", "c.parquet"]):
        write(Path("text", name), documents(seed=seed))


def count(source, out, part=(1, 1), resume=False, ray=None, **options):
    recipe, resources = make_recipe(source, **options), make_resources(ray=ray)
    request = CountRequest(
        recipe=recipe, resources=resources, out=Path(out), part=part, resume=resume
    )
    save_counts(request, Context())
    return out


def names_in(folder):
    return [path.name for path in Path(folder).iterdir()]


def merges(*sources, **options):
    return learned(train(*sources, vocab_size=800, **options))


def test_count_then_train(cli):
    counted = cli("count", "text", "--out", "all.counts", "--pattern", "gpt2", "--json").result
    assert (counted["documents"], counted["repaired"], counted["pattern"]) == (601, 1, "gpt2")
    cli("train", "all.counts", "--headless", "-v", 800, "--out", "a")
    cli("train", "text", "--headless", "-v", 800, "--out", "b", "--pattern", "gpt2")
    assert Path("a/toktui.json").read_bytes() == Path("b/toktui.json").read_bytes()
    assert "already exists" in cli("count", "text", "--out", "all.counts", code=1).stderr


@pytest.mark.parametrize("options", [{}, {"doc_cap": 100}])
@pytest.mark.parametrize("parts", [1, 5])
def test_parts_give_the_merges_of_the_text(parts, options):
    for number in range(1, parts + 1):
        count("text", f"parts/{number}.counts", (number, parts), **options)
    trained = train("parts", vocab_size=800)
    assert learned(trained) == merges("text", **options)
    assert (trained.run.sources[0].documents, trained.run.warnings) == (601, ())
    assert merges(count("parts", "sum.counts")) == learned(trained)


def test_counts_with_text_and_under_mix():
    saved = count("text/a.txt", "a.counts")
    for options in ({}, {"mix": "1,3"}, {"alphabet": "chars"}):
        assert merges(saved, "text/b.jsonl", **options) == merges(
            "text/a.txt", "text/b.jsonl", **options
        )


def test_a_missing_part_draws_a_warning():
    files = [count("text", f"{number}.counts", (number, 3)) for number in (1, 3)]
    (warning,) = train(*files, vocab_size=300).run.warnings
    assert "Part 2/3 of text is missing" in warning


def test_files_that_do_not_belong_together_are_named():
    count("text", "a.counts", (1, 2))
    for other, message in [
        (count("./text/", "b.counts", (1, 2)), "a.counts and b.counts both hold part 1/2"),
        (count("text", "c.counts", (2, 3)), "a.counts and c.counts hold overlapping"),
        (count("text", "d.counts"), "overlapping"),
        (count("text", "f.counts", (2, 2), doc_cap=9), "and f.counts .* different --doc-cap"),
        (count("text", "e.counts", (2, 2), pattern="gpt2"), r"a.counts .*e.counts \(gpt2\)"),
    ]:
        with pytest.raises(ToktuiError, match=message):
            merges("a.counts", other)
    with pytest.raises(ToktuiError, match="same counts"):
        merges("d.counts", "d.counts")
    with pytest.raises(ToktuiError, match=r"e\.counts was counted with the pattern gpt2"):
        merges("e.counts", pattern="gpt4")
    with pytest.raises(ToktuiError, match=r"--max-chars cannot apply to d\.counts"):
        merges("d.counts", max_chars=100)


def test_a_sum_is_checked_as_its_parts_would_be():
    files = [count("text", f"{number}.counts", (number, 3)) for number in (1, 2, 3)]
    count(count(files[:2], "two.counts"), "again.counts")
    (warning,) = train("again.counts", vocab_size=300).run.warnings
    assert "Part 3/3 of text is missing" in warning
    assert merges("again.counts", files[2]) == merges("text")
    with pytest.raises(ToktuiError, match=r"again\.counts and 2\.counts both hold part 2/3"):
        merges("again.counts", files[1])
    with pytest.raises(ToktuiError, match="same counts"):
        merges(count("text", "all.counts"), count("all.counts", "copy.counts"))


def test_a_sum_takes_the_pattern_of_its_parts():
    files = [count("text", f"{number}.counts", (number, 2), pattern="gpt2") for number in (1, 2)]
    assert merges(count(files, "sum.counts")) == merges("text", pattern="gpt2")
    with pytest.raises(ToktuiError, match="was counted with the pattern gpt2, not gpt4"):
        count(files, "other.counts", pattern="gpt4")


def test_the_advice_for_another_split_names_the_digits():
    count("text", "a.counts", pattern="gpt4", digits="2")
    with pytest.raises(ToktuiError, match="the pattern gpt4 --digits 2, not gpt4 --digits 1"):
        merges("a.counts", digits="1")
    assert merges("a.counts", pattern="gpt4", digits="2") == merges("a.counts")


def test_a_count_never_adds_its_own_output(cli):
    count("text", "parts/1.counts")
    for _ in range(2):
        again = cli("count", "parts", "--out", "parts/sum.counts", "--force", "--json")
        assert again.result["documents"] == 601


def test_a_count_never_replaces_what_it_reads(cli):
    parts = [count("text", f"parts/{number}.counts", (number, 2)) for number in (1, 2)]
    os.link("text/a.txt", "link.counts")
    for *sources, out in [(*parts, parts[0]), ("parts", parts[0]), ("text", "link.counts")]:
        before = Path(out).read_bytes()
        refusal = cli("count", *sources, "--out", out, "--force", code=2).stderr
        assert "both an input and an output" in refusal
        assert Path(out).read_bytes() == before


def test_counts_among_their_own_text_are_pointed_out(cli):
    count("text", "text/a.counts")
    assert "a.counts, so it counts twice" in cli("count", "text", "--out", "b.counts").stderr
    assert "counts twice" in " ".join(train("text", vocab_size=300).run.warnings)
    assert "Left out the counts" in cli("count", "text", "--out", "text/b.counts").stderr
    assert load("text/b.counts") == load("text/a.counts")


def test_counts_are_never_read_as_text():
    Path("renamed").write_bytes(FIXTURE.read_bytes())
    with pytest.raises(ToktuiError, match=r"renamed holds word counts.*ends in \.counts"):
        merges("renamed")
    with pytest.raises(UsageError, match="--validation needs text"):
        merges("text", validation=str(FIXTURE))


def test_a_tilde_in_the_output_is_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "me"))
    count("text/a.txt", "~/a.counts")
    assert names_in("me") == ["a.counts"]


def load(path):
    counter = _core.Counter(_core.Splitter(_core.PATTERNS["nanochat"]))
    open_local(Path(path)).add_to(counter, Context(), threads=1)
    return counter.words()


def test_version_1_opens_and_a_newer_one_is_refused():
    assert load(FIXTURE) == [(b" be", 2), (b" not", 1), (b" or", 1), (b" to", 1), (b"to", 1)]
    newer = FIXTURE.read_bytes().replace(b'"format_version": 1', b'"format_version": 4')
    Path("new.counts").write_bytes(newer)
    with pytest.raises(ToktuiError, match=r"new\.counts has format version 4.*Upgrade"):
        load("new.counts")


def test_any_damage_is_refused_by_name():
    good = FIXTURE.read_bytes()
    places = [*range(0, len(good), 23), *range(len(good) - 30, len(good))]
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in places]
    for damaged in [*flipped, *(good[:at] for at in places), good + b"\0"]:
        Path("bad.counts").write_bytes(damaged)
        with pytest.raises(ToktuiError, match=r"bad\.counts is damaged"):
            load("bad.counts")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--part", "0/2"], "--part cannot be '0/2'"),
        (["--part", "1/2", "--max-chars", "5"], "--part cannot go with --max-chars"),
        (["--ray", "local", "--preset", "nanochat"], "--ray cannot go with --max-chars"),
        (["--ray", "somewhere"], "--ray cannot be 'somewhere'"),
        (["--out", "a.txt"], "does not end in .counts"),
    ],
)
def test_bad_usage(cli, arguments, message):
    assert message in cli("count", "text", "--out", "a.counts", *arguments, code=2).stderr


def test_standard_input_and_limits(cli):
    text = "a b<|endoftext|>c<|endoftext|>d"
    result = cli("count", "-", "--out", "a.counts", "--max-docs", 2, "--json", stdin=text).result
    assert (result["documents"], load("a.counts")) == (2, [(b" b", 1), (b"a", 1), (b"c", 1)])
    with pytest.raises(UsageError, match="pipe cannot be divided"):
        count("-", "b.counts", (1, 2))


@pytest.fixture
def killed(cli):
    if not hasattr(signal, "SIGKILL"):
        pytest.skip("no SIGKILL here")
    arguments = "count", "text", "--out", "out/a.counts", "--threads", 2
    cli(*arguments, command=[sys.executable, "-c", KILLED_MIDWAY], code=-signal.SIGKILL)
    assert sorted(names_in("out")) == [".a.counts.partial"]
    return arguments


@pytest.mark.slow
def test_a_killed_count_resumes_to_the_same_file(cli, killed):
    assert "--resume to go on" in cli(*killed, code=1).stderr
    resumed = cli(*killed, "--resume").stderr
    assert "Resuming after" in resumed and "1 invalid UTF-8 sequence" in resumed
    assert Path("out/a.counts").read_bytes() == Path(count("text", "whole.counts")).read_bytes()
    assert names_in("out") == ["a.counts"]
    assert "already complete" in cli(*killed, "--resume").stderr


def test_resuming_notices_what_has_changed(cli, killed):
    with pytest.raises(ToktuiError, match="the pattern changed"):
        count("text", "out/a.counts", resume=True, pattern="gpt2")
    Path("text/a.txt").write_bytes(Path("text/a.txt").read_bytes()[:-1] + b"#")
    with pytest.raises(ToktuiError, match=r"the sources changed.*--force"):
        count("text", "out/a.counts", resume=True)
    cli(*killed, "--force")
    assert names_in("out") == ["a.counts"]


def test_a_second_count_leaves_the_checkpoint_of_a_running_one(cli, killed):
    checkpoint = Path("out/.a.counts.partial/checkpoint.json")
    saved = checkpoint.read_bytes()
    with Context().outputs([Output(Path("out/a.counts"), resume=True)]):
        assert "Another toktui is writing" in cli(*killed, "--force", code=1).stderr
        assert checkpoint.read_bytes() == saved


def test_a_checkpoint_keeps_one_file_of_counts_and_needs_it(cli, killed):
    (counts,) = Path("out/.a.counts.partial").glob("*.counts")
    with pytest.raises(ToktuiError, match="is an unfinished count"):
        merges(str(counts))
    counts.unlink()
    assert "lost its counts" in cli(*killed, "--resume", code=1).stderr


def test_the_checkpoint_of_an_earlier_release_is_discarded_only_by_force(cli):
    old = Path(".a.counts.checkpoint")
    old.write_bytes(b"cut off")
    assert "Unfinished work" in cli("count", "text", "--out", "a.counts", code=1).stderr
    assert "is damaged" in cli("count", "text", "--out", "a.counts", "--resume", code=1).stderr
    assert old.exists()
    cli("count", "text", "--out", "a.counts", "--force")
    assert not old.exists()


def test_the_normaliser_is_recorded_and_checked():
    Path("accents.txt").write_text("cafe\u0301 " * 20, encoding="utf-8")
    count("accents.txt", "nfc.counts", normalize="nfc")
    count("text", "plain.counts")
    assert " café".encode() in merges("nfc.counts")
    with pytest.raises(ToktuiError, match=r"plain\.counts was counted with no --normalize"):
        merges("nfc.counts", "plain.counts")
    with pytest.raises(ToktuiError, match=r"with --normalize nfc, and this needs --normalize nfkc"):
        merges("nfc.counts", normalize="nfkc")
