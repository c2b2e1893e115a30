"""Run folders, and loading any TOKENIZER."""
