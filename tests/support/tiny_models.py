"""A tiny model with random weights, of any type that the installed transformers has."""

import re

# The value for each setting that is a size, where the type has that setting.
_SIZES = {
    32: """hidden_size n_embd d_model dim embed_dim emb_dim embedding_size word_embed_proj_dim
        attention_hidden_size out_hidden_size projection_dim lru_width embedding_dim d_ssm
        mamba_d_ssm output_proj_dims projector_input_dim projector_output_dim vision_output_dim""",
    48: """intermediate_size ffn_dim n_inner ffn_hidden_size d_ff dff encoder_ffn_dim hidden_dim
        decoder_ffn_dim intermediate_size_mlp dense_intermediate_size moe_intermediate_size
        shared_expert_intermediate_size shared_intermediate_size expert_ffn_hidden_size
        moe_shared_expert_intermediate_size""",
    16: """head_dim d_kv kv_channels global_head_dim kv_lora_rank q_lora_rank v_head_dim
        linear_key_head_dim linear_value_head_dim o_lora_rank index_head_dim mamba_d_state
        state_size ssm_state_size mamba_chunk_size chunk_size num_position_embeddings""",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim hidden_size_per_layer_input",
    4: """num_experts num_local_experts n_routed_experts moe_num_experts num_hidden_layers n_layer
        n_layers num_layers""",
    2: """num_attention_heads num_key_value_heads n_head n_heads num_heads num_experts_per_tok
        encoder_layers decoder_layers num_decoder_layers encoder_attention_heads moe_k
        decoder_attention_heads linear_num_key_heads linear_num_value_heads depth o_groups
        index_n_heads moe_topk""",
    1: "n_group topk_group first_k_dense_replace",
    96: "max_position_embeddings n_positions",
}
_SIZE_OF = {name: size for size, names in _SIZES.items() for name in names.split()}
_NEEDED_SIZES = ("head_dim", "num_key_value_heads", "num_experts_per_tok")  # None by default
_OPTIONAL_PART = re.compile(r"\w*bias|use_qk_norm|use_sliding_window")
ID_NAME = re.compile(r".*token_(id|index)")


def tiny_config(model_type, rows, special_ids, changes):
    """The type's default configuration, shrunk. Each id in it is one of `special_ids`."""
    from transformers import AutoConfig

    names = {}

    def shrink(default, changes):
        small = {}
        for name, value in default.items():
            if name in changes and not (isinstance(value, dict) and "model_type" in value):
                continue
            if isinstance(value, dict) and "model_type" in value:
                small[name] = shrink(value, changes.get(name, {}))
            elif name in _SIZE_OF and (type(value) is int or name in _NEEDED_SIZES):
                small[name] = _SIZE_OF[name]
            elif value is False and _OPTIONAL_PART.fullmatch(name):
                small[name] = True
            elif name in ("vocab_size", "vocab_size_per_layer_input"):
                small[name] = rows
            elif ID_NAME.fullmatch(name):
                role = name.rpartition("_")[0]
                small[name] = special_ids[names.setdefault(role, len(names))]
            elif name == "model_type":
                small[name] = value
        return changes | small

    values = shrink(AutoConfig.for_model(model_type).to_dict(), changes)
    return AutoConfig.for_model(values.pop("model_type"), **values)


def model_class(model_type):
    """The class that gives logits over the vocabulary."""
    import transformers
    from transformers.models.auto import modeling_auto

    for task in ("IMAGE_TEXT_TO_TEXT", "SPEECH_SEQ_2_SEQ", "SEQ_TO_SEQ_CAUSAL_LM", "MASKED_LM"):
        if name := getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES").get(model_type):
            return getattr(transformers, name)
    return getattr(transformers, modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES[model_type])


def random_model(config):
    """No weight keeps its starting value, since a zero could hide a part of the model."""
    import torch

    torch.manual_seed(0)
    model = model_class(config.model_type)(config).requires_grad_(False).eval()
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor += 0.1 * torch.randn_like(tensor)
        elif name.endswith("tid2eid"):  # DeepSeek V4 looks up a token's experts by its id
            tensor.random_(0, config.n_routed_experts)
    return model
