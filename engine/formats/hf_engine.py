"""Pickles of `HuggingFaceTokenizer` from toktui's first release look for `Engine` here."""

from toktui.engine.tokenizer.library import Engine

__all__ = ["Engine"]
