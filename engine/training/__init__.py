"""From a recipe to a run: count the words, learn the merges, save the result."""
