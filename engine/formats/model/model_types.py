"""The types of model that are known to behave as before when pruning moves their ids.

Some models depend on ids in ways that no file shows: Qwen4Moe, for one, hashes them. So a type is
listed here only because `tests/engine/adapting/test_model_types.py` builds a tiny model of it,
prunes and extends it, and compares the logits. To add a type, add its name and run that test.
"""

from toktui.engine.base.errors import ToktuiError

TESTED = frozenset(
    """
    afmoe apertus apertus1p5_text arcee aria aria_text axk2 aya_vision bamba bart beam bert biogpt
    bitnet bloom codegen cohere cohere2 cohere2_moe cwm deberta deepseek_v2 deepseek_v3 deepseek_v32
    deepseek_v4 deepseek_vl diffllama doge dory ergo ernie4_5 ernie4_5_moe eurobert exaone exaone4
    exaone4_5 exaone_moe falcon falcon_h1 falcon_mamba flex_olmo flint gemma gemma2 gemma3
    gemma3_text gemma4 gemma4_text gemma4_unified gemma4_unified_text glm glm4 glm4_moe
    glm4_moe_lite glm_moe_dsa got_ocr2 gpt2 gpt_bigcode gpt_neo gpt_neox gpt_oss gptj granite
    granite_docling granite_swa granitemoe granitemoe_swa granitemoehybrid granitemoeshared helium
    hrm_text hunyuan_v1_dense hunyuan_v1_moe hy_v3 hy_v4 hyperclovax idefics2 idefics3 inkling_text
    internlm3 internvl iquestcoder jais2 jamba jetmoe kolibri1 laguna lara_mini led lfm2 lfm2_moe
    lfm2_vl lfm3 lfm3_vl lighton_ocr llama llama4 llama4_text llava llava_next llava_next_video
    llava_onevision llava_onevision1_5 mamba mamba2 mellum minicpm3 minicpm5_moe minicpmv4_6
    minicpmv4_7 minimax minimax_m2 minimax_m3_vl minimax_m3_vl_text ministral ministral3 mistral
    mistral3 mistral4 mistral_large4 mixtral modernbert modernbert-decoder mpt nanochat nemotron
    nemotron_h olmo olmo2 olmo3 olmo_hybrid olmoe opt paligemma param2moe persimmon phi phi3 phimoe
    qwen2 qwen2_5_vl qwen2_audio qwen2_moe qwen2_vl qwen3 qwen3_5 qwen3_5_moe qwen3_5_moe_text
    qwen3_5_text qwen3_asr qwen3_moe qwen3_next qwen3_vl qwen3_vl_moe recurrent_gemma roberta rwkv
    sarvam_mla sarvam_moe seed_oss smollm3 smolvlm solar_open stablelm starcoder2 t5 t5gemma
    vaultgemma video_llava vipllava voxtral whisper xlstm
    """.split()  # noqa: SIM905
)

DEFAULT_IDS: dict[str, dict[str, int | list[int]]] = {
    "arcee": {"bos_token_id": 128000, "eos_token_id": 128001},
    "axk2": {"bos_token_id": 163691, "eos_token_id": 163691},
    "aya_vision": {"image_token_index": 255036},
    "bitnet": {"bos_token_id": 128000, "eos_token_id": 128001},
    "codegen": {"bos_token_id": 50256, "eos_token_id": 50256},
    "cohere": {"eos_token_id": 255001},
    "cohere2": {"eos_token_id": 255001},
    "cohere2_moe": {"eos_token_id": 255001},
    "cwm": {"bos_token_id": 128000, "eos_token_id": [128001, 128008, 128009]},
    "deepseek_vl": {"image_token_id": 100015},
    "eurobert": {
        "bos_token_id": 128000, "eos_token_id": 128001, "mask_token_id": 128002,
        "pad_token_id": 128001,
    },
    "exaone": {"eos_token_id": 361},
    "flex_olmo": {"eos_token_id": 100257, "pad_token_id": 100277},
    "gemma3": {"boi_token_index": 255999, "eoi_token_index": 256000, "image_token_index": 262144},
    "gemma4": {
        "audio_token_id": 258881, "boa_token_id": 256000, "boi_token_id": 255999,
        "eoa_token_index": 258883, "eoi_token_id": 258882, "image_token_id": 258880,
        "video_token_id": 258884,
    },
    "gemma4_unified": {
        "audio_token_id": 258881, "boa_token_id": 256000, "boi_token_id": 255999,
        "eoa_token_index": 258883, "eoi_token_id": 258882, "image_token_id": 258880,
        "video_token_id": 258884,
    },
    "glm": {"eos_token_id": [151329, 151336, 151338], "pad_token_id": 151329},
    "glm4": {"eos_token_id": [151329, 151336, 151338], "pad_token_id": 151329},
    "got_ocr2": {"image_token_index": 151859},
    "gpt2": {"bos_token_id": 50256, "eos_token_id": 50256},
    "gpt_bigcode": {"bos_token_id": 50256, "eos_token_id": 50256},
    "gpt_neo": {"bos_token_id": 50256, "eos_token_id": 50256},
    "gptj": {"bos_token_id": 50256, "eos_token_id": 50256},
    "granite_docling": {"image_token_id": 100337, "pad_token_id": 100256},
    "granite_docling_text": {
        "bos_token_id": 100257, "eos_token_id": 100257, "pad_token_id": 100256,
    },
    "granite_swa": {"bos_token_id": 100257, "eos_token_id": 100257},
    "hy_v4": {"bos_token_id": 120000, "eos_token_id": 120025, "pad_token_id": 120002},
    "idefics2": {"image_token_id": 32001},
    "idefics3": {"_pad_token_id": 128002, "image_token_id": 128257},
    "internvl": {"image_token_id": 151667},
    "jais2": {"eos_token_id": 150024},
    "lara_mini": {"eos_token_id": 151643},
    "lfm2_vl": {"image_token_id": 396},
    "lfm3": {"bos_token_id": 124894, "eos_token_id": 124900, "pad_token_id": 124893},
    "lfm3_vl": {
        "image_token_id": 125030, "video_token_id": 125029, "vision_end_token_id": 125010,
        "vision_start_token_id": 125009,
    },
    "lighton_ocr": {"image_token_id": 151655},
    "llama4": {"boi_token_index": 200080, "eoi_token_index": 200081, "image_token_index": 200092},
    "llava": {"image_token_index": 32000},
    "llava_next": {"image_token_index": 32000},
    "llava_next_video": {"image_token_index": 32001, "video_token_index": 32000},
    "llava_onevision": {"image_token_index": 151646, "video_token_index": 151647},
    "llava_onevision1_5": {
        "image_token_id": 151655, "video_token_id": 151656, "vision_end_token_id": 151653,
        "vision_start_token_id": 151652,
    },
    "minimax_m2": {"bos_token_id": 200034, "eos_token_id": 200020},
    "minimax_m3_vl": {"image_token_index": 200025, "video_token_index": 200026},
    "minimax_m3_vl_text": {"bos_token_id": 200034, "eos_token_id": 200020},
    "modernbert": {
        "bos_token_id": 50281, "cls_token_id": 50281, "eos_token_id": 50282, "pad_token_id": 50283,
        "sep_token_id": 50282,
    },
    "modernbert-decoder": {
        "bos_token_id": 50281, "cls_token_id": 50281, "eos_token_id": 50282, "pad_token_id": 50283,
        "sep_token_id": 50282,
    },
    "olmo": {"eos_token_id": 50279},
    "olmo2": {"eos_token_id": 50279},
    "olmo3": {"eos_token_id": 50279},
    "olmo_hybrid": {"eos_token_id": 100257, "pad_token_id": 100277},
    "olmoe": {"eos_token_id": 50279},
    "paligemma": {"image_token_index": 256000},
    "phi3": {"eos_token_id": 32000, "pad_token_id": 32000},
    "qwen2_5_vl": {
        "image_token_id": 151655, "video_token_id": 151656, "vision_end_token_id": 151653,
        "vision_start_token_id": 151652,
    },
    "qwen2_5_vl_text": {"bos_token_id": 151643, "eos_token_id": 151645},
    "qwen2_audio": {"audio_token_index": 151646},
    "qwen2_vl": {
        "image_token_id": 151655, "video_token_id": 151656, "vision_end_token_id": 151653,
        "vision_start_token_id": 151652,
    },
    "qwen2_vl_text": {"bos_token_id": 151643, "eos_token_id": 151645},
    "qwen3_5": {
        "image_token_id": 248056, "video_token_id": 248057, "vision_end_token_id": 248054,
        "vision_start_token_id": 248053,
    },
    "qwen3_5_moe": {
        "image_token_id": 248056, "video_token_id": 248057, "vision_end_token_id": 248054,
        "vision_start_token_id": 248053,
    },
    "qwen3_asr": {
        "audio_token_id": 151676, "eos_token_id": [151643, 151645], "pad_token_id": 151645,
        "timestamp_token_id": 151705,
    },
    "qwen3_vl": {
        "image_token_id": 151655, "video_token_id": 151656, "vision_end_token_id": 151653,
        "vision_start_token_id": 151652,
    },
    "qwen3_vl_moe": {
        "image_token_id": 151655, "video_token_id": 151656, "vision_end_token_id": 151653,
        "vision_start_token_id": 151652,
    },
    "smollm3": {"bos_token_id": 128000, "eos_token_id": 128001, "pad_token_id": 128004},
    "smolvlm": {"_pad_token_id": 128002, "image_token_id": 128257},
    "starcoder2": {"bos_token_id": 50256, "eos_token_id": 50256},
    "video_llava": {"image_token_index": 32000, "video_token_index": 32001},
    "vipllava": {"image_token_index": 32000},
    "whisper": {
        "bos_token_id": 50256, "decoder_start_token_id": 50257, "eos_token_id": 50256,
        "pad_token_id": 50256,
    },
}  # fmt: skip
"""The ids that transformers assumes where a `config.json` omits them, by the type of model.

Ids below 256 are left out. They are bytes or the first special tokens, which never move.
"""

POSITIONS_FOLLOW_PADDING = ("roberta", "xlm-roberta", "camembert", "longformer", "data2vec-text")
"""Model types that number positions from `pad_token_id`, so that this id must not change."""


class UntestedModelError(ToktuiError):
    """Raised on exporting a pruned model whose type is not in `TESTED`."""

    def __init__(self, cause: str) -> None:
        remedy = "Export with --untested-model, and compare the logits with the original's."
        super().__init__(cause, remedy)
