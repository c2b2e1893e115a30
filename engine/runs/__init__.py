"""Saves and finds runs, and loads a tokenizer from any name or path that a user gives.

A run is the saved result of one training or pruning.
"""
