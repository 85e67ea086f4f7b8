"""Table → numbers: what each column is, and how it is encoded."""
