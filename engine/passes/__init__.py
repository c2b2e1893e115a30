"""One pass over a corpus: in parts, resumable and locked, on this machine or on Ray."""
