"""One pass over a corpus: in parts, resumable and locked, on this machine or on Ray.

`reading.Pass` sends the batches to a function. A job that writes a file holds a
`workspace.Workspace` around it, and `cluster` connects to Ray.
"""
