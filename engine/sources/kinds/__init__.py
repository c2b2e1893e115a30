"""The kinds of file. Each has a module that turns a file into tasks, and `table.py` lists them."""
