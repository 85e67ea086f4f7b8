"""The numerics and the tables: no HTTP and no SQL."""
