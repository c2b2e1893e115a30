"""Fetching only as much of a dataset as a training needs."""

import pytest

from support.downloads import (
    FINEWEB,
    FIRST,
    STORIES,
    contents,
    download_job,
    offsets,
    texts,
)
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.jobs import Job
from toktui.engine.hub import datasets
from toktui.engine.hub.datasets import DATASETS
from toktui.engine.hub.download import ensure
from toktui.engine.recipe.reading import Limits


def fetching(dataset, offline=False, **limits):
    return Job(lambda context: ensure(context, dataset, Limits(**limits)), offline=offline)


@pytest.mark.parametrize("name", ["fineweb-edu", "climbmix"])
def test_on_demand_it_fetches_the_shards_that_the_limits_need(hub, name):
    hub.add_shards(name, 6, 5)
    on_disk = fetching(DATASETS[name], max_chars=300_000_000).run()
    assert (len(on_disk.training), len(on_disk.held_out)) == (2, 1)


def test_the_presets_ceiling_adds_no_shards_but_warns(hub):
    hub.add_shards("fineweb-edu", 2)
    download_job("fineweb-edu", 2).run()
    requests = len(hub.front.log)
    job = fetching(FINEWEB, max_chars=2_000_000_000)
    assert job.run() == FINEWEB.on_disk()
    assert "toktui download fineweb-edu -n 11" in texts(job)
    assert [notice.level for notice in job.notices] == ["warning"]
    assert len(hub.front.log) == requests


def test_a_limit_past_the_shards_on_disk_fetches_the_rest(hub):
    hub.add_shards("fineweb-edu", 6, 5)
    download_job("fineweb-edu", 2).run()
    assert len(fetching(FINEWEB, max_chars=2_000_000_000, sample_mb=600).run().training) == 3
    assert len(hub.transfers(FIRST)) == 1


@pytest.mark.parametrize("name", ["climbmix", "hf:karpathy/climbmix-400b-shuffle/*.parquet"])
def test_an_interrupted_fetch_is_finished_and_offline_is_warned_of(hub, name):
    hub.add_shards("climbmix", 8, 5)
    dataset = datasets.find(name)
    hub.faults["shard_00003.parquet"] = [404]
    with pytest.raises(ToktuiError):
        fetching(dataset).run()
    offline = fetching(dataset, offline=True)
    assert 0 < len(offline.run().training) < 8
    assert "is unfinished" in texts(offline)
    assert len(fetching(dataset).run().training) == 8
    requests = len(hub.front.log)
    fetching(dataset).run()
    assert len(hub.front.log) == requests


def test_when_no_more_can_be_fetched_it_reads_what_is_there_and_warns(hub):
    hub.add_shards("fineweb-edu", 2, 5)
    download_job("fineweb-edu", 2).run()
    job = fetching(FINEWEB, sample_mb=600)
    assert len(job.run().files) == 2
    assert job.notices[-1].level == "warning"
    assert "only what is on disk" in job.notices[-1].text


def test_a_prefix_of_the_stories_grows_with_the_limits_and_then_into_the_whole(hub):
    stories = hub.add_stories(6000)
    sizes = []
    for count in (1000, 3000, 2000):
        (path,) = fetching(STORIES, max_docs=count).run().training
        prefix = path.read_bytes()
        assert stories.startswith(prefix)
        assert prefix.endswith(b"<|endoftext|>")
        assert count <= prefix.count(b"<|endoftext|>") < 6000
        sizes.append(len(prefix))
    download_job("tinystories").run()
    assert offsets(hub, datasets.STORIES_TRAINING) == [0, *sizes[:2]]
    assert contents(STORIES.folder).keys() == {datasets.STORIES_TRAINING, datasets.STORIES_HELD_OUT}
    assert contents(STORIES.folder)[datasets.STORIES_TRAINING] == stories


def test_on_demand_a_glob_fetches_only_the_files_needed(hub):
    for index in range(5):
        hub.add("owner/name", f"{index}.txt", b"word " * 200)
    on_disk = fetching(datasets.find("hf:owner/name/*.txt"), sample_mb=0.0015).run()
    assert [path.name for path in on_disk.training] == ["0.txt", "1.txt"]
    assert len(fetching(datasets.find("hf:owner/name/*.txt"), sample_mb=0.003).run().training) == 4


def test_offline_nothing_is_asked(hub, monkeypatch):
    with pytest.raises(ToktuiError, match=r"toktui download .hf:owner/name/\*.`"):
        fetching(datasets.find("hf:owner/name/*"), offline=True).run()
    with pytest.raises(ToktuiError, match="toktui download fineweb-edu"):
        fetching(FINEWEB, offline=True).run()
    monkeypatch.setenv("TOKTUI_OFFLINE", "1")
    with pytest.raises(ToktuiError, match="offline"):
        download_job("fineweb-edu").run()
    assert hub.front.log == []
