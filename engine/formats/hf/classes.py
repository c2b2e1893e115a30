"""Which tokenizer class transformers 5 gives a model, and what each class supplies by default.

`AutoTokenizer` corrects the class that `tokenizer_config.json` names from the model's type in
`config.json`. An `hf` export has no `config.json`, so it must name the corrected class itself.

Here, "stages" are a tokenizer's normaliser and pre-tokenizer, and `values` is the content of a
`tokenizer_config.json`.
"""

from collections.abc import Mapping
from typing import Any

from toktui.engine.tokenizer.stages import Stages
from toktui.rustbpe import _core

GENERIC = "PreTrainedTokenizerFast"
"""The only class that uses `tokenizer.json` unchanged. The others build their own stages."""
ROLES = ("bos", "eos", "pad", "unk", "sep", "cls", "mask")


def _by_type(**types_of_class: str) -> dict[str, str]:
    return {kind: name for name, kinds in types_of_class.items() for kind in kinds.split()}


WHATEVER_IS_NAMED = _by_type(
    PreTrainedTokenizerFast="""
        EvollaModel arctic aria beam bigbird_pegasus canary chatlm cohere_asr ernie4_5 ernie4_5_moe
        flex_olmo fuyu glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2
        gpt_bigcode gradium_phonon_tts granite granitemoe granitemoehybrid granitemoeshared
        h2ovl_chat hyperclovax hyperclovax_vlm internlm2 internlm3 iquestcoder jamba kimi_k25
        kimi_linear kosmos-2 llava llava_next mimo_v2_flash minicpm3 minicpm_ocr minicpmv
        minicpmv4_6 minicpmv4_7 minimax_m2 ministral ministral3 mistral mistral3 mistral_large4
        mixtral modernbert modernbert-decoder molmo molmo2 nemo_speechlm nemotron nvfp4
        nystromformer olmo2 olmo3 olmo_hybrid omniasr opencua openvla paddleocr_vl pegasus_x
        persimmon phi3 phi3_v phimoe pix2struct pixtral pocket_tts smolvlm stablelm step3_vl umt5
        vipllava voxtral voxtral_realtime xlm-roberta-xl
    """,
    GPT2Tokenizer="hyperclovax_vision_v2",
    Qwen2Tokenizer="qwen2",
    Qwen3_5Tokenizer="qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen4_exp",
    Siglip2Tokenizer="siglip2",
)
"""The class that each of these model types gets, whichever one `tokenizer_config.json` names."""

_IF_UNNAMED = _by_type(
    BertTokenizer="bert distilbert electra",
    CohereTokenizer="aya_vision cohere cohere2",
    GemmaTokenizer="gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma",
    GPT2Tokenizer="codegen dbrx gpt2 gpt_neo gptj opt phi starcoder2",
    GPTNeoXTokenizer="falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm",
    Qwen2Tokenizer="qwen2_5_vl qwen2_moe qwen2_vl qwen3 qwen3_moe qwen3_next qwen3_vl qwen3_vl_moe",
    Qwen3_5Tokenizer="qwen3_5_text qwen4 qwen4_moe qwen4_moe_text qwen4_text",
    RobertaTokenizer="bart longformer roberta",
    T5Tokenizer="mt5 t5",
    WhisperTokenizer="whisper",
    XLMRobertaTokenizer="xlm-roberta",
)

_END = "<|endoftext|>"
_GPT2 = {"bos": _END, "eos": _END, "unk": _END}
_QWEN = {"eos": _END, "pad": _END, "unk": _END}
_ROBERTA = dict(zip(ROLES, ("<s>", "</s>", "<pad>", "<unk>", "</s>", "<s>", "<mask>"), strict=True))
_DEFAULT_ROLES: dict[str, dict[str, str]] = {
    **dict.fromkeys(("GPT2Tokenizer", "GPTNeoXTokenizer", "WhisperTokenizer"), _GPT2),
    **dict.fromkeys(("Qwen2Tokenizer", "Qwen3_5Tokenizer"), _QWEN),
    **dict.fromkeys(("RobertaTokenizer", "BartTokenizer"), _ROBERTA),
    "LlamaTokenizer": {"bos": "<s>", "eos": "</s>", "unk": "<unk>"},
    "GemmaTokenizer": {role: f"<{role}>" for role in ROLES[:4]},
    "BertTokenizer": {role: f"[{role.upper()}]" for role in ROLES[2:]},
}

_GPT2_STAGES = Stages(pattern=_core.PATTERNS["gpt2"])
OWN_STAGES = {
    **{f"{name}Tokenizer": _GPT2_STAGES for name in ("GPT2", "Roberta", "Bart", "Whisper")},
    "GPTNeoXTokenizer": Stages(pattern=_core.PATTERNS["gpt2"], normalization="nfc"),
    "Qwen2Tokenizer": Stages(pattern=_core.PATTERNS["qwen2"], normalization="nfc"),
    "Qwen3_5Tokenizer": Stages(pattern=_core.PATTERNS["qwen35"], normalization="nfc"),
}
"""The stages that these classes build, whatever the files say."""

# These pad on the left. In transformers 4 they also add bos, unless `add_bos_token` is false.
_LIKE_LLAMA = ("LlamaTokenizer", "CodeLlamaTokenizer", "GemmaTokenizer", "CohereTokenizer")


def name_in(values: Mapping[str, Any]) -> str:
    """The class that a `tokenizer_config.json` names, less the "Fast" of transformers 4."""
    return str(values.get("tokenizer_class") or "").removesuffix("Fast")


def is_generic(values: Mapping[str, Any]) -> bool:
    return name_in(values) in ("", "PreTrainedTokenizer", "TokenizersBackend")


def is_like_llama(values: Mapping[str, Any]) -> bool:
    return name_in(values) in _LIKE_LLAMA


def default_roles(values: Mapping[str, Any]) -> Mapping[str, str]:
    return _DEFAULT_ROLES.get(name_in(values), {})


def for_stages(values: Mapping[str, Any], stages: Stages) -> dict[str, Any]:
    """Copy the settings, but name the generic class if the named one would not build `stages`."""
    is_same = OWN_STAGES.get(name_in(values)) == stages.without_added_tokens()
    return dict(values) if is_same or is_generic(values) else as_generic(values)


def as_loaded(
    values: Mapping[str, Any], model_config: Mapping[str, Any], *, is_byte_level: bool
) -> dict[str, Any]:
    """Set the tokenizer class in `values` to the one that transformers picks for this model."""
    values, kind = dict(values), str(model_config.get("model_type"))
    if named := values.get("tokenizer_class") or model_config.get("tokenizer_class"):
        values["tokenizer_class"] = named
    has_own_code = values.pop("auto_map", None)  # a model's own code is never run or exported
    chosen = WHATEVER_IS_NAMED.get(kind)
    is_misnamed = is_byte_level and name_in(values) == "LlamaTokenizer"  # as DeepSeek's are
    if has_own_code or chosen == GENERIC or (is_misnamed and not chosen):
        return as_generic(values)
    if chosen := chosen or named or _IF_UNNAMED.get(kind):
        values["tokenizer_class"] = chosen
    return values


def without_sentencepiece(values: Mapping[str, Any], *, adds_space: bool) -> dict[str, Any]:
    """Copy the settings without the options that make transformers 4 look for `tokenizer.model`.

    No export has that file. `adds_space` says whether `tokenizer.json` puts a space before a text.
    If `add_prefix_space` disagrees with that, it is kept, because the tokenizer class obeys it.
    """
    values = {key: value for key, value in values.items() if key != "from_slow"}
    if name_in(values) == "LlamaTokenizer" and values.get("add_prefix_space") is adds_space:
        del values["add_prefix_space"]
        return values if adds_space else as_generic(values)  # the class adds one by default
    return values


def as_generic(values: Mapping[str, Any]) -> dict[str, Any]:
    """Copy the settings with the generic class, and write out the old class's defaults."""
    # In transformers 4 the generic class returns token_type_ids too, which `generate` refuses.
    types = ["token_type_ids"] * (name_in(values) == "BertTokenizer")
    supplied: dict[str, Any] = {"model_input_names": ["input_ids", *types, "attention_mask"]}
    if is_like_llama(values):
        supplied["padding_side"] = "left"
    return {**supplied, **values, "tokenizer_class": GENERIC}
