"""Reading and writing tokenizer files, with one module for each file format.

`table` lists the formats that can be written, and `detection` those that can be read.
"""
