"""The options that users give, and recipes: the sources and options of a training or a pruning."""
