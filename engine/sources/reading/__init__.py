"""Running the tasks of a corpus on many threads, within the limits and the holdout."""
