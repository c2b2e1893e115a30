"""Reads a corpus on many threads, and applies --holdout and limits such as --max-docs."""
