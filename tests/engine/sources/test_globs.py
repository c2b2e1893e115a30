"""Names in a bucket or on the hub match as they would on a disk."""

import glob
import itertools
import random
from pathlib import Path

from toktui.engine.base.globs import before_wildcards, glob_regex


def test_the_regex_agrees_with_the_disk(write):
    folders, names = ["", "a/", "b/", "a/b/"], ["a.txt", "b1.txt", "c].md", "[.md"]
    paths = [write(folder + name, "") for folder, name in itertools.product(folders, names)]
    steps = ["*", "**", "a", "?", "[ab]*", "[!a]*", "*.txt", "b[0-9].txt", "c[]].md", "[.md"]
    rng = random.Random(0)
    for _ in range(60):
        pattern = "/".join(rng.choices(steps, k=rng.randrange(1, 4)))
        found = [Path(match) for match in glob.glob(pattern, recursive=True)]  # noqa: PTH207
        files = {file for match in found for file in (match, *match.rglob("*")) if file.is_file()}
        matched = {Path(path) for path in paths if glob_regex(pattern).fullmatch(path)}
        assert matched == files, pattern


def test_a_star_may_cross_folders():
    assert glob_regex("*.parquet", star_crosses_folders=True).fullmatch("en/0.parquet")
    assert not glob_regex("*.parquet").fullmatch("en/0.parquet")


def test_the_folder_that_is_searched():
    assert before_wildcards("a/b/c[12]/*.txt") == "a/b"
    assert before_wildcards("a/b") == "a/b"
