from pathlib import Path

from support.app import open_app
from support.hub import sentences
from toktui.engine.recipe.keywords import make_recipe


async def test_the_sweep_is_drawn_and_a_size_goes_to_train():
    Path("big.txt").write_text(
        "<|endoftext|>".join(sentences("tune", 15_000, 60)), encoding="utf-8"
    )
    async with open_app(size=(140, 40)) as user:
        user.session.recipe = make_recipe("big.txt", vocab_size=900)
        await user.press("2", "enter")
        await user.see("★ suggested")
        await user.settle()
        for title in (
            "text trained on →",
            "vocabulary size →",
            "↑ bytes/token",
            "↑ time",
            "limit ",
        ):
            assert title in user.text
        tuning = user.page.tuning
        await user.press("home", "right", "home", "enter")
        await user.see("What will happen")
        smallest = tuning.samples[0], tuning.vocabulary_sizes[0].vocab_size
        assert user.page.form.order.recipe == tuning.recipe_for(*smallest)
        assert user.session.recipe.vocab_size < 900


async def test_a_short_terminal_shows_two_plots_at_a_time(corpus):
    async with open_app() as user:
        user.session.recipe = make_recipe(corpus, vocab_size=600)
        await user.press("2", "enter")
        await user.see("★ suggested")
        assert "RAM to train" in user.text
        await user.press("p")
        await user.see("Time to train")
        assert "RAM to train" not in user.text


async def test_a_failed_sweep_says_why():
    async with open_app() as user:
        user.session.choose_sources(("absent.txt",))
        await user.press("2", "enter")
        await user.see("✗")
        assert "enter start" in user.text


async def test_a_mixture_has_a_curve_for_each_source_and_a_warning_its_remedy(corpus):
    Path("hindi.txt").write_text(
        "किताबें पढ़ना बच्चों को अच्छा लगता है।<|endoftext|>" * 2000, encoding="utf-8"
    )
    async with open_app() as user:
        user.session.recipe = make_recipe([corpus, "hindi.txt"], vocab_size=400, mix="1,1")
        await user.press("2", "enter")
        await user.see("f fix")
        assert "━ words  ━ hindi" in user.text
        assert user.page.plots.memory.chart.limit is None  # it would flatten the curve
        await user.press("f")
        await user.until(lambda: user.page.tuning.recipe.pattern == "multilingual")
        await user.settle()
        assert "f fix" not in user.text
