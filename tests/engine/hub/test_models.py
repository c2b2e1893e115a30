import time
from pathlib import Path

import pytest

from support.models import folder_contents as contents
from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, UsageError
from toktui.engine.base.network import in_background
from toktui.engine.hub.models import HubModel, fetch_tokenizer

REPO = "owner/model"
TOKENIZER = {"tokenizer.json": b"{}", "config.json": b"[1]", "chat_template.jinja": b"{{ a }}"}
SHARDS = {f"model-{number}-of-2.safetensors": bytes([number]) * 500_000 for number in (1, 2)}


def fetch_all(reference, context):
    model = HubModel(reference, context)
    model.fetch(model.sizes, show_progress=True)
    return model.folder


@pytest.mark.parametrize(
    ("wanted", "others"),
    [
        (["tokenizer.json", "tokenizer_config.json"], ["vocab.json", "merges.txt", "README.md"]),
        (["vocab.json", "merges.txt", "added_tokens.json"], ["tekken.json", "a/tokenizer.json"]),
        (
            ["tokenizer.json", "additional_chat_templates/rag.jinja", "processor_config.json"],
            ["onnx/config.json", "LICENSE"],
        ),
        (["tekken.json"], ["vocab.json", "model.safetensors"]),
    ],
)
def test_it_fetches_the_best_tokenizer_files_and_their_configuration(hub, wanted, others):
    hub.add_model(REPO, {name: name.encode() for name in wanted + others})
    assert contents(fetch_tokenizer(f"hf:{REPO}", Context())) == {n: n.encode() for n in wanted}


@pytest.mark.parametrize("links", ["symbolic", "hard"])
def test_a_new_commit_fetches_only_the_files_that_changed(hub, monkeypatch, links):
    def forbid(*_):
        raise PermissionError

    if links == "hard":  # as on Windows
        monkeypatch.setattr(Path, "symlink_to", forbid)
    hub.add_model(REPO, files := TOKENIZER | SHARDS | {"README.md": b"old", "a/b.json": b"{}"})
    first = fetch_all(REPO, Context())
    hub.commit, fetched = "1" * 40, len(hub.transfers())
    hub.add_model(REPO, {"README.md": b"new"})
    second = fetch_all(REPO, Context())
    assert (contents(first), contents(second)) == (files, files | {"README.md": b"new"})
    assert [Path(each.path).name for each in hub.transfers()[fetched:]] == ["README.md"]
    assert all((first / name).samefile(second / name) for name in SHARDS)


def test_weights_are_shared_with_the_library_across_commits(hub):
    from huggingface_hub import hf_hub_download

    theirs, ours = SHARDS
    hub.add_model(REPO, TOKENIZER | SHARDS)
    hf_hub_download(REPO, theirs, endpoint=hub.front.url)
    hub.commit = "1" * 40
    assert contents(fetch_all(REPO, Context())) == TOKENIZER | SHARDS
    hub.commit = "2" * 40
    assert Path(hf_hub_download(REPO, ours, endpoint=hub.front.url)).read_bytes() == SHARDS[ours]
    assert [len(hub.transfers(name)) for name in SHARDS] == [1, 1]


@pytest.mark.parametrize("revision", ["v1.0", "refs/pr/7", "a" * 40])
def test_a_revision_is_fetched_and_cached_apart_from_main(hub, revision):
    from huggingface_hub import hf_hub_download

    older = TOKENIZER | {"tokenizer.json": b"{ }"}
    hub.add_model(REPO, TOKENIZER)
    hub.add_revision(REPO, revision, "a" * 40, older)
    for context in (Context(), Context(offline=True)):
        assert contents(fetch_tokenizer(f"hf:{REPO}", context)) == TOKENIZER
        assert contents(fetch_tokenizer(f"hf:{REPO}@{revision}", context)) == older
    theirs = hf_hub_download(REPO, "tokenizer.json", revision=revision, local_files_only=True)
    assert Path(theirs).read_bytes() == b"{ }"
    with pytest.raises(ToktuiError, match="has no model owner/model@other"):
        fetch_tokenizer(f"hf:{REPO}@other", Context())


def test_offline_a_file_that_was_listed_and_never_fetched_is_missed(hub):
    hub.add_model(REPO, TOKENIZER | {"LICENSE": b"terms"})
    fetch_tokenizer(REPO, Context())
    with pytest.raises(ToktuiError, match="file LICENSE of owner/model is not cached"):
        fetch_all(REPO, Context(offline=True))


def test_weights_show_progress_and_resume_after_cancelling(hub):
    hub.add_model(REPO, TOKENIZER | SHARDS)
    hub.faults.update({name: ["stall"] for name in SHARDS})
    context = Context()
    fetching = in_background(lambda: fetch_all(REPO, context))
    while context.progress.done < 500_000:
        assert not fetching.done()
        time.sleep(0.01)
    assert context.progress.fraction == pytest.approx(0.5, abs=0.01)
    context.stop.set()
    with pytest.raises(Cancelled):
        fetching.result(10)
    assert contents(fetch_all(REPO, Context())) == TOKENIZER | SHARDS
    assert hub.transfers("1-of-2.safetensors")[1].headers["range"].startswith("bytes=2")


def test_the_cache_is_shared_with_the_library_both_ways(hub):
    from huggingface_hub import hf_hub_download, scan_cache_dir

    hub.add_model(REPO, TOKENIZER)
    theirs = hf_hub_download(REPO, "tokenizer.json", endpoint=hub.front.url)
    assert fetch_tokenizer(REPO, Context(offline=True)) == Path(theirs).parent
    assert contents(fetch_tokenizer(REPO, Context())) == TOKENIZER
    assert len(hub.transfers("tokenizer.json")) == 1
    assert Path(hf_hub_download(REPO, "config.json", local_files_only=True)).read_bytes() == b"[1]"
    cache = scan_cache_dir(Path(theirs).parents[3])
    assert ([repo.nb_files for repo in cache.repos], cache.warnings) == ([3], [])


def test_a_new_commit_replaces_the_old_only_once_it_is_whole(hub):
    hub.add_model(REPO, TOKENIZER)
    fetch_tokenizer(REPO, Context())
    hub.commit, newer = "1" * 40, TOKENIZER | {"tokenizer.json": b"{ }"}
    hub.add_model(REPO, newer)
    hub.faults["tokenizer.json"] = [403]
    with pytest.raises(ToktuiError, match="gated"):
        fetch_tokenizer(REPO, Context())
    assert contents(fetch_tokenizer(REPO, Context(offline=True))) == TOKENIZER
    fetch_tokenizer(REPO, Context())
    assert contents(fetch_tokenizer(REPO, Context(offline=True))) == newer


@pytest.mark.parametrize("fault", [503, (429, {"Retry-After": 300}), 401])
def test_the_cache_serves_at_once_when_the_hub_does_not(hub, fault):
    hub.add_model(REPO, TOKENIZER)
    folder = fetch_tokenizer(REPO, Context())
    hub.lookup_faults = [fault] * 2
    assert fetch_tokenizer(REPO, Context()) == folder
    assert hub.lookup_faults == [fault]


def test_a_rate_limit_is_reported_rather_than_waited_out(hub):
    hub.lookup_faults = [(429, {"RateLimit": '"api";r=0;t=20'})]
    with pytest.raises(ToktuiError, match=r"asks to wait 20.*HF_TOKEN"):
        fetch_tokenizer(REPO, Context())


def test_one_file_is_fetched_with_the_settings_beside_it(hub):
    names = [
        "a/tokenizer.model",
        "a/tokenizer_config.json",
        "a/model.safetensors",
        "tokenizer.json",
    ]
    hub.add_model(REPO, {name: name.encode() for name in names})
    path = fetch_tokenizer(f"{REPO}/a/tokenizer.model@main", Context())
    assert sorted(file.name for file in path.parent.parent.rglob("*.*")) == [
        "tokenizer.model",
        "tokenizer_config.json",
    ]
    assert fetch_tokenizer(f"{REPO}/a/tokenizer.model", Context(offline=True)) == path
    with pytest.raises(ToktuiError, match=r"no file b\.model.*hf:owner/model/a/tokenizer\.model"):
        fetch_tokenizer(f"{REPO}/b.model", Context())


def test_what_is_missing_is_named(hub):
    with pytest.raises(ToktuiError, match="has no model owner/model"):
        fetch_tokenizer(REPO, Context())
    hub.add_model(REPO, {"vocab.txt": b"[UNK]"})
    with pytest.raises(ToktuiError, match=r"has no tokenizer.*vocab\.json with merges\.txt"):
        fetch_tokenizer(REPO, Context())
    hub.lookup_faults = [503] * 5
    with pytest.raises(ToktuiError, match="HTTP 503"):
        fetch_tokenizer("owner/other", Context())


def test_offline_nothing_is_asked(hub, monkeypatch):
    from toktui import HuggingFaceTokenizer, load

    hub.add_model(REPO, TOKENIZER)
    with pytest.raises(ToktuiError, match="not cached and toktui is offline"):
        load(f"hf:{REPO}", offline=True)
    monkeypatch.setenv("TOKTUI_OFFLINE", "1")
    with pytest.raises(ToktuiError, match="not cached and toktui is offline"):
        HuggingFaceTokenizer.from_pretrained(REPO)
    assert hub.front.log == []


@pytest.mark.parametrize(
    "name", ["a/b/../c", "", "../a", "a/..", "a b/c", "a/b?c", "a--b/c", "a/b@", "a/b@../c"]
)
def test_a_name_that_is_not_a_models_is_bad_usage(name):
    with pytest.raises(UsageError, match="hf:OWNER/NAME"):
        fetch_tokenizer(name, Context())
