"""Train, measure and export BPE tokenizers."""
