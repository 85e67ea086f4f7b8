"""Verdicts, intervals and range checks, made the same way for every method."""
