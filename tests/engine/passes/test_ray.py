"""On a real cluster, everything comes out as on one machine."""

import gzip
import os
import socket
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from support import ray_nodes
from support.encoding import encode_job
from support.training import documents, learned, train, write
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.counting.saving import CountRequest, save_counts
from toktui.engine.encoding import count_tokens
from toktui.engine.passes.cluster import Cluster
from toktui.engine.recipe.keywords import make_recipe, make_resources
from toktui.engine.workflows.train import TrainRequest

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module", autouse=True)
def own_ray_folder():
    """Not under pytest's folder, which is too deep for the path of a socket."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", os.urandom(32).hex())
        yield


@pytest.fixture(scope="module")
def nodes(own_ray_folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8", "bufsize": 1}
    with subprocess.Popen([sys.executable, "-P", ray_nodes.__file__], **pipes) as process:
        process.address = process.stdout.readline().strip()
        assert process.address.startswith("127.0.0.1:")
        yield process


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """Large enough that counts and ids stay on the nodes that made them, and die with them."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.txt", "b.jsonl", "c.parquet"]):
        write(Path("text", name), documents(2500, seed=seed, lexicon=400_000))
    Path("text/d.txt.gz").write_bytes(gzip.compress(b"packed \xff words"))
    return "text"


def after_results(monkeypatch, number, action):
    """Act once the driver has had so many results."""
    get, seen = Cluster.get, []

    def counting_get(self, ref):
        value = get(self, ref)
        seen.append(None)
        if len(seen) == number:
            action()
        return value

    monkeypatch.setattr(Cluster, "get", counting_get)
    return seen


def kill_a_node(nodes):
    nodes.stdin.write("\n")
    assert nodes.stdout.readline() == "replaced\n"


def count_job(corpus, out, ray=None, **options):
    recipe, resources = make_recipe(corpus, **options), make_resources(ray=ray)
    request = CountRequest(recipe=recipe, resources=resources, out=Path(out))
    return resources.job(partial(save_counts, request))


def count(corpus, out, ray=None, **options):
    job = count_job(corpus, out, ray, **options)
    job.result()
    return Path(out).read_bytes(), job.notices


def test_counts_are_the_same_when_a_node_is_killed_halfway(nodes, corpus, monkeypatch):
    seen = after_results(monkeypatch, 2, lambda: kill_a_node(nodes))
    assert count(corpus, "ray.counts", nodes.address) == count(corpus, "here.counts")
    assert len(seen) >= 6


@pytest.mark.parametrize("name", ["t.npy", "t.ds"])
def test_shards_are_the_same_when_a_node_is_killed_halfway(nodes, corpus, monkeypatch, name):
    vocabulary = train(corpus, vocab_size=1000).vocabulary
    monkeypatch.setattr("toktui.engine.encoding.ray_encode._TASK_BYTES", 400_000)
    monkeypatch.setattr("toktui.engine.encoding.saving.PART_BYTES_A_THREAD", 1_000_000)
    seen = after_results(monkeypatch, 5, lambda: kill_a_node(nodes))
    outputs = []
    for folder, ray in [("ray", nodes.address), ("here", None)]:
        encode_job(
            vocabulary, corpus, Path(folder, name), shard_tokens=500_000, threads=2, ray=ray
        ).result()
        outputs.append({path.name: path.read_bytes() for path in Path(folder).iterdir()})
    assert outputs[0] == outputs[1]
    assert len(outputs[0]) > 3 and len(seen) >= 10


def test_tokens_are_counted_the_same(nodes, corpus):
    vocabulary = train(corpus, vocab_size=1000).vocabulary
    there, here = (
        encode_job(vocabulary, corpus, None, count_tokens, ray=ray) for ray in (nodes.address, None)
    )
    assert (there.result(), there.notices) == (here.result(), here.notices)


def test_training_learns_the_same_merges(nodes, corpus, monkeypatch):
    monkeypatch.setattr(
        "toktui.engine.counting.ray_count._LARGEST_TASK_BYTES", 400_000
    )  # two rounds
    seen = after_results(monkeypatch, 0, None)
    options = {"vocab_size": 2000, "doc_cap": 300, "superword_from": 1500}
    there = (
        TrainRequest(make_recipe(corpus, **options), make_resources(ray=nodes.address))
        .job()
        .result()
    )
    here = train(corpus, **options)
    assert (learned(there), there.run.sources) == (learned(here), here.run.sources)
    assert len(seen) > 12


def test_a_workers_error_is_the_users_error(nodes, corpus):
    with pytest.raises(ToktuiError, match=r"^text.d\.txt\.gz, byte 7 once unpacked"):
        count(corpus, "a.counts", nodes.address, on_error="fail")


def test_cancelling_leaves_nothing(nodes, corpus, monkeypatch):
    job = count_job(corpus, "out/a.counts", nodes.address)
    progress = []
    after_results(monkeypatch, 2, lambda: (progress.append(job.context.progress), job.cancel()))
    with pytest.raises(Cancelled):
        job.result()
    assert 0 < progress[0].done < progress[0].total
    assert not Path("out").exists()


def test_local_starts_a_cluster_of_its_own(cli, corpus, tmp_path, monkeypatch):
    for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN"):
        monkeypatch.delenv(name)
    (home := tmp_path / "home").mkdir()
    common = "train", corpus, "--headless", "-v", 500
    cli(*common, "--encode", "ray.npy", "--ray", "local", "--threads", 2, env={"HOME": home})
    cli(*common, "--encode", "here.npy")
    assert Path("ray.npy").read_bytes() == Path("here.npy").read_bytes()
    assert not list(home.iterdir())
    # That process is the one that would ask the clouds' metadata addresses.
    logs = [path.name for path in Path(os.environ["RAY_TMPDIR"]).glob("ray/session_2*/logs/*")]
    assert "raylet.out" in logs and "dashboard.log" not in logs


def test_an_address_where_nothing_listens(corpus):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ToktuiError, match=r"Cannot reach Ray at 127\.0\.0\.1"):
            count(corpus, "a.counts", f"127.0.0.1:{unused.getsockname()[1]}")


def test_a_cluster_of_another_release_says_which_to_install(corpus, monkeypatch):
    """Joining is replaced by the check that Ray makes when it joins, so the words are Ray's."""
    from ray._private.utils import check_version_info

    cluster = {"ray_version": "2.40.0", "python_version": "3.12.1"}
    monkeypatch.setattr("ray.init", lambda *_, **__: check_version_info(cluster, "this node"))
    with pytest.raises(ToktuiError, match=r"runs Ray 2\.40\.0 on Python 3\.12\.1") as refusal:
        count(corpus, "a.counts", "auto")
    assert refusal.value.remedy.endswith("pip install ray==2.40.0")


@pytest.mark.parametrize("address", ["local", "auto"])
def test_local_refuses_a_release_of_ray_that_was_not_tested(corpus, monkeypatch, address):
    monkeypatch.setenv("RAY_ADDRESS", "local")  # Ray takes this in place of auto
    monkeypatch.setattr("ray.__version__", "2.62.0")
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    with pytest.raises(ToktuiError, match=r"cannot keep Ray 2\.62\.0 to this machine"):
        count(corpus, "a.counts", address)


def test_held_out_ids_are_the_same(nodes, corpus):
    vocabulary, outputs = train(corpus, vocab_size=1000).vocabulary, []
    for out, ray in [("ray.bin", nodes.address), ("here.bin", None)]:
        options = {"holdout": 0.1, "index": "megatron"}
        encoded = encode_job(vocabulary, corpus, Path(out), ray=ray, **options).result()
        paths = [*encoded.all_paths()[1:], *encoded.held_out.all_paths()[1:]]
        outputs.append([path.read_bytes() for path in paths])
    assert outputs[0] == outputs[1] and all(outputs[0])
