"""Cutting a tokenizer down to the tokens that a text needs most."""
