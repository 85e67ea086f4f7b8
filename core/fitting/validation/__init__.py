"""Errors on rows that a fit did not see, and the intervals and verdicts that follow from them."""
