import pytest

from support.exports import TEXTS, export, tiktoken_ids, tokenizers_ids
from toktui import HuggingFaceTokenizer
from toktui.engine.base.context import Context
from toktui.engine.runs.loading import load_tokenizer, load_vocabulary

SMOLLM = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.hub
@pytest.mark.baselines
def test_gpt2_from_the_hub_is_openais():
    loaded = load_tokenizer("hf:openai-community/gpt2")
    assert loaded.vocabulary.digest == load_vocabulary("gpt2").digest
    assert loaded.vocabulary.encoder.encode("  ") == [220, 220]
    theirs = HuggingFaceTokenizer.from_pretrained("openai-community/gpt2")
    assert theirs.encode(TEXTS) == loaded.vocabulary.encoder.encode_batch(TEXTS)


@pytest.mark.hub
def test_smollm2_is_reproduced_and_converts(tmp_path):
    loaded = load_tokenizer(SMOLLM)
    vocabulary = loaded.vocabulary
    assert "0x04" in loaded.notices[0].text
    assert vocabulary.specials["<|im_end|>"] == 2
    texts = [text for text in TEXTS if all(bytes([b]) in vocabulary.ranks for b in text.encode())]
    ours = vocabulary.encoder.encode_batch(texts)
    assert (
        ours
        == tokenizers_ids(loaded.path / "tokenizer.json", texts)
        == tiktoken_ids(vocabulary, texts)
    )
    assert ours == tokenizers_ids(export(vocabulary, "hf", tmp_path).path / "tokenizer.json", texts)
    assert export(vocabulary, "tiktoken", tmp_path).verification.verified
    assert load_tokenizer(SMOLLM, Context(offline=True)).vocabulary == vocabulary
