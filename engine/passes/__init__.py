"""A pass reads a corpus once, and gives every batch of documents to one function.

`reading` has the pass itself. `checkpoints` lets a pass that writes files be resumed, and
`ray_option` and `cluster` let it run on Ray.
"""
