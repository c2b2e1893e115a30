"""A command that toktui prints, run in bash, repeats the recipe."""

import json
import random
import shutil
import subprocess
import sys

import pytest

from support.training import documents, write
from toktui.engine.base.errors import UsageError
from toktui.engine.base.shell import quote
from toktui.engine.recipe import kinds
from toktui.engine.recipe.keywords import command_line, make_recipe
from toktui.engine.recipe.options import options_of
from toktui.engine.recipe.recipe import Recipe

pytestmark = pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("bash"), reason="needs bash"
)

AWKWARD = [*"\n\t\r\x1b\\'\"$`!*~#;&| -=%é가\u202e\u00a0", "\\n", "$(id)", "--json", "a"]

# The real parser and recipe, without the training.
PARSE = """
import json, sys
from toktui.cli import parsing
from toktui.cli.commands import train

def record(recipe, *_, **__):
    print(json.dumps(recipe.record()))
    raise KeyboardInterrupt

train.TrainRequest = record
for line in sys.stdin.buffer.read().decode().split("\\0\\0\\0")[:-1]:
    try:
        parsing.invoke(train.train, [word[1:] for word in line.split("\\0")[1:]])
    except KeyboardInterrupt:
        pass
"""


def bash(script, **keywords):
    return subprocess.run(["bash"], input=script.encode(), capture_output=True, **keywords)


def random_recipe(rng):
    def text():
        return "".join(rng.choices(AWKWARD, k=rng.randint(1, 4)))

    sources = ["x" + text() for _ in range(rng.randint(1, 3))]
    draw = {
        kinds.SWITCH: lambda: True,
        kinds.COUNT: lambda: rng.randint(0, 70_000),
        kinds.MEGABYTES: lambda: rng.choice([0, rng.random() * 10 ** rng.randint(-7, 9)]),
        kinds.FRACTION: lambda: rng.choice([rng.random(), rng.randint(1, 999) / 1000]),
        kinds.SHARES: lambda: [rng.random() for _ in sources],
        kinds.TEXTS: lambda: [text(), text()],
        kinds.NAMES: lambda: [text(), text()],
    }
    options = {}
    for option in rng.sample(list(options_of(Recipe).values()), 5):
        value = rng.choice(option.choices) if option.choices else draw.get(option.kind, text)()
        options[option.name] = value
    try:
        return make_recipe(sources, **options)
    except UsageError:
        return random_recipe(rng)


def test_every_recipe_comes_back_from_its_command():
    rng = random.Random(0)
    recipes = [random_recipe(rng) for _ in range(120)]
    lines = [command_line(recipe) for recipe in recipes]
    assert all(line.replace("\u00a0", " ").isprintable() for line in lines)
    script = "toktui() { printf '+%s\\0' \"$@\"; printf '\\0\\0'; }\n" + "\n".join(lines)
    parsed = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", PARSE],
        input=bash(script, check=True).stdout,
        capture_output=True,
        check=True,
    )
    assert [Recipe.from_record(json.loads(line)) for line in parsed.stdout.splitlines()] == recipes


def test_a_run_is_repeated_by_its_command(cli, tmp_path):
    write(tmp_path / "my 'text'.txt", documents(30))
    first = cli("train", "my 'text'.txt", "-v", 400, "--text-separator", "\n\n", "--json").result
    assert r"$'\n\n'" in first["command"]
    assert first["command"] in cli("inspect").stdout
    define = f'toktui() {{ {quote(sys.executable)} -m toktui "$@" --json; }}\n'
    again = json.loads(bash(define + first["command"], check=True).stdout.splitlines()[-1])
    assert (again["recipe"], again["documents"]) == (first["recipe"], first["documents"])


def test_a_flag_given_twice_says_which_counts(cli, tmp_path):
    write(tmp_path / "a.txt", documents(30))
    finished = cli("train", "a.txt", "-v", 400, "-v", 300, "--json")
    assert finished.result["vocab_size"] == 300
    assert finished.warnings == ["--vocab-size was given 2 times. Only the last counts: 300."]
