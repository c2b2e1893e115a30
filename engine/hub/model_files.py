"""The names of the files in a model's folder, as transformers and the hub lay it out."""

TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
VOCAB = "vocab.json"
MERGES = "merges.txt"
TEKKEN = "tekken.json"

TEMPLATE = "chat_template.jinja"
NAMED_TEMPLATES = "additional_chat_templates/*.jinja"
PROCESSOR_TEMPLATE = "chat_template.json"
"""The older place of a processor's chat template. A tokenizer does not read it."""

CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
PROCESSOR_CONFIG = "processor_config.json"
ADAPTER_CONFIG = "adapter_config.json"
MODULES = "modules.json"
"""sentence-transformers lists here the folders of the modules that follow the model."""

WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"

VOCABULARIES = ((TOKENIZER,), (VOCAB, MERGES), (TEKKEN,))
"""The sets of files that can hold a model's tokens, with the preferred one first."""
BESIDE_TOKENIZER = (TOKENIZER_CONFIG, SPECIAL_TOKENS, ADDED_TOKENS, TEMPLATE, CONFIG)
"""The files that affect how transformers loads the tokenizer in the same folder."""


def is_model_settings(name: str) -> bool:
    """Whether the file at this relative path holds settings that may name token ids.

    That is `config.json`, and the likes of `generation_config.json` and `processor_config.json`.
    """
    is_config = "config" in name and name.endswith(".json") and not name.startswith(".")
    return is_config and "/" not in name and not name.startswith("tokenizer")
