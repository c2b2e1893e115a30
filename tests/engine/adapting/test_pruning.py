"""Pruning: what stays, what it costs, and the run that it makes."""

import json
import random
import shlex
from collections import Counter
from pathlib import Path

import pytest
import tiktoken

import toktui
from support.exports import TEXTS, export, random_texts, trained, with_tokens
from support.models import byte_fallback_tokenizer, prune, write_model, write_tokenizer
from support.training import HANGUL, documents, train, write
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.memory import resident
from toktui.engine.pruning.leaves import TokenGraph
from toktui.engine.recipe.pruning import make_pruning_recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.folders import list_runs
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_vocabulary
from toktui.engine.runs.run_file import load_run
from toktui.engine.workflows.prune import PruneRequest


def pruned_on(base, *sources, **options):
    base = base if isinstance(base, str) else Loaded(base, "base")
    return PruneRequest(base, make_pruning_recipe(sources, **options)).job().result()


def length(vocabulary, texts):
    return sum(map(len, vocabulary.encoder.encode_batch(texts)))


def naive_pruning(vocabulary, texts, size):
    """The tokens left, by the method's plain statement."""
    halves = dict(vocabulary.merges)
    uses = Counter(rank for text in texts for rank in vocabulary.encoder.encode(text))
    for _ in range(vocabulary.size - size):
        leaves = halves.keys() - {half for pair in halves.values() for half in pair}
        leaf = min(leaves, key=lambda rank: (uses[rank], -rank))
        for half in halves.pop(leaf):
            uses[half] += uses[leaf]
    return (*vocabulary.tokens[:256], *(vocabulary.tokens[rank] for rank in halves))


@pytest.mark.parametrize("seed", range(4))
def test_the_least_used_leaf_goes_first_and_the_rest_stay_reachable(tmp_path, seed):
    base, size = trained(), random.Random(seed).randrange(265, 1200)
    texts = [*random_texts(200, seed), *documents(2, seed=seed)]
    small = pruned_on(base, write(tmp_path / "a.jsonl", texts), vocab_size=size).vocabulary
    assert small.tokens == naive_pruning(base, texts, size)
    assert list(small.specials.values()) == list(range(size - 9, size))
    assert list(small.encoder.merges().keys() ^ range(256, size - 9)) == []
    oracle = tiktoken.Encoding(
        "test", pat_str=small.pattern, mergeable_ranks=small.ranks, special_tokens={}
    )
    for text in TEXTS:
        assert small.encoder.encode(text) == oracle.encode(text)


def test_the_cost_is_measured_on_the_held_out_shard(tmp_path):
    base = train(write(tmp_path / "all.txt", documents()), vocab_size=3000).vocabulary
    held_out = documents()[100:]
    write(tmp_path / "text" / "shard_00000.parquet", documents()[:100])
    write(tmp_path / "text" / "shard_00001.parquet", held_out)
    pruned = pruned_on(base, tmp_path / "text", vocab_size=1000)
    before, after = length(base, held_out), length(pruned.vocabulary, held_out)
    assert (pruned.tokens_before, pruned.tokens_after, pruned.held_out) == (before, after, True)
    assert pruned.cost == pytest.approx(after / before - 1)
    assert not pruned.run.warnings

    curve = dict(pruned.curve)
    assert (min(curve), curve[1000], curve[3000]) == (265, pruned.cost, 0)
    measured = pruned_on(base, tmp_path / "text", vocab_size=2000).cost
    assert curve[2000] == pytest.approx(measured, rel=0.2)


@pytest.mark.baselines
def test_cl100k_loses_far_less_on_code_than_by_dropping_its_last_merges(tmp_path):
    files = sorted(Path(json.__file__).parents[1].glob("*.py"))
    code = [file.read_text(encoding="utf-8") for file in files]
    held_out = write(tmp_path / "held_out.jsonl", code[::10])
    source = write(tmp_path / "code.jsonl", [text for n, text in enumerate(code) if n % 10])
    pruned = pruned_on("gpt4", source, vocab_size=32_000, validation=held_out)
    assert (pruned.removed, pruned.parameters_saved) == (68_277, None)
    dropping = load_vocabulary("gpt4").renumbered({rank: rank for rank in range(32_000)})
    assert pruned.cost < (length(dropping, code[::10]) / pruned.tokens_before - 1) / 2


def test_without_held_out_text_it_says_so(tmp_path):
    source = write(tmp_path / "a.txt", documents())
    pruned = pruned_on(trained(), source, vocab_size=300)
    assert (pruned.held_out, pruned.tokens_after) == (False, length(pruned.vocabulary, documents()))
    assert "--holdout" in pruned.run.warnings[0]
    assert pruned_on(trained(), source, vocab_size=300, holdout="20%").held_out


def test_a_mixture_decides_whose_tokens_stay(tmp_path):
    latin, korean = documents(), documents(20, letters=HANGUL)
    sources = write(tmp_path / "a.txt", latin), write(tmp_path / "b.txt", korean)
    base = train(*sources, vocab_size=3000, mix="1,1").vocabulary
    by_size = pruned_on(base, *sources, vocab_size=700).vocabulary
    mixed = pruned_on(base, *sources, vocab_size=700, mix="5,95").vocabulary
    assert length(mixed, korean) < 0.9 * length(by_size, korean)
    assert length(mixed, latin) > length(by_size, latin)


def test_a_word_that_no_merge_makes_stays_while_it_is_used(tmp_path):
    base = with_tokens(b"ab", b" xyz", b" abq", b"never", b"cd")
    source = write(tmp_path / "a.txt", ["cd abq abq abq xyz"])
    assert pruned_on(base, source, vocab_size=258).vocabulary.tokens[256:] == (b"ab", b" abq")


def test_unused_ids_go_first(tmp_path):
    base = with_tokens(b"ab", b"cd", specials={"<end>": 262})
    small = pruned_on(base, write(tmp_path / "a.txt", ["x"]), vocab_size=259).vocabulary
    assert (small.tokens[256:], small.specials) == ((b"ab", b"cd"), {"<end>": 258})


def test_characters_go_only_where_bytes_can_stand_in(tmp_path):
    write_tokenizer(tmp_path / "base", byte_fallback_tokenizer)
    base = load_vocabulary(tmp_path / "base")
    least = TokenGraph.of(base, base.named.values()).smallest_size()
    small = prune(tmp_path / "base", tmp_path, least).vocabulary
    assert ("é".encode() in base.ranks, "é".encode() in small.ranks) == (True, False)
    assert small.encoder.decode(small.encoder.encode("café 한")) == " café 한".encode()

    source = write(tmp_path / "a.txt", documents())
    letters = train(source, alphabet="chars", vocab_size=300).vocabulary
    small = pruned_on(letters, write(tmp_path / "b.txt", ["tea"]), vocab_size=60).vocabulary
    assert small.encoder.decode(small.encoder.encode(documents()[0])).decode() == documents()[0]


def test_what_the_model_names_and_its_template_writes_is_kept(tmp_path):
    folder = write_model(tmp_path / "base", generation={"eos_token_id": [999, 990]})
    base, pruned = load_vocabulary(folder), prune(folder, tmp_path, 320)
    assert {base.tokens[990], b"assistant", b"user"} <= pruned.vocabulary.ranks.keys()
    assert pruned.vocabulary.named == {"<think>": 317, "<s>": 318, "</s>": 319}
    assert pruned.parameters_saved == 680 * 16 * 2


@pytest.mark.parametrize(("size", "remedy"), [(264, "at least 265"), (1200, "--extend")])
def test_an_impossible_size_is_refused_before_reading(size, remedy):
    with pytest.raises(UsageError, match=remedy):
        pruned_on(trained(), "no such file", vocab_size=size)


def test_the_base_is_never_written_over(tmp_path):
    source = write(tmp_path / "a.txt", documents(20))
    train(source, vocab_size=500, outputs={"name": "big"})
    with pytest.raises(ToktuiError, match="both an input and an output"):
        toktui.prune("big", source, vocab_size=300, name="big", force=True)


@pytest.mark.filterwarnings("ignore:There is no held-out text")
def test_python_takes_a_tokenizer_in_memory_and_only_the_options_of_pruning(tmp_path):
    source = write(tmp_path / "a.txt", documents(20))
    big = toktui.train(source, vocab_size=500, save=False)
    small = toktui.prune(big, [source], vocab_size=300, save=False)
    assert (len(small), small.run.pruning.removed, list_runs()) == (300, 200, [])
    assert "Cost by size" in small.run.pruning._repr_html_()
    with pytest.raises(UsageError, match="no option 'special'"):
        toktui.prune(big, source, vocab_size=300, special="<x>")


def test_a_pruned_run_is_an_ordinary_run_with_its_own_command(cli, tmp_path):
    write(tmp_path / "a.txt", documents(40))
    write(tmp_path / "b c.txt", documents(5, seed=1))
    train(tmp_path / "a.txt", vocab_size=900, outputs={"name": "big"})
    arguments = ("latest", "a.txt", "-v", "400", "--validation", "b c.txt", "--doc-cap", "500")
    result = cli("prune", *arguments, "--name", "small", "--json").result
    assert [result[key] for key in ("base", "removed", "merges")] == ["big", 500, 0]
    assert load_run(tmp_path / result["path"]).pruning.cost == result["cost"] > 0
    assert cli("runs", "--json").result["runs"][0]["command"] == result["command"]
    assert "500 of the 900 ids of big" in cli("inspect", "small").stdout

    again = cli(*shlex.split(result["command"])[1:], "--out", "again")
    assert "more tokens on held-out text" in again.stdout
    assert load_vocabulary(tmp_path / "again") == load_vocabulary("small")


def test_pruning_stops_at_its_memory_limit(tmp_path):
    """The counts of this text fit in the limit, so only the watchdog can stop it."""
    recipe = make_pruning_recipe(write(tmp_path / "a.txt", documents(5)), vocab_size=400)
    base, ballast = Loaded(trained(), "base"), []
    job = PruneRequest(base, recipe, Resources(max_memory=resident() + 100_000_000)).job()
    enter = job.context.enter

    def fill_memory_while_pruning(phase):
        enter(phase)
        if phase == "pruning":
            ballast.append(b"x" * 150_000_000)
            job.context.sleep(10)

    job.context.enter = fill_memory_while_pruning
    with pytest.raises(ToktuiError, match=r"reached .* of memory, and the limit is"):
        job.result()
    assert ballast
    assert not list_runs()


def test_a_rank_file_is_pruned_under_the_pattern_that_is_given(tmp_path):
    ranks = str(export(trained("gpt2"), "tiktoken", tmp_path).path)
    source = write(tmp_path / "a.txt", documents(5))
    with pytest.raises(ToktuiError, match="stores no split pattern"):
        pruned_on(ranks, source, vocab_size=400)
    pruned = pruned_on(ranks, source, vocab_size=400, pattern="gpt2")
    assert pruned.vocabulary.pattern_name == "gpt2"
    assert pruned.run.command_words()[-4:] == ["--vocab-size", "400", "--pattern", "gpt2"]


def test_counts_give_what_their_text_gives(cli, tmp_path):
    source = write(tmp_path / "a.txt", documents(40))
    cli("count", source, "--out", "a.counts")
    from_counts = pruned_on(trained(), tmp_path / "a.counts", vocab_size=400)
    from_text = pruned_on(trained(), source, vocab_size=400)
    assert (from_counts.vocabulary, from_counts.cost) == (from_text.vocabulary, from_text.cost)
    with pytest.raises(ToktuiError, match="again with --pattern gpt2"):
        pruned_on(trained("gpt2"), tmp_path / "a.counts", vocab_size=400)


@pytest.mark.parametrize("damage", [{"size": "9"}, {"size": 10**12}, {"dropped_ids": [1]}])
def test_a_damaged_lineage_is_named(tmp_path, damage):
    file = prune(Loaded(trained(), "base"), tmp_path).run.path / "toktui.json"
    stored = json.loads(file.read_bytes())
    file.write_text(
        json.dumps({**stored, "lineage": {**stored["lineage"], **damage}}), encoding="utf-8"
    )
    with pytest.raises(ToktuiError, match="lineage"):
        load_vocabulary(file)
