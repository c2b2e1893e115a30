"""Describes in sentences what a training will do, for the Train screen to show before it starts."""

from textual.content import Content

from toktui.engine.base.units import format_bytes, format_count, plural
from toktui.engine.recipe.recipe import Recipe
from toktui.tui.text import line, muted, next_step, short_path
from toktui.tui.widgets.recipe_form import Order


def describe_plan(order: Order | None, last_outcome: Content, *, has_counts: bool) -> Content:
    parts = [last_outcome] if last_outcome else []
    if order is None:
        return Content("\n\n").join([*parts, muted("Correct the marked field to go on.")])
    recipe = order.recipe
    steps = {"Read": _reading(recipe), "Count": _counting(recipe), "Merge": _merging(recipe)}
    if has_counts:
        steps = {"Reuse": "the word counts in memory, without reading.", "Merge": steps["Merge"]}
    parts += [line(name, "bold") + " " + muted(text) for name, text in steps.items()]
    shares = [("m", "Choose the shares")] if len(recipe.sources) > 1 else []
    others = ("1", "Choose other data"), ("2", "Tune the sizes")
    parts.append(next_step(("enter", "Train"), *shares, *others))
    return Content("\n\n").join(parts)


def _reading(recipe: Recipe) -> str:
    names = [short_path(source) for source in recipe.sources]
    if recipe.mix:
        names = [f"{name} ({share:.0%})" for name, share in zip(names, recipe.shares, strict=True)]
    limits = [
        format_bytes(recipe.max_bytes) if recipe.sample_mb else "",
        f"{format_count(recipe.max_chars)} characters" if recipe.max_chars else "",
        plural(recipe.max_docs, "document") if recipe.max_docs else "",
    ]
    extent = " or ".join(filter(None, limits))
    text = f"up to {extent} of " if extent else "all of "
    cap = f", each document cropped to {recipe.doc_cap:,} characters" if recipe.doc_cap else ""
    held_out = f", but for {recipe.holdout * 100:g}% to measure on" if recipe.holdout else ""
    return f"{text}{', '.join(names)}{held_out}{cap}."


def _counting(recipe: Recipe) -> str:
    is_the_bases = recipe.pattern is None and recipe.base
    splitter = recipe.base if is_the_bases else f"the pattern {recipe.pattern or 'nanochat'}"
    text = f"its words, as {splitter} cuts them"
    if recipe.join_marks:
        text += " but with their combining marks"
    if recipe.normalize:
        text += f" after {recipe.normalize.upper()}"
    if recipe.forbid:
        text += ", leaving out the forbidden ones"
    return f"{text}."


def _merging(recipe: Recipe) -> str:
    start = f"{recipe.extend}'s tokens" if recipe.extend else recipe.alphabet
    start = f"{recipe.like}'s added tokens and alphabet" if recipe.like else start
    start = "characters" if start == "chars" else start
    text = f"the most frequent pairs, from {start} up to {recipe.vocab_size:,} tokens"
    if recipe.add:
        text = f"the most frequent pairs, to add {plural(recipe.add, 'token')} to {recipe.extend}"
    if specials := len(recipe.named_specials) + recipe.reserve:
        text += f", {specials:,} of them special"
    if recipe.temperature:
        text += f", with shares at temperature {recipe.temperature:g}"
    if recipe.balance:
        text += f", in rounds that balance the languages of {short_path(recipe.balance)}"
    if recipe.superword_from:
        text += f", across spaces from {recipe.superword_from:,} on"
    return f"{text}."
