"""The same request gives what it gave in the release."""

import json
from pathlib import Path

import pytest

from support import release

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("name", release.RECIPES)
def test_a_recipe_gives_the_same_merges_and_ids(name):
    """A stored recipe has the minimum frequency of its day: its preset's, or else 1."""
    options = release.RECIPES[name]
    if options.get("preset", "none") == "none":
        options = {"min_frequency": 1, **options}
    assert release.summary(release.train(options)) == release.expected("recipes")[name]


@pytest.mark.parametrize("name", release.ENCODINGS)
def test_an_encoding_gives_the_same_file(cli, name):
    cli("encode", "plain", "corpus/a.txt", "--out", name, *release.ENCODINGS[name])
    assert Path(name).read_bytes() == Path("encoded", name).read_bytes()
    ours, released = (
        json.loads(Path(folder, f"{name}.json").read_bytes()) for folder in (".", "encoded")
    )
    del released["format_version"]
    assert {key: ours[key] for key in released} == released
