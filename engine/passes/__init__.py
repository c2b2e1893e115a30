"""A pass reads a corpus once, part by part, and gives every batch to one function.

`reading` has the pass itself. `checkpoints` lets a pass that writes files be resumed, and
`ray_option` and `cluster` let it run on Ray.
"""
