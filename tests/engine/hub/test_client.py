"""The settings of huggingface_hub and of its session apply to every request."""

import shutil
import ssl
import subprocess
from contextlib import closing

import pytest

from support.downloads import download_job
from support.hub import Hub
from toktui.engine.base.errors import ToktuiError

FIRST = "shard_00000.parquet"
DOWNLOAD = ("download", "fineweb-edu", "-n", 1, "--to", "data")


@pytest.fixture
def hub(loopback_hub):
    loopback_hub.add_shards("fineweb-edu", 1)
    return loopback_hub


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_private_authority_is_trusted_for_listings_and_files(cli, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=toktui-test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with closing(Hub(tls)) as hub:
        shards = hub.add_shards("fineweb-edu", 1)
        env = {"HF_ENDPOINT": hub.front.url, "TOKTUI_OFFLINE": 0}
        assert "SSL_CERT_FILE" in cli(*DOWNLOAD, env=env, code=1).stderr
        absent = cli(*DOWNLOAD, env=env | {"SSL_CERT_FILE": "absent.pem"}, code=1)
        assert "SSL_CERT_FILE" in absent.stderr
        cli(*DOWNLOAD, env=env | {"SSL_CERT_FILE": certificate})
    assert (tmp_path / "data" / FIRST).read_bytes() == shards[FIRST]


def test_a_default_login_in_netrc_does_not_replace_the_token(hub, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login someone password made-up\n", encoding="utf-8")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    hub.token = "hf_made_up"
    monkeypatch.setenv("HF_TOKEN", hub.token)
    download_job("fineweb-edu", 1).run()
    assert ["authorization" in request.headers for request in hub.transfers()] == [False]


@pytest.mark.parametrize("name", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_the_time_limits_are_the_librarys(hub, monkeypatch, name):
    """The server stalls for a minute. Only a shorter limit leads to a second attempt."""
    for other in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        monkeypatch.setattr(f"huggingface_hub.constants.{other}", 1 if other == name else 600)
    (hub.lookup_faults if "ETAG" in name else hub.faults[FIRST]).append("stall")
    job = download_job("fineweb-edu", 1)
    job.run()
    assert [notice.text for notice in job.notices] == [
        "Trying again: the server did not answer in time."
    ]


def test_hf_hub_offline_forbids_a_download(hub, cli):
    assert "HF_HUB_OFFLINE is set" in cli(*DOWNLOAD, env={"HF_HUB_OFFLINE": 1}, code=1).stderr
    assert hub.front.log == []


@pytest.mark.slow
def test_a_wait_for_the_listing_is_shown_while_it_lasts(hub, cli):
    hub.lookup_faults = [(429, {"RateLimit": '"api";r=0;t=200'})]
    with cli.start(*DOWNLOAD) as process:
        line = next(line for line in process.stderr if b"Waiting until" in line)
        process.kill()
    assert b"too many requests" in line
    assert b"HF_TOKEN" in line


def test_an_id_that_is_no_sha256_is_not_compared(hub, monkeypatch):
    entry = hub.listing_entry
    monkeypatch.setattr(
        hub, "listing_entry", lambda *file: entry(*file) | {"lfs": {"oid": "*" * 64}}
    )
    assert download_job("fineweb-edu", 1).run().files[0].state == "done"


def test_a_shard_that_the_hub_lacks_is_named(hub):
    with pytest.raises(ToktuiError, match=r"has no \S+/shard_00001\.parquet"):
        download_job("fineweb-edu", 2).run()
