"""What is stored and served. It imports no fitting code."""
