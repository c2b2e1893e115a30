"""Counting the words of a corpus.

`inputs` finds the sources of a training, and `counter.count` counts their words within the memory
limit that `budget` keeps. `saving.save_counts` is the command `toktui count`, which writes a file
that `counts_file` defines; `saved` reads such files as sources.

A corpus can be divided without changing its words, and counts can be added. So counting in parts,
resuming and counting on Ray all give the same merges.
"""
