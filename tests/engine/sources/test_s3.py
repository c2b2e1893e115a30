"""Sources on a real S3 server, SeaweedFS, on loopback."""

import gzip
import json
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from pyarrow import fs

from support.reading import corpus_of, read
from support.training import documents, write
from toktui.engine.base.errors import ToktuiError

pytestmark = pytest.mark.s3

KEY, SECRET = "test-key", "test-secret"
SERVICES = "master", "volume", "filer", "s3"


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture(scope="module")
def server():
    with tempfile.TemporaryDirectory() as folder:
        keys = [{"accessKey": KEY, "secretKey": SECRET}]
        user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [user]}), encoding="utf-8")
        flags = [f"-{service}.port{grpc}" for service in SERVICES for grpc in ("", ".grpc")]
        ports = dict(zip(flags, free_ports(len(flags)), strict=True))
        command = [
            *("weed", "server", "-dir=.", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=20", "-volume.minFreeSpace=0"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *(f"{flag}={port}" for flag, port in ports.items()),
        ]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
            try:
                wait_until_listening(process, ports["-s3.port"])
                yield f"http://127.0.0.1:{ports['-s3.port']}"
            finally:
                process.kill()


def wait_until_listening(process, port):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail("SeaweedFS did not start")


@pytest.fixture(scope="module")
def environment(server):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_ENDPOINT_URL_S3", "AWS_PROFILE", "AWS_SESSION_TOKEN", "TOKTUI_OFFLINE"):
            patch.delenv(name, raising=False)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", server)
        patch.setenv("AWS_REGION", "us-east-1")
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        yield


@pytest.fixture(scope="module")
def upload(server, environment):
    store = fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region="us-east-1",
        endpoint_override=server,
        allow_bucket_creation=True,
    )
    store.create_dir("bucket")

    def upload(key, content):
        with store.open_output_stream(f"bucket/{key}", compression=None) as file:
            file.write(content)

    return upload


@pytest.fixture(scope="module")
def local_copy(upload, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    names = ["a.txt", "deep/b.jsonl", "shard_00000.parquet", "shard_00001.parquet"]
    for seed, name in enumerate(names):
        write(folder / name, documents(seed=seed))
    (folder / "c d.txt.gz").write_bytes(gzip.compress(b"packed words"))
    (folder / ".hidden").write_text("left out", encoding="utf-8")
    for name in [*names, "c d.txt.gz", ".hidden"]:
        upload(f"corpus/{name}", (folder / name).read_bytes())
    return folder


@pytest.mark.parametrize("tail", ["", "/", "/a.txt", "/*.parquet", "/**/*.jsonl", "/**", "/d*"])
def test_objects_read_as_their_local_copies(local_copy, tail):
    there, here = (
        read(f"{root}{tail}", batch_bytes=5000) for root in ("s3://bucket/corpus", local_copy)
    )
    assert (there.documents, there.report) == (here.documents, here.report)


def test_a_star_takes_folders_too_and_leaves_hidden_objects_out(local_copy):
    assert read("s3://bucket/corpus/*").documents == read(f"{local_copy}/*").documents


def test_the_last_shard_is_held_out(local_copy):
    assert read(corpus_of("s3://bucket/corpus").held_out).documents == list(documents(seed=3))


def test_parts_counted_from_s3_train_from_s3(cli, local_copy, upload, tmp_path):
    for part in (1, 2):
        cli("count", "s3://bucket/corpus", "--part", f"{part}/2", "--out", f"{part}.counts")
        upload(f"counts/{part}.counts", (tmp_path / f"{part}.counts").read_bytes())
    for source, out in [("s3://bucket/counts", "there"), (local_copy, "here")]:
        cli("train", source, "--headless", "-v", 1000, "--out", out)
    there, here = (tmp_path / out / "toktui.json" for out in ("there", "here"))
    assert there.read_bytes() == here.read_bytes()


@pytest.mark.ray
def test_ray_workers_read_s3(cli, local_copy, tmp_path):
    cli("count", "s3://bucket/corpus", "--out", "here.counts")
    cli("count", "s3://bucket/corpus", "--out", "ray.counts", "--ray", "local", "--threads", 2)
    assert (tmp_path / "ray.counts").read_bytes() == (tmp_path / "here.counts").read_bytes()


def test_what_is_not_there_is_named(cli, local_copy, upload):
    with pytest.raises(ToktuiError, match="no files in s3://bucket/gone"):
        corpus_of("s3://bucket/gone")
    upload("cut.parquet", (local_copy / "shard_00000.parquet").read_bytes()[:-99])
    with pytest.raises(ToktuiError, match=r"s3://bucket/cut\.parquet is cut off"):
        read("s3://bucket/cut.parquet")
    wrong = {"AWS_SECRET_ACCESS_KEY": "wrong"}
    refused = cli("count", "s3://bucket/corpus/a.txt", "--out", "a.counts", env=wrong, code=1)
    assert "Cannot read s3://bucket/corpus/a.txt" in refused.stderr
