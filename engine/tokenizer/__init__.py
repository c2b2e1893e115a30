"""`Vocabulary`, which is a tokenizer in memory, and the operations that need nothing but one."""
