"""Every test gets a home of its own, and no network beyond loopback unless it asks."""

import compileall
import gc
import hashlib
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.cli import InProcessCli, heed_interrupts

pytest_plugins = ["support.hub"]

BASELINE_URLS = [
    "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken",
    "https://openaipublic.blob.core.windows.net/encodings/o200k_base.tiktoken",
    "https://openaipublic.blob.core.windows.net/gpt-2/encodings/main/encoder.json",
    "https://openaipublic.blob.core.windows.net/gpt-2/encodings/main/vocab.bpe",
]

HUB_SETTINGS = [
    "HF_HUB_DOWNLOAD_TIMEOUT",
    "HF_HUB_ETAG_TIMEOUT",
    "HF_HUB_OFFLINE",
    "HF_HUB_CACHE",
    "HF_TOKEN",
]


def has_baselines():
    cache = os.environ.get("TIKTOKEN_CACHE_DIR")
    names = [hashlib.sha1(url.encode()).hexdigest() for url in BASELINE_URLS]
    return bool(cache) and all(Path(cache, name).is_file() for name in names)


NEEDS = {
    "baselines": (has_baselines, "TIKTOKEN_CACHE_DIR does not hold gpt2, cl100k and o200k"),
    "hub": (lambda: os.environ.get("TOKTUI_TEST_HUB"), "set TOKTUI_TEST_HUB=1 to use the Hub"),
    "llama_cpp": (lambda: shutil.which("llama-tokenize"), "llama.cpp is not installed"),
    "ntrex": (lambda: os.environ.get("TOKTUI_TEST_NTREX"), "TOKTUI_TEST_NTREX is not set"),
    "packages": (lambda: os.environ.get("TOKTUI_TEST_PACKAGES"), "TOKTUI_TEST_PACKAGES is not set"),
    "ray": (lambda: find_spec("ray"), "Ray is not installed"),
    "s3": (lambda: shutil.which("weed"), "SeaweedFS (weed) is not installed"),
    "tmux": (lambda: shutil.which("tmux"), "tmux is not installed"),
    "tokenizer_files": (
        lambda: os.environ.get("TOKTUI_TEST_TOKENIZERS"),
        "TOKTUI_TEST_TOKENIZERS is not set",
    ),
    "torch": (lambda: find_spec("torch"), "PyTorch is not installed"),
    "trainers": (
        lambda: all(map(find_spec, ["torch", "megatron", "datatrove"])),
        "PyTorch, megatron-core and datatrove are not all installed",
    ),
}


def pytest_addoption(parser):
    parser.addoption(
        "--require",
        action="append",
        default=[],
        choices=[*NEEDS, "imports"],
        help="fail a test with this marker if it skips; imports: any that importorskip would",
    )
    parser.addoption(
        "--frames",
        choices=["all", "read"],
        default="all",
        help="which of the app's frames to draw: all, or only those that a test reads",
    )


def pytest_configure():
    heed_interrupts()
    compile_package()
    # As in the `toktui` program: fewer garbage collections, and no idle numpy threads that spin.
    gc.set_threshold(100_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def compile_package():
    """Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile it afresh."""
    (package,) = find_spec("toktui").submodule_search_locations
    for folder, _, _ in os.walk(package, followlinks=True):
        compileall.compile_dir(folder, maxlevels=0, quiet=2)


def pytest_itemcollected(item):
    """Tests of real models' files and of other programs are slow, so `make test` skips them."""
    if any(item.get_closest_marker(need) for need in NEEDS):
        item.add_marker("slow")


def pytest_collection_finish():
    """What has been imported stays to the end, so the garbage collector need not visit it."""
    gc.freeze()


def pytest_runtest_setup(item):
    for marker, (is_met, reason) in NEEDS.items():
        if item.get_closest_marker(marker) and not is_met():
            pytest.skip(reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_required(item, (yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_required(collector, (yield))


def _fail_if_required(node, report):
    if not report.skipped or hasattr(report, "wasxfail"):
        return report
    reason, required = report.longrepr[2], set(node.config.getoption("require"))
    needs = {marker.name for marker in node.iter_markers()} & NEEDS.keys()
    # A test may also have a need that is not required, such as `baselines` beside `hub`.
    is_excused = any(not NEEDS[need][0]() for need in needs - required)
    if "could not import" in reason:
        needs.add("imports")
    if needs & required and not is_excused:
        report.outcome, report.longrepr = "failed", f"A required test did not run. {reason}"
    return report


@pytest.fixture(scope="session")
def real_network():
    """The variables with which this machine reaches the hub. Only tests marked `hub` get them."""
    names = [name for name in os.environ if name.lower().endswith("_proxy") or name in HUB_SETTINGS]
    return {name: os.environ[name] for name in names}


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory, real_network):
    """Covers fixtures that outlive a test. A stray download meets a proxy with no valid port."""
    with pytest.MonkeyPatch.context() as patch:
        use_folders(patch, tmp_path_factory.mktemp("session"))
        for name in [*real_network, "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES"]:
            patch.delenv(name, raising=False)
        # Or the processes that tests start would print other libraries' warnings.
        patch.delenv("PYTHONWARNDEFAULTENCODING", raising=False)
        patch.setenv("https_proxy", "http://127.0.0.1:0")
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        patch.setenv("TOKTUI_OFFLINE", "1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        yield


@pytest.fixture(autouse=True)
def isolated(request, tmp_path_factory, monkeypatch, real_network):
    use_folders(monkeypatch, tmp_path_factory.mktemp("user"))
    if request.node.get_closest_marker("hub"):
        for name in ("https_proxy", "no_proxy", "TOKTUI_OFFLINE"):
            monkeypatch.delenv(name)
        for name, value in real_network.items():
            monkeypatch.setenv(name, value)
    if "huggingface_hub.constants" in sys.modules:
        reread_hub_settings(monkeypatch)


def reread_hub_settings(patch):
    """The library reads the environment once, and its session keeps the proxies that it found."""
    import huggingface_hub
    from huggingface_hub import constants

    patch.setattr(constants, "HF_HUB_CACHE", str(Path(os.environ["HF_HOME"], "hub")))
    for name in ("HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT"):
        patch.setattr(constants, name, int(os.environ.get(name, 10)))
    if hasattr(huggingface_hub, "close_session"):  # toktui does not use the session of 0.x
        huggingface_hub.close_session()


def use_folders(patch, root):
    patch.setenv("TOKTUI_HOME", str(root / "toktui"))
    patch.setenv("NANOCHAT_BASE_DIR", str(root / "nanochat"))
    patch.setenv("HF_HOME", str(root / "huggingface"))


@pytest.fixture
def home(isolated):
    """This test's $TOKTUI_HOME, which does not exist yet."""
    return Path(os.environ["TOKTUI_HOME"])


@pytest.fixture
def nanochat_base(isolated):
    return Path(os.environ["NANOCHAT_BASE_DIR"])


@pytest.fixture
def cli(tmp_path):
    """Runs `toktui` in `tmp_path`."""
    return InProcessCli(tmp_path)
