import os

import pytest

from toktui.engine.base.errors import UsageError
from toktui.engine.hub import datasets
from toktui.engine.hub.datasets import DATASETS
from toktui.engine.recipe.reading import Limits

FINEWEB, CLIMBMIX, STORIES = (DATASETS[n] for n in ("fineweb-edu", "climbmix", "tinystories"))


def put(folder, *names):
    paths = [folder / (datasets.shard_name(n) if isinstance(n, int) else n) for n in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"data")
    return tuple(paths)


@pytest.fixture
def default_nanochat_base(monkeypatch, tmp_path):
    monkeypatch.delenv("NANOCHAT_BASE_DIR")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    return tmp_path / ".cache" / "nanochat"


def test_only_nanochats_datasets_go_to_its_folder_when_that_is_set(home, nanochat_base):
    assert FINEWEB.folder == nanochat_base / "base_data"
    assert CLIMBMIX.folder == nanochat_base / "base_data_climbmix"
    assert STORIES.folder == home / "datasets" / "tinystories"
    assert not home.exists()


def test_nanochats_default_folder_is_used_only_if_it_has_shards(home, default_nanochat_base):
    assert FINEWEB.folder == home / "datasets" / "fineweb-edu"
    put(default_nanochat_base / "base_data", 0)
    assert FINEWEB.folder == default_nanochat_base / "base_data"


def test_the_last_of_two_or_more_shards_is_held_out():
    first = put(FINEWEB.folder, 0)
    put(FINEWEB.folder, "shard_00009.parquet.tmp", ".shard_00008.parquet.abc.part")
    assert FINEWEB.on_disk() == datasets.OnDisk(first, ())
    second, third = put(FINEWEB.folder, 1, 2)
    assert FINEWEB.on_disk() == datasets.OnDisk((*first, second), (third,))


def test_climbmix_holds_out_its_fixed_shard_and_no_other():
    training = put(CLIMBMIX.folder, 0, 1)
    assert CLIMBMIX.on_disk() == datasets.OnDisk(training, ())
    held_out = put(CLIMBMIX.folder, 6542)
    assert CLIMBMIX.on_disk() == datasets.OnDisk(training, held_out)


def test_all_the_stories_win_over_a_prefix():
    prefix = put(STORIES.folder, datasets.STORIES_PREFIX)
    assert STORIES.on_disk().training == prefix
    whole = put(STORIES.folder, datasets.STORIES_TRAINING)
    assert STORIES.on_disk().training == whole


@pytest.mark.parametrize(
    ("glob", "names"),
    [
        ("*.txt", ["a.txt", "ko/b.txt"]),
        ("**/*.txt", ["a.txt", "ko/b.txt"]),
        ("ko/*", ["ko/b.txt", "ko/c.json"]),
        ("ko", ["ko/b.txt", "ko/c.json"]),
        ("a.txt", ["a.txt"]),
    ],
)
def test_a_glob_takes_its_files_and_no_hidden_ones(glob, names):
    dataset = datasets.find(f"hf:owner/name/{glob}")
    put(dataset.folder, "a.txt", "ko/b.txt", "ko/c.json", "ko/.d.txt.123.part")
    assert dataset.on_disk().training == tuple(dataset.folder / name for name in names)


@pytest.mark.parametrize("name", ["hf:", "hf:owner/name", "hf:../x/*", "hf:a/../*", "hf:a/b/"])
def test_a_malformed_hub_name_is_explained(name):
    with pytest.raises(UsageError, match="hf:OWNER/NAME/GLOB"):
        datasets.find(name)


def test_the_default_dataset_is_the_one_fetched_last():
    assert datasets.downloaded() is None
    (shard,) = put(FINEWEB.folder, 0)
    os.utime(shard, (1, 1))
    assert datasets.downloaded() == FINEWEB
    put(STORIES.folder, datasets.STORIES_PREFIX)
    assert datasets.downloaded() == STORIES


def test_the_tightest_limit_decides_the_need():
    assert STORIES.bytes_to_read(Limits()) is None
    assert STORIES.bytes_to_read(Limits(doc_cap=10)) is None
    assert 100e6 <= STORIES.bytes_to_read(Limits(max_docs=100_000, sample_mb=512)) <= 120e6
    assert STORIES.bytes_to_read(Limits(max_chars=10**6, doc_cap=100)) > 10**7
