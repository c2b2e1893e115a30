"""Encodes conversations as ids, with a mask that marks the ids that a model is trained on.

`conversations` reads a row, and `rendering` runs a chat template on it. A template may be a
stranger's program, so that happens in a `worker` process, which `sandbox` starts. `encoder` turns
the text into ids, and is all that the rest of the engine needs.

Nothing is imported here, so that a worker starts quickly.
"""
