"""Tokenizers in and out: a module for each format. `table` and `detection` list them."""
