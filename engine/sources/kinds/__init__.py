"""One module for each kind of input file, which divides such a file into tasks for threads.

`tasks.py` says what a task is, and `table.py` lists the kinds.
"""
