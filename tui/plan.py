"""A recipe in words, for the Train screen before anything has run."""

from textual.content import Content

from toktui.engine.base.units import format_bytes, format_count, plural
from toktui.engine.recipe.recipe import Recipe
from toktui.tui.text import line, muted, next_step, short_path
from toktui.tui.widgets.recipe_form import Order


def describe_plan(order: Order | None, last_outcome: Content) -> Content:
    parts = [last_outcome] if last_outcome else []
    if order is None:
        return Content("\n\n").join([*parts, muted("Correct the marked field to go on.")])
    recipe = order.recipe
    steps = {"Read": _reading(recipe), "Count": _counting(recipe), "Merge": _merging(recipe)}
    parts += [line(name, "bold") + " " + muted(text) for name, text in steps.items()]
    parts.append(next_step(("enter", "Train"), ("1", "Choose other data"), ("2", "Tune the sizes")))
    return Content("\n\n").join(parts)


def _reading(recipe: Recipe) -> str:
    names = [short_path(source) for source in recipe.sources]
    if recipe.mix:
        names = [f"{name} ({share:.0%})" for name, share in zip(names, recipe.shares, strict=True)]
    limits = [
        format_bytes(recipe.sample_bytes) if recipe.sample_mb else "",
        f"{format_count(recipe.max_chars)} characters" if recipe.max_chars else "",
        plural(recipe.max_docs, "document") if recipe.max_docs else "",
    ]
    extent = " or ".join(filter(None, limits))
    text = f"up to {extent} of " if extent else "all of "
    cap = f", each document cropped to {recipe.doc_cap:,} characters" if recipe.doc_cap else ""
    return f"{text}{', '.join(names)}{cap}."


def _counting(recipe: Recipe) -> str:
    if recipe.pattern is None and recipe.extend:
        return f"its words, as {recipe.extend} cuts them."
    return f"its words, as the pattern {recipe.pattern or 'nanochat'} cuts them."


def _merging(recipe: Recipe) -> str:
    start = f"{recipe.extend}'s tokens" if recipe.extend else recipe.alphabet
    start = "characters" if start == "chars" else start
    text = f"the most frequent pairs, from {start} up to {recipe.vocab_size:,} tokens"
    if recipe.specials:
        text += f", {len(recipe.specials)} of them special"
    if recipe.superword_from:
        text += f", across spaces from {recipe.superword_from:,} on"
    return f"{text}."
