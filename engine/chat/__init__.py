"""Conversations as ids, with a mask of those that a model should learn.

`conversations` reads a row, and `rendering` runs a chat template on it. A template may be a
stranger's program, so that happens in a `worker` process, which `sandbox` starts. `encoder` turns
the text into ids, and is all that the rest of the engine needs.

Nothing is imported here, so that a worker starts quickly.
"""
