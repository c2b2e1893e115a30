import signal
import sys
import time

import pytest

FIRST = "shard_00000.parquet"


def test_it_fetches_then_keeps_and_says_what_comes_next(cli, loopback_hub, nanochat_base):
    shards = loopback_hub.add_shards("climbmix", 2)
    result = cli("download", "climbmix", "-n", "2", "-w", "2", "--json").result
    assert result["folder"] == str(nanochat_base / "base_data_climbmix")
    assert {file["name"]: file["bytes"] for file in result["files"]} == {
        name: len(content) for name, content in shards.items()
    }
    assert result["held_out"] == ["shard_06542.parquet"]
    again = cli("download", "climbmix", "-n", "2").stdout
    assert "3 files already there" in again
    assert "toktui train climbmix" in again


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("how", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_it_resumes_after_being_stopped(cli, loopback_hub, tmp_path, how, status):
    shards = loopback_hub.add_shards("fineweb-edu", 1, 4000)
    loopback_hub.faults[FIRST] = ["stall"]
    command = ("download", "fineweb-edu", "-n", "1", "--to", "data")
    with cli.start(*command) as process:
        while not any(part.stat().st_size for part in tmp_path.glob("data/.*.partial/.*.part")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(getattr(signal, how))
        assert process.wait(20) == status
    assert not (tmp_path / "data" / FIRST).exists()
    assert 0 < cli(*command, "--json").result["received"] < len(shards[FIRST])
    assert (tmp_path / "data" / FIRST).read_bytes() == shards[FIRST]


def test_train_fetches_only_the_stories_that_it_needs(cli, loopback_hub, home):
    stories = loopback_hub.add_stories(4000)
    cli("train", "tinystories", "--headless", "--max-docs", "500", "--vocab-size", "400")
    prefix = home / "datasets" / "tinystories" / "TinyStories-train.prefix.txt"
    assert prefix.stat().st_size < len(stories) / 2
    rows = cli("eval", "--against", "latest", "--json").result["rows"]
    assert [row["name"] for row in rows[5:]] == ["tinystories-train", "tinystories-val"]


def test_failures_have_their_exit_status(cli, loopback_hub):
    assert "fineweb-edu, climbmix" in cli("download", "fineweb", code=2).stderr
    assert "HTTP 404" in cli("download", "tinystories", code=1).stderr
    assert "offline" in cli("download", "tinystories", "--offline", code=1).stderr
