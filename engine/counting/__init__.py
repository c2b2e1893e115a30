"""Word counts: of one source (`counter`), of a recipe's sources (`sources`), and in files (`job`).

Counts add up and a corpus divides exactly, so parts, resuming and Ray all give the same merges.
"""
