"""The first phase, which says what is wrong with whole runs of rows before the process can learn them."""
