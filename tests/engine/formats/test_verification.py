"""Verification loads an export as its user will, and claims no more than it ran."""

import json
import sys
from dataclasses import replace

import pytest

import toktui
from support.exports import DOCUMENTS, edit_json, export, export_job, trained
from toktui.engine.base.errors import ToktuiError
from toktui.engine.exporting import auto_tokenizer
from toktui.engine.exporting.request import Export
from toktui.engine.formats import hf
from toktui.engine.formats.hf import classes, processors, settings
from toktui.engine.runs.loading import load_tokenizer, load_vocabulary

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="memory is limited only on Linux")


def write_json(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")


def exported_from(source, out):
    return export_job(load_tokenizer(source), [Export.to("hf", out)]).run()[0].verification


@pytest.fixture
def misnamed(tmp_path):
    """A model that names GPT2Tokenizer, whose split is not the one in its tokenizer.json."""
    vocabulary = trained("qwen2", 600, ("<|endoftext|>",))
    folder = export(vocabulary, "hf", tmp_path / "base", verify=False).path
    write_json(folder / hf.CONFIG_NAME, {"tokenizer_class": "GPT2Tokenizer"})
    return folder


def test_it_says_what_it_ran(tmp_path):
    verification = export(trained(), "hf", tmp_path).verification
    assert verification.verified
    assert "AutoTokenizer" in verification.summary
    assert "renders a conversation" in verification.summary
    without_chat = export(trained(specials=()), "hf", tmp_path / "b").verification
    assert "conversation" not in without_chat.summary


def test_without_transformers_it_says_what_it_did_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr(auto_tokenizer, "installed_version", lambda package: None)
    assert "chat template were not tried" in export(trained(), "hf", tmp_path).verification.summary


def test_a_stale_id_in_the_post_processor_is_noticed(misnamed, tmp_path, monkeypatch):
    processor = processors.template("<|endoftext|>")  # with the id 0
    edit_json(misnamed / hf.TOKENIZER_NAME, lambda d: d.update(post_processor=processor))
    monkeypatch.setattr(processors, "with_ids", lambda component, ids: component)
    with pytest.raises(ToktuiError, match=r"does not put \[599\] before a text"):
        exported_from(misnamed, tmp_path / "out")


def test_a_template_with_another_bos_than_render_conversation_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "template_of", settings.layout_of)
    with pytest.raises(ToktuiError, match=r"not faithful.*in a conversation"):
        export(trained().with_roles(bos="<s>"), "hf", tmp_path)


def test_a_class_that_splits_the_original_in_its_own_way_too_is_no_fault(misnamed, tmp_path):
    (corpus := tmp_path / "a.txt").write_text(DOCUMENTS[0][:9000], encoding="utf-8")
    extended = toktui.train(corpus, extend=misnamed, add=20).run.path
    for name, source in [("copy", misnamed), ("extended", extended)]:
        verification = exported_from(source, tmp_path / name)
        assert verification.verified
        assert "Its class there, GPT2Tokenizer, gives" in verification.summary


def test_without_the_original_such_a_class_is_not_verified(misnamed, tmp_path):
    verification = export(load_vocabulary(misnamed), "hf", tmp_path).verification
    assert not verification.verified
    assert "original is not at hand" in verification.summary


def test_a_class_that_transformers_corrects_only_for_the_original_is_refused(
    misnamed, tmp_path, monkeypatch
):
    write_json(misnamed / "config.json", {"model_type": "olmo3"})
    assert exported_from(misnamed, tmp_path / "known").verified
    monkeypatch.delitem(classes.WHATEVER_IS_NAMED, "olmo3")
    with pytest.raises(ToktuiError, match=r"not faithful: AutoTokenizer.*where toktui gives"):
        exported_from(misnamed, tmp_path / "unknown")
    assert not (tmp_path / "unknown").exists()


def test_a_config_json_in_the_folder_that_changes_the_ids_is_refused(tmp_path):
    (tmp_path / "hf-tokenizer").mkdir()
    write_json(tmp_path / "hf-tokenizer" / "config.json", {"model_type": "qwen2"})
    with pytest.raises(ToktuiError, match="not faithful: AutoTokenizer"):
        export(trained(), "hf", tmp_path)


@on_linux
@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{{ messages[0].content ", "unexpected end of template"),
        ("{{ messages.__class__.__mro__ }}", "is unsafe"),
        ("{{ ('x' * messages | length * 10**9) | length }}", "MemoryError"),
        ("{{ 'x' * messages | length * 10**6 }}", "3,000,000 characters"),
        pytest.param(
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "stopped at its limit",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_template_runs_within_limits(template, reason, tmp_path, monkeypatch):
    monkeypatch.setattr(auto_tokenizer, "TEMPLATE_SECONDS", 1 if "limit" in reason else 60)
    exported = export(replace(trained(), chat_template=template), "hf", tmp_path)
    assert not exported.verification.verified
    assert reason in exported.verification.summary
