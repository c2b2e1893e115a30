import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.exports import TEXTS, export, tiktoken_ids, tokenizers_ids
from toktui import HuggingFaceTokenizer
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.runs.loading import load_tokenizer, load_vocabulary

SMOLLM = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


def from_hub(spec):
    try:
        return load_tokenizer(spec)
    except ToktuiError as error:
        if "hub" in error.cause or "Cannot fetch" in error.cause:
            pytest.skip(f"the hub is out of reach: {error.cause}")
        raise


@pytest.mark.hub
@pytest.mark.baselines
def test_gpt2_from_the_hub_is_openais():
    loaded = from_hub("hf:openai-community/gpt2")
    assert loaded.vocabulary == load_vocabulary("gpt2")
    assert loaded.vocabulary.encoder.encode("  ") == [220, 220]
    theirs = HuggingFaceTokenizer.from_pretrained("openai-community/gpt2")
    assert theirs.encode(TEXTS) == loaded.vocabulary.encoder.encode_batch(TEXTS)


@pytest.mark.hub
def test_smollm2_is_reproduced_and_converts(tmp_path):
    loaded = from_hub(SMOLLM)
    vocabulary = loaded.vocabulary
    assert "0x04" in loaded.notices[0].text
    assert vocabulary.specials["<|im_end|>"] == 2
    texts = [text for text in TEXTS if all(bytes([b]) in vocabulary.ranks for b in text.encode())]
    ours = vocabulary.encoder.encode_batch(texts)
    assert ours == tokenizers_ids(loaded.path, texts) == tiktoken_ids(vocabulary, texts)
    assert ours == tokenizers_ids(export(vocabulary, "hf", tmp_path).path / "tokenizer.json", texts)
    assert export(vocabulary, "tiktoken", tmp_path).verification.verified
    assert load_tokenizer(SMOLLM, Context(offline=True)).vocabulary == vocabulary


def test_offline_a_model_that_is_not_cached_is_an_error():
    with pytest.raises(ToktuiError, match="nobody/nothing is not cached and toktui is offline"):
        load_tokenizer("hf:nobody/nothing")


def test_a_name_that_is_not_a_models_is_bad_usage(cli):
    assert "hf:OWNER/NAME" in cli("export", "hf:a/b/c", "--format", "json", code=2).stderr


@pytest.mark.parametrize(("status", "message"), [(404, "has no model"), (503, "did not supply")])
def test_a_hub_that_refuses_or_is_down_is_explained_without_retrying(status, message, cli):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            if status == 404:
                self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "TOKTUI_OFFLINE": 0}
        try:
            stderr = cli("export", "hf:a/b", "--format", "json", code=1, env=env).stderr
        finally:
            server.shutdown()
    assert message in stderr
    assert "Retry" not in stderr
