"""Counting the words of a corpus.

`inputs` finds a recipe's sources, and `counter.count` counts them within a memory `budget`.
`saving.save_counts` is the command `toktui count`, which writes a `counts_file`; `saved` reads such
files as sources. Counts add up and a corpus divides exactly, so parts, resuming and Ray all give
the same merges.
"""
