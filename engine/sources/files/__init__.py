"""Finding the files that a source names, and opening them as a stream of bytes or text."""
