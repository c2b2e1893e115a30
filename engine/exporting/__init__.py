"""Writing a tokenizer in another format, and verifying it."""
