import hashlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.hub import PAGE, Server
from toktui import RustBPETokenizer
from toktui.engine.base.context import Context
from toktui.engine.evaluation.samples import passages, samples
from toktui.engine.hub import BASELINES, baselines
from toktui.engine.hub.baselines import MissingBaselineError

CACHE = Path(os.environ.get("TIKTOKEN_CACHE_DIR", ""))
ENCODINGS = {"gpt2": "gpt2", "gpt4": "cl100k_base", "o200k": "o200k_base"}
CL100K = "/encodings/cl100k_base.tiktoken"


def cached(path):
    address = f"https://openaipublic.blob.core.windows.net{path}"
    return CACHE / hashlib.sha1(address.encode()).hexdigest()


@pytest.fixture
def host(loopback_hub, monkeypatch):
    """Plays OpenAI's host, to a toktui with an empty cache."""
    released = threading.Event()

    def respond(handler):
        if server.hangs:
            released.wait(60)
        content = server.files.get(handler.route)
        handler.reply(200 if content else 404, content or b"")

    server = Server(respond)
    server.files, server.hangs = {}, False
    monkeypatch.setattr(baselines, "DOWNLOAD_HOST", server.url)
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR", raising=False)
    yield server
    released.set()
    server.close()


def add_gpt2(hub):
    for name, published in (("merges.txt", "vocab.bpe"), ("vocab.json", "encoder.json")):
        content = cached(f"/gpt-2/encodings/main/{published}").read_bytes()
        hub.add("openai-community/gpt2", name, content, kind="")


@pytest.mark.baselines
@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_is_tiktokens(name):
    import tiktoken

    oracle, vocabulary = tiktoken.get_encoding(ENCODINGS[name]), baselines.load(name)
    assert vocabulary.size == oracle.n_vocab
    assert vocabulary.specials == oracle._special_tokens
    for text in (samples() | passages()).values():
        assert vocabulary.encoder.encode(text) == oracle.encode_ordinary(text)


@pytest.mark.baselines
def test_openais_host_comes_first_and_only_once(host, loopback_hub, home):
    host.files[CL100K] = cached(CL100K).read_bytes()
    assert not (home / "baselines").exists()
    assert [baselines.load("gpt4").size for _ in range(2)] == [100_277] * 2
    assert (len(host.log), loopback_hub.front.log) == (1, [])
    assert (home / "baselines" / cached(CL100K).name).read_bytes() == host.files[CL100K]
    assert "TIKTOKEN_CACHE_DIR" not in os.environ


@pytest.mark.baselines
@pytest.mark.parametrize("trouble", ["absent", "web page", "hangs"])
def test_the_hub_comes_second(host, loopback_hub, trouble):
    add_gpt2(loopback_hub)
    if trouble == "web page":
        host.files["/encodings/r50k_base.tiktoken"] = PAGE
    host.hangs = trouble == "hangs"
    assert baselines.load("gpt2").encoder.encode("Hello world") == [15496, 995]
    assert len(host.log) == 1
    assert baselines.load("gpt2", Context(offline=True)).size == 50_257


@pytest.mark.baselines
def test_the_users_cache_wins_and_a_damaged_copy_in_it_is_replaced(
    host, monkeypatch, tmp_path, home
):
    published = host.files[CL100K] = cached(CL100K).read_bytes()
    copy = tmp_path / cached(CL100K).name
    copy.write_bytes(published[:-2] + b"0\n")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    assert baselines.load("gpt4").size == 100_277
    assert copy.read_bytes() == published
    assert not home.exists()


@pytest.mark.baselines
def test_a_local_file_is_known_by_its_hash_and_kept(host, tmp_path):
    path = tmp_path / "any name"
    path.write_bytes(cached(CL100K).read_bytes().replace(b"IQ== 0", b"Ig== 0"))
    assert baselines.recognise(path) is None
    path.write_bytes(cached(CL100K).read_bytes())
    assert baselines.recognise(path).pattern_name == "gpt4"
    assert baselines.load("gpt4", Context(offline=True)).size == 100_277


def test_files_with_other_hashes_are_not_kept(host, loopback_hub, home):
    for name in ("merges.txt", "vocab.json"):
        loopback_hub.add("openai-community/gpt2", name, b"{}", kind="")
    with pytest.raises(MissingBaselineError, match=r"Fetch https://\S+/r50k_base.tiktoken"):
        baselines.load("gpt2")
    assert loopback_hub.transfers("merges.txt")
    assert not home.exists()


def test_offline_skips_the_network(host, loopback_hub, monkeypatch):
    with pytest.raises(MissingBaselineError, match="offline"):
        baselines.load("gpt2", Context(offline=True))
    monkeypatch.setenv("TOKTUI_OFFLINE", "1")
    with pytest.raises(MissingBaselineError, match="offline"):
        baselines.load("gpt4")
    with pytest.raises(MissingBaselineError, match=r"offline.*p50k_base.tiktoken and save it as"):
        RustBPETokenizer.from_pretrained("p50k_edit")
    monkeypatch.delenv("TOKTUI_OFFLINE")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(MissingBaselineError, match="HF_HUB_OFFLINE"):
        baselines.load("gpt4")
    assert host.log == loopback_hub.front.log == []


def test_the_token_goes_to_the_hub_and_not_to_openai(host, loopback_hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    with pytest.raises(MissingBaselineError):
        baselines.load("gpt4")
    logs = (host.log, loopback_hub.front.log)
    assert ["authorization" in request.headers for (request,) in logs] == [False, True]


@pytest.mark.baselines
def test_tiktokens_other_encodings_are_built_from_the_same_files(host):
    path = "/encodings/o200k_base.tiktoken"
    host.files[path] = cached(path).read_bytes()
    assert baselines.other_encoding("o200k_harmony", Context()).decode([200_012]) == "<|call|>"


@pytest.mark.baselines
def test_baselines_can_fill_a_new_cache_at_once(host, loopback_hub):
    add_gpt2(loopback_hub)
    host.files[CL100K] = cached(CL100K).read_bytes()
    with ThreadPoolExecutor() as pool:
        sizes = [each.size for each in pool.map(baselines.load, ["gpt2", "gpt4"] * 2)]
    assert sizes == [50_257, 100_277] * 2


@pytest.mark.baselines
def test_gpt4_has_a_second_home_on_the_hub(host, loopback_hub):
    content = cached(CL100K).read_bytes()
    loopback_hub.add("microsoft/Phi-3-small-8k-instruct", "cl100k_base.tiktoken", content, kind="")
    assert baselines.load("gpt4").size == 100_277
