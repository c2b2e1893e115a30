"""From word counts to a tokenizer."""
