"""Races toktui against the published trainers and encoders: `python -m benchmarks --help`."""
