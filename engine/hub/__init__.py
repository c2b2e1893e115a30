"""What comes over the network: datasets, baselines and models' files."""

HUB_PREFIX = "hf:"
"""Marks a name as that of a model or a dataset on the hub."""
