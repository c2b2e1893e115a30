from pathlib import Path

from support.app import open_app
from support.hub import sentences
from toktui.engine.recipe.keywords import OPTIONS, make_recipe, make_resources
from toktui.engine.recipe.pruning import make_pruning_recipe
from toktui.engine.runs.folders import find_run, list_runs
from toktui.engine.workflows.prune import PruneRequest
from toktui.engine.workflows.train import TrainRequest


async def test_the_form_is_checked_as_it_is_typed(corpus):
    async with open_app() as user:
        user.session.choose_sources((corpus,))
        await user.press("3")
        await user.fill("vocab_size", "10")
        await user.see("Vocabulary 10 has no room")
        await user.press("escape", "enter")
        await user.until(lambda: user.app.focused.id == "vocab_size")
        assert list_runs() == []
        await user.press("end", "backspace", "backspace", *"600")
        await user.fill("name", "mine")
        await user.press("enter")
        await user.see("mine has 600 tokens")
    assert find_run("mine").vocab_size == 600


async def test_a_preset_sets_what_is_not_typed_and_rare_options_unfold():
    async with open_app(size=(140, 40)) as user:
        await user.press("3")
        assert "Document cap" not in user.text
        await user.press("down", "enter", "down", "enter", "plus")
        await user.fill("max_docs", "")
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
    request = TrainRequest(make_recipe(corpus, **options), out=Path("here"), exports=["tiktoken"])
    async with open_app(request) as user:
        await user.see("here has 400 tokens")
        assert user.page.form.order.recipe == request.recipe
    assert user.app.training.result().exports[0].path.is_file()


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
    request = TrainRequest(make_recipe(endless))
    async with open_app(request) as user:
        await user.until(lambda: user.app.training.context.progress.done)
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
        assert "“Vocabulary”." in user.text and warning.endswith("--vocab-size.")


async def test_every_option_of_the_engine_has_a_row_that_arrows_reach():
    async with open_app() as user:
        await user.press("3", "plus", "down")
        reached = set()
        while (name := user.app.focused.id) != "name":
            reached.add(name)
            user.page.action_next_row()
        assert reached - {None} == set(OPTIONS)


async def test_a_group_unfolds_by_itself_and_never_hides_what_is_set(corpus):
    async with open_app() as user:
        user.session.recipe = make_recipe(corpus, reserve=7, token=["\t\t", "a b"])
        await user.press("3")
        await user.see("Reserve")
        assert "\\t\\t 'a b'" in user.text
        assert "Chat template" not in user.text
        await user.click_text("Special tokens")
        await user.see("Chat template")
        user.page.query_one("#chat_template").focus()
        await user.press("enter", "down", "enter")
        await user.until(lambda: user.session.recipe.chat_template == "chatml")
    assert user.session.recipe.token == ("\t\t", "a b")


async def test_a_pattern_of_ones_own_is_typed(corpus):
    async with open_app() as user:
        await user.press("3", "down", "down", "down", "enter", "end", "enter")
        await user.see("regex:EXPR")
        user.app.focused.value = r"regex:\S+|\s"
        await user.press("end", "+", "enter")
        await user.until(lambda: user.session.recipe.pattern == r"regex:\S+|\s+")


async def test_a_warning_is_remedied_with_one_key():
    Path("hi.txt").write_text("किताबें पढ़ना बच्चों को अच्छा लगता है। " * 50, encoding="utf-8")
    TrainRequest(make_recipe("hi.txt", vocab_size=275), name="cut").job().run()
    async with open_app() as user:
        await user.see("run cut")
        await user.press("3", "v")
        await user.see("Train again with Pattern multilingual")
        await user.press("f")
        await user.see("hi-275 has 275 tokens")
        assert user.session.run.recipe.pattern == "multilingual"
        assert not user.session.run.warnings


async def test_a_runs_recipe_is_edited_only_on_request(train):
    train("mine", max_token_bytes=9)
    async with open_app(size=(140, 40)) as user:
        await user.see("run mine")
        draft = user.session.recipe
        await user.press("3", "v")
        await user.see("mine has 500 tokens")
        await user.press("n")
        assert user.page.form.order.recipe == draft
        await user.press("v", "e")
        await user.see("Max token bytes")
        assert user.session.recipe == make_recipe("words.txt", vocab_size=500, max_token_bytes=9)


async def test_a_merge_shows_as_text_beside_its_halves():
    Path("ko.txt").write_text("다 " * 99, encoding="utf-8")
    async with open_app(TrainRequest(make_recipe("ko.txt", vocab_size=267))) as user:
        await user.see(" 257  ")
        assert "다" in next(row for row in user.lines if "\\x" in row and " 257  " in row)


async def test_a_pruned_run_is_not_shown_as_trained(train, corpus):
    train("base")
    PruneRequest("base", make_pruning_recipe(corpus, vocab_size=400), name="small").job().run()
    async with open_app(size=(140, 40)) as user:
        await user.see("run small")
        await user.press("3", "v")
        await user.see("small has 400 tokens, pruned in")
        await user.see("100 of the 500 ids of base")
        assert "$ toktui prune base words.txt" in user.text
        assert "Frequency of each merge" not in user.text
        assert "Vocabulary" not in user.text


async def test_shares_are_typed_before_any_training(corpus):
    Path("tiny.txt").write_text(
        Path(corpus).read_text(encoding="utf-8")[: Path(corpus).stat().st_size // 99],
        encoding="utf-8",
    )
    async with open_app() as user:
        user.session.recipe = make_recipe([corpus, "tiny.txt"])
        await user.press("3", "m")
        await user.see("≈×1.00")
        await user.press("7", "0", "enter")
        await user.see("Mix has 1 share for 2 sources")
        await user.press(",", "3", "0")
        await user.see("≈×30")
        await user.press("enter")
        await user.see("--mix 70,30")
    assert list_runs() == []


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
        await user.see("space replays")
        await user.press("home")
        assert f"{run.frequencies[0]:,}" in next(row for row in user.lines if " 256  " in row)
        await user.press("o")
        await user.see("older")
        await user.press("enter")
        await user.see("━ newer  ╍ older")


async def test_changing_shares_retrains_without_reading_again(corpus):
    other = Path("other.txt")
    other.write_text("<|endoftext|>".join(sentences("other", 400, 60)).upper(), encoding="utf-8")
    async with open_app() as user:
        user.session.recipe = make_recipe([corpus, other], vocab_size=600, mix="50,50")
        await user.press("3", "enter")
        await user.see("trained in")
        expected = TrainRequest(
            make_recipe([corpus, other], vocab_size=600, mix="70,30"), save=False
        ).job()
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
