"""The Rust core, behind the API of the `rustbpe` package."""

from toktui.rustbpe._core import Tokenizer

__all__ = ["Tokenizer"]
