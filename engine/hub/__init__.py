"""Fetching datasets, OpenAI's tokenizers and models' files over the network."""

HUB_PREFIX = "hf:"
"""A name that starts with this is a model or a dataset on the Hugging Face hub."""

BASELINES = ("gpt2", "gpt4", "o200k")
"""The names of OpenAI's tokenizers, which `baselines` fetches."""
