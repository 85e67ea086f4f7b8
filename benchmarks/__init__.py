"""Accuracy and speed, measured beside the peers in the same run."""
