"""What comes over the network: datasets, baselines and models' files."""
