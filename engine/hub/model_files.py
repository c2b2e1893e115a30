"""The names of the files in a model's folder, as transformers and the hub lay it out."""

import re

TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
VOCAB = "vocab.json"
MERGES = "merges.txt"
TEKKEN = "tekken.json"
SENTENCEPIECE = "tokenizer.model"
PICKLE = "tokenizer.pkl"
RANKS = "tiktoken.model"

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
MODULE_CONFIGS = "[0-9]*_*/config.json"
"""The settings of sentence-transformers' modules. A reranker keeps the ids of yes and no there."""

WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"

VOCABULARIES = ((TOKENIZER,), (VOCAB, MERGES), (TEKKEN,), (SENTENCEPIECE,), (RANKS,))
"""The sets of files that can hold a model's tokens, with the preferred one first."""
BESIDE_TOKENIZER = (TOKENIZER_CONFIG, SPECIAL_TOKENS, ADDED_TOKENS, TEMPLATE, CONFIG)
"""The files that affect how transformers loads the tokenizer in the same folder."""

MAX_FILE_BYTES = 256_000_000
"""Several times the largest real tokenizer. Parsing a file takes ten times its size in memory."""


def is_model_settings(name: str) -> bool:
    """Whether transformers configures the model or its processor from the file at this path."""
    return bool(re.fullmatch(r"(config|\w*(generation|processor)_config\w*)\.json", name))
