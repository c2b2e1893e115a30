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
"""The file in which older multimodal processors keep a chat template. Tokenizers ignore it."""

CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
PROCESSOR_CONFIG = "processor_config.json"
ADAPTER_CONFIG = "adapter_config.json"
MODULES = "modules.json"
"""The file in which sentence-transformers lists the folders of its layers, such as pooling."""
MODULE_CONFIGS = "[0-9]*_*/config.json"
"""A glob for the settings of sentence-transformers' layers, which may hold token ids."""

WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"

VOCABULARIES = ((TOKENIZER,), (VOCAB, MERGES), (TEKKEN,), (SENTENCEPIECE,), (RANKS,))
"""The sets of files that can hold a model's tokens, with the preferred one first."""
BESIDE_TOKENIZER = (TOKENIZER_CONFIG, SPECIAL_TOKENS, ADDED_TOKENS, TEMPLATE, CONFIG)
"""The files that affect how transformers loads the tokenizer in the same folder."""

MAX_FILE_BYTES = 256_000_000
"""The largest tokenizer file that is read, since parsing takes ten times its size in memory.

The largest real ones are several times smaller.
"""


def is_model_settings(name: str) -> bool:
    """Whether transformers configures the model or its processor from the file at this path."""
    return bool(re.fullmatch(r"(config|\w*(generation|processor)_config\w*)\.json", name))
