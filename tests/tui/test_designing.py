"""Recipe files and large mixtures in the app."""

from pathlib import Path

import toktui
from support.app import open_app
from support.training import HANGUL, LATIN, documents, write
from toktui.engine.recipe.keywords import make_recipe


def write_languages():
    for name, letters, size in (("eng", LATIN, 200), ("kor", HANGUL, 40)):
        lines = [" ".join(text.split()) for text in documents(250, letters=letters)]
        write(Path(f"{name}.jsonl"), lines[:size])
        write(Path(f"dev/{name}.txt"), ["\n".join(lines[200:])])
    return make_recipe(["eng.jsonl", "kor.jsonl"], vocab_size=900)


async def test_a_recipe_file_is_opened_and_repeated(corpus):
    first = toktui.train(corpus, vocab_size=400, digits=1)
    first.export("recipe", "mine.toml")
    async with open_app() as user:
        await user.press("1", "o", *"mine.toml", "enter")
        await user.see("--digits 1")
        await user.press("enter")
        await user.see("This is the same as")
        assert user.session.run.vocabulary == first.vocabulary


async def test_a_mixture_of_many_sources_shows_its_effects():
    names = [
        write(Path(f"s{seed}.txt"), documents(8, seed=seed, lexicon=200)) for seed in range(20)
    ]
    async with open_app() as user:
        user.session.recipe = make_recipe(names, vocab_size=900)
        await user.press("3", "enter")
        await user.see("trained in")
        await user.press("m", *["right"] * 4)
        await user.see("Retrained in")
        await user.settle()
        assert "▲" in next(row for row in user.lines if "s0.txt (seen)" in row)


async def test_counts_files_are_mixed_without_scores(cli):
    for seed, name in enumerate("ab"):
        text = write(Path(f"{name}.txt"), documents(8, seed=seed))
        cli("count", text, "--out", f"{name}.counts")
    async with open_app() as user:
        user.session.recipe = make_recipe(["a.counts", "b.counts"], vocab_size=400, mix="1,1")
        await user.press("3", "enter")
        await user.see("trained in")
        await user.press("m")
        await user.see("Mixture")
        await user.press("right", "enter")
        await user.see("a.counts (55%)")


async def test_a_key_balances_from_the_counts_in_memory():
    recipe = write_languages()
    expected = toktui.train(recipe.sources, vocab_size=900, balance="dev", save=False)
    async with open_app() as user:
        user.session.recipe = recipe
        await user.press("3", "enter")
        await user.see("trained in")
        Path("kor.jsonl").rename("away")
        await user.press("m", "b", *"dev", "enter")
        await user.see("Balanced: the dearest went from")
        await user.press("enter")
        await user.until(lambda: user.session.run.balance)
        assert user.session.run.vocabulary == expected.vocabulary


async def test_before_any_training_the_key_puts_the_search_in_the_form():
    async with open_app() as user:
        user.session.recipe = write_languages()
        await user.press("3", "m", "b", *"dev", "enter")
        await user.see("--balance dev")
