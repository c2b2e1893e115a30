"""The constants that nanochat's tokenizer module exports."""

from toktui.engine.tokenizer.chat import NANOCHAT_SPECIALS
from toktui.rustbpe import _core

SPECIAL_TOKENS = list(NANOCHAT_SPECIALS)
SPLIT_PATTERN = _core.PATTERNS["nanochat"]
