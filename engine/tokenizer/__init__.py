"""The tokenizer as a value, and what can be learned or derived from that value alone."""
