"""llama.cpp's GGUF: reading the vocabulary of any model, and writing one without weights."""

from toktui.engine.formats.gguf.reading import LOADER
from toktui.engine.formats.gguf.writing import FORMAT, why_llama_cpp_cannot_run

__all__ = ["FORMAT", "LOADER", "why_llama_cpp_cannot_run"]
