from pathlib import Path

from support.app import open_app
from support.hub import sentences
from toktui.engine.recipe.keywords import make_recipe, make_resources
from toktui.engine.runs.folders import find_run, list_runs
from toktui.engine.workflows.train import TrainJob


async def test_the_form_is_checked_as_it_is_typed(corpus):
    async with open_app() as user:
        user.session.choose_sources((corpus,))
        await user.press("3")
        await user.fill("vocab_size", "10")
        await user.see("Vocabulary 10 has no room")
        await user.press("escape", "enter")
        await user.until(lambda: user.app.focused.id == "vocab_size")
        assert list_runs() == []
        await user.fill("vocab_size", "600")
        await user.fill("name", "mine")
        await user.press("enter")
        await user.see("mine has 600 tokens")
    assert find_run("mine").vocab_size == 600


async def test_a_preset_sets_what_is_not_typed_and_rare_options_unfold():
    async with open_app(size=(140, 40)) as user:
        await user.press("3")
        assert "Document cap" not in user.text
        await user.press("down", "enter", "down", "enter", "plus")
        await user.see("Document cap     10,000")
        await user.fill("special", "<a> '<b c>'")
        await user.fill("text_separator", "\\n")
        await user.fill("threads", "1")
        await user.until(lambda: user.session.resources.threads == 1)
    wanted = make_recipe("sample", preset="nanochat", special=["<a>", "<b c>"], text_separator="\n")
    assert user.session.recipe == wanted
    assert user.session.resources == make_resources(threads=1)


async def test_a_job_from_the_command_line_starts_and_fills_the_form(corpus):
    options = {"vocab_size": 400, "pattern": r"regex:\S+|\s+", "text_separator": "\\n"}
    job = TrainJob(make_recipe(corpus, **options), out=Path("here"), exports=["tiktoken"])
    async with open_app(job) as user:
        await user.see("here has 400 tokens")
        assert user.page.form.order.recipe == job.recipe
    assert job.result().exports[0].path.is_file()


async def test_extension_and_superwords_come_from_the_form(train, corpus):
    base = train("base", vocab_size=400)
    async with open_app() as user:
        user.session.choose_sources((corpus,))
        await user.press("3")
        await user.fill("vocab_size", "500")
        await user.fill("extend", "base")
        await user.press("enter")
        await user.see("has 500 tokens")
        tokens = base.vocabulary.tokens
        assert user.session.run.vocabulary.tokens[: len(tokens)] == tokens
        await user.press("n")
        await user.fill("extend", "")
        await user.fill("vocab_size", "1500")
        await user.fill("superword_from", "800")
        await user.press("enter")
        await user.see("has 1,500 tokens")
        assert any(b" " in token.strip() for token in user.session.run.vocabulary.tokens)


async def test_escape_cancels_and_a_failure_shows_its_message(endless):
    job = TrainJob(make_recipe(endless))
    async with open_app(job) as user:
        await user.until(lambda: job.snapshot().documents)
        await user.see("esc cancel")
        await user.press("escape")
        await user.see("Cancelled.")
        user.session.choose_sources(("[/x].txt",))
        await user.press("3", "enter")
        await user.see("✗")
        await user.see("[/x].txt")
    assert list_runs() == []


async def test_warnings_show_and_open_in_full(train):
    [warning] = train("short", vocab_size=60_000).warnings
    async with open_app() as user:
        await user.see("run short")
        await user.press("3", "v")
        await user.see(f"! {warning[:30]}")
        await user.press("w")
        await user.see("Warnings")
        assert warning.split()[-1] in user.text


async def test_arrows_reach_the_last_of_the_rare_options():
    async with open_app() as user:
        await user.press("3", "plus", *["down"] * 23)
        await user.see("Stop rather than use more")
        assert "Max memory" in user.text


async def test_a_taken_name_is_replaced_only_on_request(train, corpus):
    train("mine", vocab_size=300)
    async with open_app() as user:
        user.session.recipe = make_recipe(corpus, vocab_size=400)
        await user.press("3")
        await user.fill("name", "mine")
        for answer, size in [("n", 300), ("y", 400)]:
            await user.press("enter")
            await user.see("Replace it?")
            await user.press(answer)
            await user.settle()
            assert find_run("mine").vocab_size == size


async def test_the_finished_view_lists_merges_and_overlays_another_run(train):
    train("older", vocab_size=300)
    run = train("newer")
    async with open_app() as user:
        await user.see("run newer")
        await user.press("3", "v")
        await user.see(" 256  ")
        assert f"{run.frequencies[0]:,}" in next(row for row in user.lines if " 256  " in row)
        await user.press("o")
        await user.see("older")
        await user.press("enter")
        await user.see("━ newer  ╍ older")


async def test_changing_shares_retrains_without_reading_again(corpus):
    other = Path("other.txt")
    other.write_text("<|endoftext|>".join(sentences("other", 400, 60)).upper())
    async with open_app() as user:
        user.session.recipe = make_recipe([corpus, other], vocab_size=600, mix="50,50")
        await user.press("3", "enter")
        await user.see("trained in")
        expected = TrainJob(make_recipe([corpus, other], vocab_size=600, mix="70,30"), save=False)
        expected = expected.run().vocabulary
        Path(corpus).unlink()
        other.unlink()
        await user.press("m", *["right"] * 4)
        await user.see("Retrained in")
        await user.settle()
        assert "▲" in next(row for row in user.lines if "70%" in row)
        assert "▼" in next(row for row in user.lines if "30%" in row)
        await user.press("enter")
        await user.until(lambda: user.session.run.recipe.mix == (70, 30))
    assert find_run("latest").vocabulary == expected
