"""Counting once, and on many machines: counts files, parts, resuming, and Ray.

Word counts add up and a corpus divides exactly, so all of these give the merges of one plain pass.
"""
