import re
import shutil
import time
from email.utils import formatdate
from random import Random

import pytest

from support.downloads import (
    FINEWEB,
    FIRST,
    LARGE,
    contents,
    download_job,
    files_of,
    interrupt,
    offsets,
    texts,
    until,
)
from support.hub import PAGE, Server, shard
from support.sweeps import sweep
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.hub.download import ranges


def test_shards_arrive_in_parallel_with_progress_for_each(hub):
    shards = hub.add_shards("fineweb-edu", 4, LARGE)
    hub.faults.update({name: ["stall"] for name in shards})
    job = download_job("fineweb-edu", 4, workers=3).start()
    until(lambda: sum(file.done > 0 for file in files_of(job)) == 3)
    progress = job.context.progress
    assert [file.state for file in files_of(job)] == ["fetching"] * 3 + ["waiting"]
    assert progress.total == sum(map(len, shards.values()))
    assert progress.rate > 0
    assert progress.seconds_left > 0
    assert contents(FINEWEB.folder) == {}
    hub.resume.set()
    assert job.result().received == progress.total
    assert contents(FINEWEB.folder) == shards
    assert not list(FINEWEB.folder.glob("*.partial"))


def test_without_a_number_it_fetches_a_few_and_says_so(hub):
    hub.add_shards("fineweb-edu", 12, 5)
    job = download_job("fineweb-edu")
    assert len(job.run().files) == 8
    assert "first 8 of 1,823 shards" in texts(job)


def test_climbmix_brings_its_validation_shard(hub, tmp_path):
    hub.add_shards("climbmix", 3)
    download_job("climbmix", 1, to=tmp_path).run()
    assert sorted(contents(tmp_path)) == [FIRST, "shard_06542.parquet"]


def test_a_good_file_is_skipped_and_a_damaged_one_fetched_again(hub):
    shards = hub.add_shards("fineweb-edu", 3)
    download_job("fineweb-edu", 3).run()
    (FINEWEB.folder / FIRST).write_bytes(shards[FIRST].replace(b" ", b"_", 1))
    (FINEWEB.folder / "shard_00001.parquet").write_bytes(b"PAR1")
    job = download_job("fineweb-edu", 3)
    assert [file.state for file in job.run().files] == ["done", "done", "present"]
    assert len(hub.transfers("shard_00002.parquet")) == 1
    assert "SHA-256" in texts(job)
    assert "has 4 bytes" in texts(job)
    assert contents(FINEWEB.folder) == shards


def test_a_body_cut_short_is_resumed_for_as_long_as_it_advances(hub):
    shards = hub.add_shards("fineweb-edu", 1)
    hub.faults[FIRST] = ["cut"] * 8
    assert download_job("fineweb-edu", 1).run().received == len(shards[FIRST])
    assert offsets(hub) == sorted(set(offsets(hub)))
    assert len(offsets(hub)) == 9
    assert contents(FINEWEB.folder) == shards


def test_a_cancelled_download_is_resumed_by_the_next(hub):
    shards = hub.add_shards("fineweb-edu", 1, LARGE)
    interrupt(hub)
    assert contents(FINEWEB.folder) == {}
    result = download_job("fineweb-edu", 1).run()
    assert result.received == len(shards[FIRST]) - offsets(hub)[1] < len(shards[FIRST])
    assert contents(FINEWEB.folder) == shards


def test_bytes_of_an_older_version_are_not_resumed(hub):
    hub.gives_hashes = False
    hub.add_shards("fineweb-edu", 1, LARGE)
    interrupt(hub)
    newer = hub.add(FINEWEB.repo, FIRST, shard("newer", LARGE))
    download_job("fineweb-edu", 1).run()
    assert offsets(hub) == [0, 0]
    assert contents(FINEWEB.folder) == {FIRST: newer}
    assert not list(FINEWEB.folder.glob(".*"))


def test_a_part_that_an_earlier_release_left_beside_the_file_is_resumed(hub):
    shards = hub.add_shards("fineweb-edu", 1, LARGE)
    interrupt(hub)
    (part,) = FINEWEB.folder.rglob(".*.part")
    (FINEWEB.folder / part.name).write_bytes(shards[FIRST][:1000])
    shutil.rmtree(part.parent)
    download_job("fineweb-edu", 1).run()
    assert offsets(hub) == [0, 1000]
    assert contents(FINEWEB.folder) == shards
    assert not list(FINEWEB.folder.glob(".*"))


def test_a_partial_file_that_was_damaged_on_disk_starts_over(hub):
    shards = hub.add_shards("fineweb-edu", 1, LARGE)
    interrupt(hub)
    (part,) = FINEWEB.folder.rglob(".*.part")
    part.write_bytes(b"x" * 1000)
    download_job("fineweb-edu", 1).run()
    assert offsets(hub) == [0, 1000, 0]
    assert contents(FINEWEB.folder) == shards


@pytest.mark.parametrize("seed", sweep(range(12), quick=3))
def test_any_few_passing_faults_end_in_the_right_file(hub, seed):
    shards = hub.add_shards("fineweb-edu", 1)
    faults = Random(seed).sample(["cut", "no-range", "html", "corrupt", 429, 500, 503], 3)
    hub.faults[FIRST] = ["cut", *faults]
    download_job("fineweb-edu", 1).run()
    assert contents(FINEWEB.folder) == shards


@pytest.mark.parametrize("fault", ["no-range", 416])
def test_a_server_that_will_not_resume_is_read_from_the_start(hub, fault):
    shards = hub.add_shards("fineweb-edu", 1)
    hub.gives_hashes = False
    hub.faults[FIRST] = ["cut", fault]
    size = len(shards[FIRST])
    assert download_job("fineweb-edu", 1).run().received == size + size // 2
    assert contents(FINEWEB.folder) == shards


@pytest.mark.parametrize(
    ("fault", "gives_hashes", "message", "attempts"),
    [
        ("html", True, "a web page", 5),
        ("disguised-html", False, "does not open as Parquet", 2),
        ("corrupt", True, "SHA-256", 2),
        (503, True, "HTTP 503", 5),
        (401, True, "HF_TOKEN", 1),
        (403, True, "HF_TOKEN", 1),
        (404, True, "HTTP 404", 1),
        ((402, {"X-Error-Message": "Egress limit reached"}), True, "bytes.*Egress limit", 1),
        ((400, {"X-Error-Message": "Try Xet"}), True, "HTTP 400: Try Xet", 1),
        ((429, {"Retry-After": 86400}), True, "asks to wait 24 h", 1),
    ],
)
def test_no_bad_file_gets_its_name(hub, fault, gives_hashes, message, attempts):
    hub.add_shards("fineweb-edu", 2)
    hub.gives_hashes = gives_hashes
    hub.faults[FIRST] = [fault] * 20
    job = download_job("fineweb-edu", 2, workers=1)
    with pytest.raises(ToktuiError, match=message) as failure:
        job.run()
    assert FIRST in str(failure.value)
    assert len(hub.transfers()) == attempts
    assert [file.state for file in files_of(job)] == ["failed", "waiting"]
    assert contents(FINEWEB.folder) == {}


@pytest.mark.parametrize(
    "headers",
    [
        lambda: {"Retry-After": "120"},
        lambda: {"Retry-After": formatdate(time.time() + 120, usegmt=True)},
        lambda: {"RateLimit": '"resolvers";r=0;t=120'},
    ],
)
def test_it_waits_as_long_as_the_server_asks(hub, headers):
    hub.add_shards("fineweb-edu", 1)
    hub.faults[FIRST] = [(429, headers())]
    job, waits = download_job("fineweb-edu", 1), []
    job.context.sleep = waits.append
    job.run()
    assert waits == [pytest.approx(120, abs=30)]
    assert re.search(r"Waiting until about \d\d:\d\d.*HF_TOKEN", texts(job))


def test_lookups_are_retried_but_not_when_refused(hub):
    hub.add_shards("fineweb-edu", 1)
    hub.lookup_faults = [429, 503]
    download_job("fineweb-edu", 1).run()
    hub.lookup_faults = [403, 403]
    with pytest.raises(ToktuiError, match="private, gated or misspelled"):
        download_job("fineweb-edu", 1).run()
    assert hub.lookup_faults == [403]


def test_the_token_reaches_the_hub_and_not_the_storage_host(hub, monkeypatch):
    shards = hub.add_shards("fineweb-edu", 1)
    hub.token = "hf_made_up"
    with pytest.raises(ToktuiError, match="HF_TOKEN"):
        download_job("fineweb-edu", 1).run()
    monkeypatch.setenv("HF_TOKEN", hub.token)
    hub.faults[FIRST] = ["cut"]
    download_job("fineweb-edu", 1).run()
    assert contents(FINEWEB.folder) == shards
    assert ["authorization" in request.headers for request in hub.transfers()] == [False, False]


@pytest.mark.parametrize("name", ["tinystories", "hf:owner/name/*"])
def test_a_sign_in_page_in_the_hubs_place_yields_no_file(hub, monkeypatch, tmp_path, name):
    portal = Server(lambda handler: handler.reply(200, PAGE, {"Content-Type": "text/html"}))
    monkeypatch.setenv("HF_ENDPOINT", portal.url)
    with pytest.raises(ToktuiError, match="HF_ENDPOINT"):
        download_job(name, to=tmp_path).run()
    portal.close()
    assert contents(tmp_path) == {}


def test_a_hub_that_is_down_is_explained(hub):
    hub.front.close()
    with pytest.raises(ToktuiError, match=r"refused.*Check the network"):
        download_job("fineweb-edu", 1).run()
    assert not FINEWEB.folder.exists()


def test_a_second_download_waits_for_the_first(hub):
    shards = hub.add_shards("fineweb-edu", 1)
    hub.faults[FIRST] = ["stall"]
    first = download_job("fineweb-edu", 1).start()
    until(hub.transfers)
    second = download_job("fineweb-edu", 1).start()
    until(lambda: second.phase == "waiting")
    hub.resume.set()
    assert [job.result().files[0].state for job in (first, second)] == ["done", "present"]
    assert contents(FINEWEB.folder) == shards


def test_free_disk_is_checked_before_any_transfer(hub, monkeypatch, tmp_path):
    hub.add_shards("fineweb-edu", 2)
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(ToktuiError, match="has 1 kB free"):
        download_job("fineweb-edu", 2).run()
    assert hub.transfers() == []


def test_a_glob_is_matched_across_pages_of_the_listing(hub, tmp_path):
    wanted = {f"ko/part {n}.jsonl": b'{"text": "%d"}\n' % n for n in range(7)}
    wanted["ko/empty.jsonl"] = b""
    for name, content in {**wanted, "ko/notes.md": b"notes", "en/a.jsonl": b"{}"}.items():
        hub.add("owner/name", name, content)
    download_job("hf:owner/name/ko/*.jsonl", to=tmp_path).run()
    assert contents(tmp_path) == wanted
    with pytest.raises(ToktuiError, match=r"No file .* such as ko/part"):
        download_job("hf:owner/name/*.parquet").run()
    with pytest.raises(ToktuiError, match="no owner/other"):
        download_job("hf:owner/other/*").run()


def test_shards_are_listed_rather_than_asked_for_one_by_one(hub):
    hub.add_shards("fineweb-edu", 12, 5)
    download_job("fineweb-edu", 5).run()
    lookups = [request for request in hub.front.log if "/resolve/" not in request.path]
    assert (len(lookups), len(hub.front.log)) == (2, 2 + 5)  # a page has three files here


def test_a_huge_file_comes_in_ranges(hub, monkeypatch):
    shards = hub.add_shards("fineweb-edu", 1)
    hub.largest_answer = 30_000
    monkeypatch.setattr(ranges, "LARGEST_WHOLE_FILE", 30_000)
    monkeypatch.setattr(ranges, "RANGE_BYTES", 20_000)
    hub.faults[FIRST] = [None, "cut"]
    assert download_job("fineweb-edu", 1).run().received == len(shards[FIRST])
    assert offsets(hub)[:4] == [0, 20_000, 30_000, 50_000]
    assert contents(FINEWEB.folder) == shards


@pytest.mark.parametrize("own", [b"my own notes", b"my README"])
def test_in_the_users_folder_only_what_was_downloaded_is_replaced(hub, tmp_path, own):
    published = hub.add("owner/name", "README.md", b"published")
    (readme := tmp_path / "README.md").write_bytes(own)
    with pytest.raises(ToktuiError, match=r"README\.md already exists.*Move it away"):
        download_job("hf:owner/name/*.md", to=tmp_path).run()
    assert readme.read_bytes() == own
    readme.unlink()
    for _ in range(2):
        download_job("hf:owner/name/*.md", to=tmp_path).run()
        assert readme.read_bytes() == published
        readme.write_bytes(b"damaged")


def test_a_listed_path_cannot_leave_the_folder(hub, tmp_path):
    for name in ("a.txt", "../b.txt", "x/../../c.txt", "x\\..\\..\\d.txt", "C:/e.txt"):
        hub.add("owner/name", name, b"text")
    download_job("hf:owner/name/*.txt", to=tmp_path / "inside").run()
    assert list(contents(tmp_path)) == ["inside/a.txt"]


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        (("fineweb",), "dataset"),
        (("sample",), "dataset"),
        (("climbmix", 0), "shards"),
        (("climbmix", 1, 0), "workers"),
    ],
)
def test_bad_options_are_refused_at_once(arguments, field):
    with pytest.raises(UsageError) as failure:
        download_job(*arguments)
    assert failure.value.field == field
