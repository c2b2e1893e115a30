"""Measure how much text and which vocabulary size are enough."""
